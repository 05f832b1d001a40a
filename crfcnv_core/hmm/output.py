"""Construction of `Calls` from the log-potentials of any HMM."""

from dataclasses import replace
from typing import Annotated

import msgspec
import numpy as np

from crfcnv_core.calls import Calls, HMMQuality
from crfcnv_core.hmm.model import Decoding, decode
from crfcnv_core.inference.chain import LogPotentials
from crfcnv_core.profile import Profile

DecodingSetting = Annotated[
    Decoding,
    msgspec.Meta(
        title="Decoding",
        description="The most probable whole path, or the most probable state of each probe.",
    ),
]


def build_calls(
    profile: Profile,
    method: str,
    potentials: LogPotentials,
    copy_numbers: tuple[int, ...],
    decoding: Decoding,
    *,
    mean_depth: float | None = None,
    depth_variance: float | None = None,
) -> Calls:
    """Decode an HMM into segments.

    Args:
        profile: The sample.
        method: The method's name.
        potentials: The HMM's log-potentials on `profile`.
        copy_numbers: The copy number of each state.
        decoding: See `decode`.
        mean_depth: Fitted mean read depth at two copies, to report as a quality metric.
        depth_variance: Its fitted variance, likewise.

    Returns:
        Calls in which a segment's confidence is the mean posterior probability of its state.
    """
    path, posterior, log_likelihood = decode(potentials, decoding)
    calls = Calls.from_path(
        profile,
        method,
        np.array(copy_numbers, np.int8)[path],
        states=copy_numbers,
        posterior=posterior,
        quality=HMMQuality(log_likelihood, mean_depth, depth_variance),
    )
    path_probability = posterior[np.arange(len(path)), path]
    return replace(calls, confidence=compute_segment_means(calls, path_probability).clip(0, 1))


def compute_segment_means(calls: Calls, values: np.ndarray) -> np.ndarray:
    """Return the (segments,) means of (probes,) `values` over the segments of `calls`."""
    return np.add.reduceat(values, calls.bounds[:-1]) / np.diff(calls.bounds)
