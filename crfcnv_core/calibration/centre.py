"""The centre of a sample, its log2 ratio of two copies, by mean shift on the segment means."""

import numpy as np

from crfcnv_core.calibration.initial_segmentation import InitialSegmentation

# Tuned constants: set by hand on simulated samples.

# Only this many segments, those of the largest extent, are used.
MAX_SEGMENT_COUNT = 300
# Mean shift starts from the means of this many of them.
START_COUNT = 40
# Iterations of mean shift.
ITERATION_COUNT = 8
# A segment further from zero is not a candidate for the centre.
MAX_CENTRE_LOG2 = 2.0
# SD that is added to each segment's sampling error to give its kernel bandwidth.
MIN_BANDWIDTH = 0.03
# The prior on the centre is exp(-x²) plus a narrow peak at zero, for input that is already
# centred. The peak has this height...
ZERO_PEAK_HEIGHT = 1.5
# ...and this SD.
ZERO_PEAK_SD = 0.08
# A second mode is an alternative centre if it is this far from the first...
MIN_ALTERNATIVE_DISTANCE = 0.1
# ...and covers this fraction of the first mode's extent.
MIN_ALTERNATIVE_COVERAGE = 0.6


def compute_segment_extents(probe_start: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """Measure each segment by the geometric mean of its probe count and its length in bases.

    Neither a densely tiled gene nor a few distant probes then dominate the genome.

    Args:
        probe_start: (probes,) start positions, in bases.
        bounds: (segments + 1,) first probe of each segment, then the probe count.

    Returns:
        (segments,) positive extents.
    """
    first, last = bounds[:-1], bounds[1:] - 1
    quartile_probes = first + np.arange(5)[:, None] * (last - first) // 4
    quarter_lengths = np.sort(np.diff(probe_start[quartile_probes], axis=0), axis=0)
    base_length = 2 * quarter_lengths[1:3].sum(axis=0) + 1  # the middle two: robust to one gap
    return np.sqrt(base_length * (last - first + 1))


def estimate_centre(
    segments: InitialSegmentation, extents: np.ndarray
) -> tuple[float, float | None]:
    """Find the mode of the segment means that covers most of the genome, favouring zero.

    Args:
        segments: Segments of the uncentred log2 ratios.
        extents: (segments,) weights, from `compute_segment_extents`.

    Returns:
        The centre, and an alternative centre of similar coverage or None.
    """
    selected = np.argsort(-extents, kind="stable")[:MAX_SEGMENT_COUNT]
    selected = selected[abs(segments.mean[selected]) <= MAX_CENTRE_LOG2]
    if not len(selected):
        return 0.0, None
    mean_variance = segments.noise.compute_mean_variance(segments.weight_sum[selected])
    modes, coverage = _run_mean_shift(
        segments.mean[selected], mean_variance + MIN_BANDWIDTH**2, extents[selected]
    )
    prior = np.exp(-(modes**2)) + ZERO_PEAK_HEIGHT * np.exp(-0.5 * (modes / ZERO_PEAK_SD) ** 2)
    best = np.argmax(coverage * prior)
    centre = float(modes[best])
    other_coverage = np.where(abs(modes - centre) > MIN_ALTERNATIVE_DISTANCE, coverage, 0)
    if other_coverage.max() > MIN_ALTERNATIVE_COVERAGE * coverage[best]:
        return centre, float(modes[other_coverage.argmax()])
    return centre, None


def _run_mean_shift(
    mean: np.ndarray, kernel_variance: np.ndarray, extents: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the mode reached from each start, and the kernel-weighted extent around it."""
    modes = mean[:START_COUNT]
    exponent_scale = -0.5 / kernel_variance
    weight = extents / kernel_variance
    moments = np.array([weight * mean, weight])
    for _ in range(ITERATION_COUNT):
        exponent = (modes[:, None] - mean) ** 2 * exponent_scale
        kernel = np.exp(np.maximum(exponent, -60))  # the floor avoids slow underflow
        weighted_sum, weight_sum = moments @ kernel.T
        modes = weighted_sum / weight_sum
    return modes, kernel @ extents
