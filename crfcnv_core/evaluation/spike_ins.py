"""Spike-ins: labelled samples made by planting known events in unlabelled samples' own noise."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from crfcnv_core.evaluation.background import STATE_COUNT, Background
from crfcnv_core.io.escaping import sanitise_identifier
from crfcnv_core.io.segments import make_unique_name
from crfcnv_core.profile import Profile
from crfcnv_core.runs import find_run_bounds
from crfcnv_core.simulate.tumours import check_minimum
from crfcnv_core.states import NEUTRAL

# Fewer samples are used repeatedly, to give each group of the rotation five, as in the paper.
MIN_SAMPLE_COUNT = 15

# The remaining constants were set by hand.

# The smallest valid `max_probes`: ten for each window of an excerpt.
MIN_EXCERPT_PROBES = 100
# SD of the noise on log chromosome length when chromosomes of similar length exchange events.
LENGTH_JITTER = 0.2
# Events are added up to the breakpoints of this many, so that a normal genome can be scored...
MIN_EVENT_COUNT = 10
# ...but no more than one for this many probes.
MIN_PROBES_PER_EVENT = 50
# A copy number beyond 1 to 3 is planted only if this fraction of the samples has it:
# of 15 samples, one for each group of the rotation.
MIN_CARRIER_FRACTION = 0.2
# Shortest added event, in probes.
MIN_EVENT_PROBES = 2
# Longest added event, as a fraction of the probes per event, so that most probes stay neutral.
MAX_EVENT_FRACTION = 0.5

SPIKE_IN_NOTE = "The labels are events planted in the sample's own noise, so scores are estimates."


def plant_events(
    backgrounds: Sequence[Background], seed: int = 0, max_probes: int | None = None
) -> list[Profile]:
    """Make labelled samples whose noise, levels and events resemble those of real ones.

    Args:
        backgrounds: One or more samples.
        seed: Random seed, from 0.
        max_probes: A longer sample is reduced to an excerpt of this many probes.

    Returns:
        A profile for each background, under its name. With fewer than MIN_SAMPLE_COUNT, further
        ones follow, named such as "tumour-2", with other events in a rotation of the noise.
    """
    check_minimum(0, {"seed": seed})
    if max_probes is not None:
        check_minimum(MIN_EXCERPT_PROBES, {"max_probes": max_probes})
    sample_count = max(len(backgrounds), MIN_SAMPLE_COUNT)
    replicate_count = -(-sample_count // len(backgrounds))
    probabilities = _estimate_event_probabilities(backgrounds)
    lowest, highest = np.flatnonzero(probabilities)[[0, -1]].tolist()
    profiles = []
    used_names = {sanitise_identifier(background.profile.name) for background in backgrounds}
    for index in range(sample_count):
        replicate, background_index = divmod(index, len(backgrounds))
        background = backgrounds[background_index]
        name = background.profile.name
        if replicate:
            # Without the rotation, a cohort correction would subtract the noise itself.
            background = background.rotate_noise(replicate / replicate_count)
            name = make_unique_name(name, used_names)
        if max_probes is not None:
            background = background.select_excerpt(max_probes)
        rng = np.random.default_rng([seed, index])
        copy_number = _shuffle_events(rng, background.profile).clip(lowest, highest)
        _add_random_events(rng, copy_number, background.profile.offsets, probabilities)
        planted = background.build_profile(copy_number)
        profiles.append(replace(planted, name=name, notes=(SPIKE_IN_NOTE,)))
    return profiles


def _estimate_event_probabilities(backgrounds: Sequence[Background]) -> np.ndarray:
    """Return the (6,) probability of each copy number of an added event; 0 if none is planted.

    Each planted copy number is a state of the paper's CRF, and a state that rests on one stray
    call can reverse the ranking of the whole grid. So the rare extreme ones are left out.
    """
    counts = np.zeros((len(backgrounds), STATE_COUNT))
    for row, background in zip(counts, backgrounds, strict=True):
        labels = np.asarray(background.profile.copy_number)
        starts = find_run_bounds(labels, background.profile.offsets)[:-1]
        row += np.bincount(labels[starts], minlength=STATE_COUNT)
    common = np.flatnonzero((counts > 0).mean(axis=0) >= MIN_CARRIER_FRACTION)
    planted = slice(common.min(initial=NEUTRAL - 1), common.max(initial=NEUTRAL + 1) + 1)
    weights = np.zeros(STATE_COUNT)
    weights[planted] = counts.sum(axis=0)[planted] + 1
    weights[NEUTRAL] = 0
    return weights / weights.sum()


def _shuffle_events(rng: np.random.Generator, profile: Profile) -> np.ndarray:
    """Give each chromosome the labels of one of similar length, rescaled and perhaps reversed.

    This keeps what the best hyperparameters depend on: the events' lengths and copy numbers, and
    which of them adjoin each other or the end of a chromosome.
    """
    assert profile.copy_number is not None
    lengths = np.diff(profile.offsets)
    order = np.argsort(np.log(lengths) + rng.normal(0, LENGTH_JITTER, len(lengths)))
    chromosomes = [slice(*bounds) for bounds in pairwise(profile.offsets)]
    copy_number = np.empty(len(profile), np.int8)
    for target, source in zip(order, _swap_neighbours(order), strict=True):
        indices = np.linspace(0, lengths[source] - 1, lengths[target]).round().astype(int)
        labels = profile.copy_number[chromosomes[source]][indices]
        copy_number[chromosomes[target]] = labels[:: rng.choice([-1, 1])]
    return copy_number


def _swap_neighbours(values: np.ndarray) -> np.ndarray:
    """Exchange elements 0 and 1, 2 and 3, and so on."""
    return values[np.minimum(np.arange(len(values)) ^ 1, len(values) - 1)]


def _add_random_events(
    rng: np.random.Generator,
    copy_number: np.ndarray,
    offsets: np.ndarray,
    probabilities: np.ndarray,
) -> None:
    """Add events of log-uniform length to `copy_number`, in place, up to MIN_EVENT_COUNT."""
    probe_count = len(copy_number)
    target_count = int(np.clip(probe_count // MIN_PROBES_PER_EVENT, 1, MIN_EVENT_COUNT))
    breakpoint_count = len(find_run_bounds(copy_number, offsets)) - len(offsets)
    max_length = MAX_EVENT_FRACTION * probe_count / target_count
    for _ in range(target_count - breakpoint_count // 2):
        start = rng.integers(probe_count)
        chromosome_stop = offsets[offsets.searchsorted(start, "right")]
        length = round(np.exp(rng.uniform(np.log(MIN_EVENT_PROBES), np.log(max_length))))
        event_copy_number = rng.choice(len(probabilities), p=probabilities)
        copy_number[start : min(start + length, chromosome_stop)] = event_copy_number
