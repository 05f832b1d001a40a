"""A robustness test: insert a loss into a neutral profile, perturb it, and score each method."""

from functools import cache
from typing import NamedTuple

import numpy as np

from crfcnv_core.caller import Caller
from crfcnv_core.calls import Calls
from crfcnv_core.datasets import load_dataset
from crfcnv_core.methods import METHODS, create_caller
from crfcnv_core.profile import Profile
from crfcnv_core.runs import compute_offsets, find_run_bounds
from crfcnv_core.simulate.tumours import build_evenly_spaced_profile
from crfcnv_core.states import NEUTRAL
from crfcnv_core.teaching.simulation import simulate_array, simulate_artefacts

COMPARED_METHODS = tuple(name for name, method in METHODS.items() if not method.needs_depth)

# The design is set by hand, so that each method's detection rate spans 0 to 1.
LOSS_LENGTHS = (1, 2, 3, 5, 10, 25)  # probes
LOSS_AMPLITUDES = (0.2, 0.35, 0.5, 0.7, 1.0)  # log2
SEVERITIES = range(6)
# The magnitude that each unit of severity adds.
PERTURBATIONS = {
    "outliers": 0.03,  # fraction of the probes
    "waves": 0.05,  # standard deviation, in log2
    "normal cells": 0.16,  # fraction of the cells
}
LOSS_COUNT = 6  # one on each of the first chromosomes
CHROMOSOME_COUNT = 12
PROBES_PER_CHROMOSOME = 120
NOISE_SD = 0.09  # of the simulated background, in log2
OFFSETS = compute_offsets([PROBES_PER_CHROMOSOME] * CHROMOSOME_COUNT)


class Scenario(NamedTuple):
    """One condition of the test."""

    has_real_background: bool = False
    perturbation: str = "outliers"  # a key of PERTURBATIONS
    severity: int = 0
    loss_length: int = 10  # probes
    loss_amplitude: float = 0.7  # absolute log2 ratio in pure cells

    @property
    def magnitude(self) -> float:
        """The size of the perturbation, in the unit given in PERTURBATIONS."""
        return self.severity * PERTURBATIONS[self.perturbation]


ONE_CLONE = Scenario(loss_length=1, loss_amplitude=1.0)


class Outcome(NamedTuple):
    """The accuracy of one trial."""

    detected_count: int  # of LOSS_COUNT
    false_positive_count: int  # called variants that overlap no inserted loss

    @property
    def is_failure(self) -> bool:
        """Whether half of the losses were missed, or false positives outnumber the losses."""
        return self.detected_count <= LOSS_COUNT / 2 or self.false_positive_count > LOSS_COUNT


def trial(method: str, scenario: Scenario) -> Calls:
    """Return the calls of `method`, at its default settings, on the profile of `scenario`."""
    return _get_default_caller(method).call(simulate_scenario(scenario))


def outcome(calls: Calls) -> Outcome:
    """Score a trial. A loss is detected if its Jaccard index with a called loss is at least 0.5."""
    is_true_loss = np.asarray(calls.profile.copy_number) < NEUTRAL
    loss_length = is_true_loss.sum() // LOSS_COUNT
    probe_signs = np.sign(calls.path - NEUTRAL)
    bounds = find_run_bounds(probe_signs, calls.profile.offsets)
    starts = bounds[:-1]
    signs = probe_signs[starts]
    intersection = np.add.reduceat(is_true_loss, starts, dtype=int)
    union = np.diff(bounds) + loss_length - intersection
    is_match = (signs < 0) & (2 * intersection >= union)
    is_false_positive = (signs != 0) & (intersection == 0)
    detected_chromosomes = set(starts[is_match] // PROBES_PER_CHROMOSOME)
    return Outcome(len(detected_chromosomes), int(is_false_positive.sum()))


def compute_detection_rates(
    method: str, has_real_background: bool, perturbation: str, severity: int
) -> np.ndarray:
    """Return the fraction of the losses that `method` detects, by amplitude and length.

    The other parameters are the fields of `Scenario`.

    Returns:
        (len(LOSS_AMPLITUDES), len(LOSS_LENGTHS)) fractions.
    """
    scenarios = [
        Scenario(has_real_background, perturbation, severity, length, amplitude)
        for amplitude in LOSS_AMPLITUDES
        for length in LOSS_LENGTHS
    ]
    counts = [outcome(trial(method, scenario)).detected_count for scenario in scenarios]
    return np.reshape(counts, (len(LOSS_AMPLITUDES), len(LOSS_LENGTHS))) / LOSS_COUNT


def find_failure_threshold(method: str, scenario: Scenario) -> int | None:
    """Return the lowest severity at which `method` fails on `scenario`, or None if none does."""
    for severity in SEVERITIES:
        if outcome(trial(method, scenario._replace(severity=severity))).is_failure:
            return severity
    return None


def simulate_scenario(scenario: Scenario) -> Profile:
    """Return the labelled profile. The artefacts are the same for every size of loss."""
    loss_start = (PROBES_PER_CHROMOSOME - scenario.loss_length) // 2
    copy_number = np.full((CHROMOSOME_COUNT, PROBES_PER_CHROMOSOME), NEUTRAL, np.int8)
    copy_number[:LOSS_COUNT, loss_start : loss_start + scenario.loss_length] = 1
    is_loss = copy_number.ravel() < NEUTRAL

    magnitudes = dict.fromkeys(PERTURBATIONS, 0.0) | {scenario.perturbation: scenario.magnitude}
    normal_fraction = magnitudes["normal cells"]
    loss_log2 = np.log2(normal_fraction + (1 - normal_fraction) * 2**-scenario.loss_amplitude)
    log2 = get_background(scenario.has_real_background) + np.where(is_loss, loss_log2, 0)
    rng = np.random.default_rng(1)
    log2 += simulate_artefacts(rng, len(log2), magnitudes["waves"], magnitudes["outliers"])
    return build_evenly_spaced_profile("Inserted losses", log2, copy_number.ravel(), OFFSETS)


@cache
def get_background(is_real: bool) -> np.ndarray:
    """Return neutral log2 ratios: a real cell line's if `is_real`, or else Gaussian noise."""
    probe_count = OFFSETS[-1]
    if not is_real:
        return np.random.default_rng(0).normal(0, NOISE_SD, probe_count)
    cell_line = load_dataset("coriell-pair")[0]
    is_neutral = cell_line.autosome_mask & (cell_line.copy_number == NEUTRAL)
    return cell_line.log2[is_neutral][:probe_count]


@cache
def _get_default_caller(method: str) -> Caller:
    """A method that needs labels is trained on unperturbed simulated arrays."""
    if not METHODS[method].needs_labels:
        return create_caller(method)
    profiles = [
        simulate_array(seed, 20, PROBES_PER_CHROMOSOME, NOISE_SD, breakpoint_rate=1)
        for seed in range(3)
    ]
    return create_caller(method, states=3).fit(profiles)
