"""Bin-wise normalisation of a sample to the median of a panel of normal samples."""

from collections.abc import Mapping

import numpy as np

from crfcnv_core.genome.chromosomes import Sex, is_autosome
from crfcnv_core.io.probes import ProbeColumns, ProbeTable
from crfcnv_core.preprocessing.normalisation import align_bins, centre_on_median
from crfcnv_core.preprocessing.probe_variance import (
    MIN_VARIANCE_SAMPLES,
    VarianceFactors,
    scale_variance,
)
from crfcnv_core.preprocessing.sex_inference import RESIDUAL_Y_LOG2, DepthSexClassifier
from crfcnv_core.profile import EMPTY_BIN_LOG2

# A bin is unmeasurable where the panel's centred log2 depth is no higher. CNVkit's threshold.
MIN_REFERENCE_LOG2 = -5.0


def find_failed_normals(log2_by_normal: Mapping[str, np.ndarray]) -> list[str]:
    """Find the normals that cover at most half as many bins as the best one.

    Args:
        log2_by_normal: Log2 values of each normal sample, by name; at least one.

    Returns:
        The names of the failed normals, which are all of them if none has coverage.
    """
    covered_counts = {
        name: np.count_nonzero(log2 > EMPTY_BIN_LOG2) for name, log2 in log2_by_normal.items()
    }
    max_count = max(covered_counts.values())
    return [name for name, count in covered_counts.items() if count <= max_count / 2]


def normalise_to_reference(
    log2: np.ndarray,
    columns: ProbeColumns,
    table: ProbeTable,
    normals: ProbeTable,
    sex_classifier: DepthSexClassifier | None,
) -> tuple[np.ndarray, Sex, np.ndarray | None]:
    """Subtract the panel's median from each bin of a sample.

    For read depth, X and Y use only the normals of one sex (the sample's, if the panel has it),
    and the result is centred again.

    Args:
        log2: (n,) log2 values of the sample; centred, if they are read depth.
        columns: The sample's (n,) columns.
        table: The table that holds the sample.
        normals: The panel, with log2 values in its "value" columns.
        sex_classifier: For the sample's bins if the values are read depth, else None.

    Returns:
        The (n,) log2 ratios, NaN where the panel has no coverage; the reference sex; and the (n,)
        relative precisions that the panel's spread shows, or None if it has too few normals.
    """
    panel = np.array(
        [
            align_bins(columns, table.chromosomes, normal_columns, normals.chromosomes)
            for normal_columns in normals.samples.values()
        ]
    )
    if sex_classifier is None:
        reference_log2 = _compute_panel_median(panel)
        return log2 - reference_log2, "unknown", _estimate_panel_weights(panel, reference_log2)
    normal_sexes = [sex_classifier.classify_normal(normal) for normal in panel]
    reference_sex = _choose_reference_sex(sex_classifier.classify_normal(log2), normal_sexes)
    _mask_sex_chromosomes(panel, normal_sexes, reference_sex, sex_classifier)
    reference_log2 = _compute_panel_median(panel)
    ratios = centre_on_median(log2 - reference_log2, table.select_rows(columns, is_autosome))
    return ratios, reference_sex, _estimate_panel_weights(panel, reference_log2)


def _choose_reference_sex(sample_sex: Sex, normal_sexes: list[Sex]) -> Sex:
    """Prefer the sample's sex, then male, which also provides a reference for Y."""
    preferences: tuple[Sex, ...] = (sample_sex, "male", "female")
    for sex in preferences:
        if sex != "unknown" and sex in normal_sexes:
            return sex
    return "unknown"


def _mask_sex_chromosomes(
    panel: np.ndarray, normal_sexes: list[Sex], reference_sex: Sex, classifier: DepthSexClassifier
) -> None:
    """Set X and Y to NaN in normals of another sex, and Y in normals without one, in place."""
    for normal, sex in zip(panel, normal_sexes, strict=True):
        if sex != reference_sex:
            normal[classifier.x_mask | classifier.y_mask] = np.nan
        elif sex == "female" or classifier.compute_y_depth(normal) < RESIDUAL_Y_LOG2:
            normal[classifier.y_mask] = np.nan


def _compute_panel_median(panel: np.ndarray) -> np.ndarray:
    missing_mask = ~(panel < np.inf)
    masked_panel = np.ma.masked_array(np.maximum(panel, EMPTY_BIN_LOG2), missing_mask)
    reference_log2 = np.ma.median(masked_panel, axis=0).filled(np.nan)
    return np.where(reference_log2 > MIN_REFERENCE_LOG2, reference_log2, np.nan)


def _estimate_panel_weights(panel: np.ndarray, reference_log2: np.ndarray) -> np.ndarray | None:
    if len(panel) < MIN_VARIANCE_SAMPLES:
        return None
    factors = VarianceFactors(len(reference_log2))
    for residual in np.maximum(panel, EMPTY_BIN_LOG2) - reference_log2:
        residual[np.isinf(residual)] = np.nan
        factors.add_sample(residual / np.sqrt(scale_variance(np.ones(len(residual)), residual)))
    return 1 / factors.estimate_factors()
