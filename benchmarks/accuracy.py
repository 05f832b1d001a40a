"""Every method's accuracy beside DNAcopy's, and an ablation study of the adaptive CRF.

`python -m benchmarks.accuracy` reads the benchmark sets from the directory in `CRFCNV_DATA`.
"""

import argparse
import os
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np

from benchmarks.peers import run_dnacopy
from crfcnv_core.adaptive.emissions import compute_emissions
from crfcnv_core.adaptive.model import AdaptiveCRF
from crfcnv_core.adaptive.train import build_training_likelihood, train_weights
from crfcnv_core.adaptive.weights import FEATURE_GROUPS, UNSHIPPED_GROUPS
from crfcnv_core.calibration.imm_filter import FilterParameters
from crfcnv_core.caller import Caller
from crfcnv_core.calls import Calls
from crfcnv_core.cbs.thresholds import classify_levels, count_labels, fit_thresholds
from crfcnv_core.crf.paper import PaperCRF
from crfcnv_core.evaluation.cross_validation import (
    SIGMA2_GRID,
    create_folds,
    search_grid,
    select_best_result,
)
from crfcnv_core.evaluation.metrics import Score, score_calls
from crfcnv_core.methods import METHODS, call_samples, create_caller
from crfcnv_core.preprocessing.pipeline import read_profiles
from crfcnv_core.profile import Profile
from crfcnv_core.simulate.platforms import simulate_platform_cohort

# The two breakpoint tolerances, in probes, at which each benchmark set is scored.
DEFAULT_TOLERANCES = (0, 2)
TOLERANCES = {"simulated": (0, 2), "spliced": (2, 5), "wavy": (0, 2), "coriell": (0, 2)}
HELD_OUT_SEED = 2  # not the seed of the shipped weights' training set
REQUIRED_FEATURE_GROUPS = ("Probe values", "Transition cost", *UNSHIPPED_GROUPS)

type CallFunction = Callable[[list[Profile]], Iterable[Calls]]


def _read_benchmark_sets(directory: Path) -> dict[str, list[Profile]]:
    datasets = {name: read_profiles(directory / f"{name}.tsv.gz") for name in TOLERANCES}
    return datasets | {"simulated": datasets["simulated"][100:200]}


def _call_paper_crf(profiles: list[Profile]) -> Iterable[Calls]:
    """The paper's rotation: each third is called by the best model of a grid that excludes it."""
    for fold in create_folds(profiles):
        rows = search_grid(PaperCRF(), [fold], sigma2_values=SIGMA2_GRID[::5])
        best = select_best_result(result for row in rows for result in row)
        yield from call_samples(best.model, fold.test)


def _call_dnacopy(profiles: list[Profile], **options: Any) -> Iterable[Calls]:
    """DNAcopy's segments, centred, and classified by thresholds fitted to the scored labels."""
    pairs = list(zip(profiles, run_dnacopy(profiles, **options), strict=True))
    levels = [segments.means - np.median(profile.log2) for profile, segments in pairs]
    counts = [count_labels(profile.copy_number, segments.bounds) for profile, segments in pairs]
    thresholds = fit_thresholds(np.concatenate(levels), np.concatenate(counts))
    for (profile, segments), sample_levels in zip(pairs, levels, strict=True):
        copy_numbers = classify_levels(sample_levels, thresholds).astype(np.int8)
        yield Calls(profile, "dnacopy", segments.bounds, copy_numbers, segments.means)


def _build_methods() -> dict[str, CallFunction]:
    untrained = {
        f"`{name}`": partial(call_samples, create_caller(name))
        for name, method in METHODS.items()
        if not (method.needs_labels or method.needs_depth)
    }
    return untrained | {
        "`crf --cohort`": partial(call_samples, AdaptiveCRF(cohort=True)),
        "`paper-crf`, trained": _call_paper_crf,
        "DNAcopy, tuned": _call_dnacopy,
        "DNAcopy unsmoothed, tuned": partial(_call_dnacopy, smooth=False),
        "DNAcopy `alpha` 1e-4, tuned": partial(_call_dnacopy, alpha=1e-4),
        "DNAcopy `sdundo` 1, tuned": partial(_call_dnacopy, undo_splits="sdundo", undo_SD=1),
        "DNAcopy `sdundo` 3, tuned": partial(_call_dnacopy, undo_splits="sdundo", undo_SD=3),
    }


def _call_with_patch(
    caller: Caller, target: str, replacement: Callable[..., Any], profiles: list[Profile]
) -> list[Calls]:
    with patch(f"crfcnv_core.{target}", replacement):
        return list(call_samples(caller, profiles))


def _compute_independent_emissions(
    values: np.ndarray,
    weight: np.ndarray,
    offsets: np.ndarray,
    parameters: FilterParameters,
    *other_arguments: int,
) -> np.ndarray:
    """Emissions as in an HMM: independent probes, with the waves counted as white noise."""
    independent = parameters._replace(
        observation_variance=parameters.observation_variance + parameters.wave_sd**2,
        wave_sd=0.0,
        segment_variance=0 * parameters.segment_variance,
    )
    return compute_emissions(values, weight, offsets, independent, *other_arguments)


def _build_ablations() -> dict[str, CallFunction]:
    """Each feature group removed in turn, with the other weights retrained; then other steps."""
    likelihood = build_training_likelihood()
    weights = train_weights(likelihood, initial_weights=AdaptiveCRF().get_weights())
    full_model = AdaptiveCRF(weights=weights)
    callers = {"Nothing": full_model}
    for group in dict.fromkeys(FEATURE_GROUPS):
        if group not in REQUIRED_FEATURE_GROUPS:
            callers[group] = AdaptiveCRF(
                weights=train_weights(likelihood, group, np.array(weights))
            )
    callers["Window median (u = 0)"] = AdaptiveCRF(weights=weights, u=0)
    callers["Estimated purity (set to 1)"] = AdaptiveCRF(weights=weights, purity=1.0)
    call_patched = partial(_call_with_patch, full_model)
    return {name: partial(call_samples, caller) for name, caller in callers.items()} | {
        "IMM filter": partial(
            call_patched, "adaptive.features.compute_emissions", _compute_independent_emissions
        ),
    }


def _format_score(score: Score, tolerances: tuple[int, int]) -> str:
    f_scores = ", ".join(f"{score.compute_f_score(tolerance):.3f}" for tolerance in tolerances)
    decimals = 4 if score.mae > 0.001 else 5
    return f"{f_scores}, {score.mae:.{decimals}f}"


def _print_table(
    title: str, methods: dict[str, CallFunction], datasets: dict[str, list[Profile]]
) -> None:
    """Print Markdown. A cell holds F at the data set's two tolerances, then the MAE."""
    tolerances = {name: TOLERANCES.get(name, DEFAULT_TOLERANCES) for name in datasets}
    headers = [f"{name} {pair}" for name, pair in tolerances.items()]
    print(f"\n| {title} | {' | '.join(headers)} |\n|{'---|' * (len(datasets) + 1)}")
    for method_name, call_profiles in methods.items():
        cells = [
            _format_score(score_calls(call_profiles(profiles)), tolerances[name])
            for name, profiles in datasets.items()
        ]
        print(f"| {method_name} | {' | '.join(cells)} |", flush=True)


def main() -> None:
    """Print the table of methods, the table of ablations, or both."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["methods", "ablation"])
    args = parser.parse_args()
    if "CRFCNV_DATA" not in os.environ:
        parser.error("set CRFCNV_DATA to the directory of benchmark sets")
    datasets = _read_benchmark_sets(Path(os.environ["CRFCNV_DATA"]))
    if args.only != "ablation":
        _print_table("Method", _build_methods(), datasets)
    if args.only != "methods":
        held_out = {"varied": simulate_platform_cohort(60, HELD_OUT_SEED)}
        _print_table("Left out", _build_ablations(), datasets | held_out)


if __name__ == "__main__":
    main()
