"""Scores of calls on the real data sets. Each returns counts that add up over samples."""

import numpy as np
import pandas as pd

from crfcnv_core.calls import Calls
from crfcnv_core.genome.chromosomes import is_autosome
from crfcnv_core.runs import find_run_bounds
from crfcnv_core.states import NEUTRAL

DIRECTIONS = {"gain": 1, "neutral": 0, "loss": -1}
MAX_EXTRA_TARGETS = 10  # that a call may hold beyond the planted event that it matches


def list_calls(calls: Calls) -> pd.DataFrame:
    """Return the autosomal gains and losses, with adjacent rows of one direction joined."""
    profile = calls.profile
    direction = np.sign(calls.path - NEUTRAL) * profile.autosome_mask
    bounds = find_run_bounds(direction, profile.offsets)
    first, last = bounds[:-1], bounds[1:] - 1
    table = pd.DataFrame(
        {
            "chromosome": profile.expand_to_probes(profile.chromosomes)[first],
            "start": profile.start[first] + 1,
            "end": profile.end[last],
            "probes": np.diff(bounds),
            "direction": direction[first],
        }
    )
    return table[table.direction != 0]


def count_label_errors(calls: Calls, labels: pd.DataFrame) -> dict[str, float]:
    """Count the regions of `labels` that hold too many or too few breakpoints."""
    (start, end), chromosome = calls.spans, calls.get_columns()["chromosome"]
    position = (end[:-1] + start[1:] + 1) / 2
    is_breakpoint = chromosome[1:] == chromosome[:-1]
    counts = []
    for label in labels.itertuples():
        positions = position[is_breakpoint & (chromosome[1:] == label.chromosome)]
        counts.append(np.count_nonzero((positions >= label.start) & (positions <= label.end)))
    return {
        "labels": len(labels),
        "false_positives": (labels.max_breakpoints < counts).sum(),
        "false_negatives": (labels.min_breakpoints > counts).sum(),
    }


def count_arm_calls(calls: Calls, arms: pd.DataFrame, is_normal: bool) -> dict[str, float]:
    """Compare with the `arms` of a tumour, or sum the calls of a normal sample."""
    table = list_calls(calls)
    counts = {"true_arms": 0, "called_arms": 0, "matched_arms": 0}
    for arm in arms[arms.status.isin(DIRECTIONS)].itertuples():
        rows = table[table.chromosome == arm.chromosome]
        overlap = (rows.end.clip(upper=arm.end) - rows.start.clip(lower=arm.start) + 1).clip(0)
        covered = overlap.groupby(rows.direction).sum() / (arm.end - arm.start + 1)
        called, expected = sum(covered.index[covered > 0.5]), DIRECTIONS[arm.status]
        counts["true_arms"] += expected != 0
        counts["called_arms"] += called != 0
        counts["matched_arms"] += expected != 0 and called == expected
    megabases = (table.end - table.start + 1).sum() / 1e6
    return counts | {"normals": is_normal, "normal_megabases": megabases * is_normal}


def count_exon_events(calls: Calls, events: pd.DataFrame) -> dict[str, float]:
    """Count the planted `events` of which a call holds half, and the calls that match none."""
    table, profile = list_calls(calls), calls.profile
    probes = dict(profile.iter_chromosomes())
    is_matched, found = pd.Series(False, table.index), []
    events = events[events.chromosome.map(is_autosome)]
    for event in events.itertuples():
        chromosome = probes[event.chromosome]
        midpoints = np.sort((profile.start[chromosome] + 1 + profile.end[chromosome]) // 2)
        shared = midpoints.searchsorted(table.end.clip(upper=event.end), "right")
        shared -= midpoints.searchsorted(table.start.clip(lower=event.start))
        matches = (table.chromosome == event.chromosome) & (shared > 0)
        matches &= table.direction == np.sign(event.copy_number - NEUTRAL)
        matches &= table.probes - shared <= MAX_EXTRA_TARGETS
        is_matched |= matches
        found.append((matches & (2 * shared >= event.targets)).any())
    is_single = (events.targets == 1).to_numpy()
    return {
        "samples": 1,
        "events": len(found),
        "found": sum(found),
        "single_events": is_single.sum(),
        "single_found": np.compress(is_single, found).sum(),
        "other_calls": (~is_matched).sum(),
    }
