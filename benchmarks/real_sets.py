"""The default method on the real data sets: `python -m benchmarks.real_sets`.

Intervals are 95% bootstrap intervals over samples. The last table cross-validates, by sample, the
choice among the shipped priors and six alternatives, each of which changes one prior.
"""

import os
from collections.abc import Callable
from pathlib import Path
from unittest.mock import patch

import crfcnv
import numpy as np
import pandas as pd

from benchmarks.real_scores import count_arm_calls, count_exon_events, count_label_errors

BOOTSTRAP_DRAWS, FOLD_COUNT = 2000, 5
DETECTION_FRACTION = 0.03
# The priors that matter most on real data, and values on both sides of the shipped ones.
PRIOR_ALTERNATIVES = {
    "segment_model.DRIFT_SD": (0.015, 0.031),
    "segment_model.ARTEFACT_COUNT": (2.0, 8.0),
    "autosome_fit.NEUTRAL_WAVE_RATIO": (0.4, 0.8),
}

type Metric = Callable[[pd.DataFrame], pd.Series]  # from rows of summed counts

LABEL_METRICS: dict[str, Metric] = {
    "label error": lambda total: (total.false_positives + total.false_negatives) / total.labels,
    "false negatives": lambda total: total.false_negatives,
}
ARM_METRICS: dict[str, Metric] = {
    "arm F": lambda total: 2 * total.matched_arms / (total.true_arms + total.called_arms),
    "Mb called per normal": lambda total: total.normal_megabases / total.normals,
}
FRACTION_METRICS: dict[str, Metric] = {
    "error of the tumour fraction": lambda total: total.error / total.samples,
    "detected": lambda total: total.detected,
    "false detections": lambda total: total.false_detections,
}
EXON_METRICS: dict[str, Metric] = {
    "recall": lambda total: total.found / total.events,
    "recall of single targets": lambda total: total.single_found / total.single_events,
    "other calls per sample": lambda total: total.other_calls / total.samples,
}


class RealSets:
    """The real data sets in `directory`. Each method returns a row of counts for each sample."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.neuroblastomas = crfcnv.read(directory / "neuroblastoma" / "profiles.tsv.gz")
        self.melanomas = crfcnv.read(sorted((directory / "melanoma").glob("*.cnr.gz")))

    def _read_truth(self, path: str) -> Callable[[str], pd.DataFrame]:
        table = pd.read_csv(self.directory / path, sep="\t", dtype={"chromosome": str})
        return lambda sample: table[table["sample"] == sample]

    def score_neuroblastoma(self, cohort: bool = False) -> pd.DataFrame:
        """Count errors on the systematic labels."""
        get_labels = self._read_truth("neuroblastoma/labels-systematic.tsv")
        result = crfcnv.call(self.neuroblastomas, cohort=cohort)
        return pd.DataFrame(
            count_label_errors(calls, get_labels(calls.profile.name)) for calls in result
        )

    def score_melanoma(self, cohort: bool = False) -> pd.DataFrame:
        """Count arms against array CGH, and the bases called in normal samples."""
        get_arms = self._read_truth("melanoma/arms.truth.tsv")
        return pd.DataFrame(
            count_arm_calls(calls, get_arms(calls.profile.name), calls.profile.name.endswith("N"))
            for calls in crfcnv.call(self.melanomas, cohort=cohort)
        )

    def score_titration(self, has_reference: bool) -> pd.DataFrame:
        """Compare the purity with the known tumour fraction."""
        directory, get_truth = self.directory / "titration", self._read_truth("titration/truth.tsv")
        reference = directory / "reference.wig" if has_reference else None
        samples = crfcnv.read(directory / "counts.tsv.gz", reference=reference)
        purity = np.array([calls.quality.purity or 0 for calls in crfcnv.call(samples)])
        truth = np.array([get_truth(sample.name).fraction.item() for sample in samples])
        is_detected = purity >= DETECTION_FRACTION
        return pd.DataFrame(
            {
                "samples": 1,
                "error": abs(purity - truth),
                "detected": is_detected & (truth > 0),
                "false_detections": is_detected & (truth == 0),
            }
        )

    def score_exons(self, batch: str) -> pd.DataFrame:
        """Count the planted events that `cohort` finds in the "panel" or "exome" batch."""
        get_events = self._read_truth(f"exons/{batch}.truth.tsv")
        result = crfcnv.call(self.directory / "exons" / f"{batch}.tsv.gz", cohort=True)
        return pd.DataFrame(
            count_exon_events(calls, get_events(calls.profile.name)) for calls in result
        )


def _print_row(title: str, counts: pd.DataFrame, metrics: dict[str, Metric]) -> None:
    sample_count = len(counts)
    draws = np.random.default_rng(0).multinomial(
        sample_count, np.full(sample_count, 1 / sample_count), BOOTSTRAP_DRAWS
    )
    weights = np.vstack([np.ones(sample_count), draws])
    totals = pd.DataFrame(weights @ counts.to_numpy(float), columns=counts.columns)
    cells = []
    for name, metric in metrics.items():
        values = metric(totals)
        low, high = values[1:].quantile([0.025, 0.975])
        cells.append(f"{name} {values[0]:.3g} ({low:.3g}-{high:.3g})")
    print(f"| {title} | {'; '.join(cells)} |", flush=True)


def _cross_validate_priors(sets: RealSets) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Score each fold under the priors that minimise label error + (1 - arm F) on the others."""
    scores = [(sets.score_neuroblastoma(), sets.score_melanoma())]
    for name, values in PRIOR_ALTERNATIVES.items():
        for value in values:
            with patch(f"crfcnv_core.calibration.{name}", value):
                scores.append((sets.score_neuroblastoma(), sets.score_melanoma()))

    def compute_loss(tables: tuple[pd.DataFrame, ...], fold: int) -> float:
        labels, arms = (table[_assign_folds(table) != fold].sum() for table in tables)
        return LABEL_METRICS["label error"](labels) - ARM_METRICS["arm F"](arms)

    held_out = []
    for fold in range(FOLD_COUNT):
        best = min(scores, key=lambda tables: compute_loss(tables, fold))
        held_out.append([table[_assign_folds(table) == fold] for table in best])
    labels, arms = map(pd.concat, zip(*held_out, strict=True))
    return labels, arms


def _assign_folds(counts: pd.DataFrame) -> pd.Index:
    return counts.index % FOLD_COUNT


def main() -> None:
    """Print both tables as Markdown."""
    sets = RealSets(Path(os.environ["CRFCNV_DATA"]))
    print("| Set | Result |\n|---|---|")
    for cohort, suffix in ((False, ""), (True, ", `--cohort`")):
        _print_row(f"neuroblastoma{suffix}", sets.score_neuroblastoma(cohort), LABEL_METRICS)
        _print_row(f"melanoma{suffix}", sets.score_melanoma(cohort), ARM_METRICS)
    _print_row("titration", sets.score_titration(False), FRACTION_METRICS)
    _print_row("titration, `--reference`", sets.score_titration(True), FRACTION_METRICS)
    for batch in ("panel", "exome"):
        _print_row(f"exons, {batch}, `--cohort`", sets.score_exons(batch), EXON_METRICS)
    print("\n| Cross-validated | Result |\n|---|---|")
    labels, arms = _cross_validate_priors(sets)
    _print_row("neuroblastoma", labels, LABEL_METRICS)
    _print_row("melanoma", arms, ARM_METRICS)


if __name__ == "__main__":
    main()
