"""Combining several models' calls on one sample, chromosome by chromosome."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from crfcnv_core.calls import OPTIONAL_FIELDS, BreakpointIntervals, Calls


def splice_calls(sources: Sequence[Calls]) -> Calls:
    """Take each chromosome's segments and posterior from its own source.

    Args:
        sources: For each chromosome, calls of the same method on the whole profile.

    Returns:
        Calls over the union of the sources' states, with the first source's quality and notes.
    """
    template = sources[0]
    segment_masks = [calls.chromosome_index == index for index, calls in enumerate(sources)]

    def splice_column(columns: Sequence[Any]) -> np.ndarray:
        pairs = zip(columns, segment_masks, strict=True)
        return np.concatenate([column[mask] for column, mask in pairs])

    fields: dict[str, Any] = {
        name: splice_column([getattr(calls, name) for calls in sources])
        for name in ("copy_number", "log2", *OPTIONAL_FIELDS)
        if getattr(template, name) is not None
    }
    if template.intervals is not None:
        limits = zip(*(calls.intervals or () for calls in sources), strict=True)
        fields["intervals"] = BreakpointIntervals(*map(splice_column, limits))
    starts = splice_column([calls.bounds[:-1] for calls in sources])
    states = tuple(sorted({state for calls in sources for state in calls.states}))
    return replace(
        template,
        bounds=np.append(starts, template.bounds[-1]),
        states=states,
        posterior=_splice_posteriors(sources, states) if states else None,
        **fields,
    )


def _splice_posteriors(sources: Sequence[Calls], states: tuple[int, ...]) -> np.ndarray:
    """Return the (probes, states) posterior, with 0 for a state that a source lacks."""
    profile = sources[0].profile
    posterior = np.zeros((len(profile), len(states)), np.float32)
    for calls, (_, probes) in zip(sources, profile.iter_chromosomes(), strict=True):
        if calls.posterior is not None:
            posterior[probes, np.searchsorted(states, calls.states)] = calls.posterior[probes]
    return posterior
