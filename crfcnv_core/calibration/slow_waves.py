"""The test of weak events against slow waves, which the segment model cannot represent.

That model takes the waves in two blocks as independent, so a crest that spans several blocks looks
like a segment. The IMM filter follows the waves, and can weigh the two explanations.
"""

from itertools import product

import numpy as np

from crfcnv_core.calibration.imm_filter import FilterParameters, Observations, run_imm_filter
from crfcnv_core.calibration.noise_model import NoiseModel
from crfcnv_core.calibration.segment_model import Blocks
from crfcnv_core.calibration.state_means import COPY_NUMBERS, MIN_STATE_MEAN, StateMeans
from crfcnv_core.states import compute_expected_log2

# Set by hand on simulated samples.

WAVE_SDS = (0.025, 0.04, 0.06, 0.09, 0.14)
CORRELATION_LENGTHS = (1.5e6, 4e6, 10e6)  # in bases. Events are longer than this, as a rule.
# The alternative is a germline sample with this many events of this many probes...
GERMLINE_EVENT_COUNT, GERMLINE_EVENT_PROBES = 5, 30
GERMLINE_MEANS = (0.85 * compute_expected_log2(COPY_NUMBERS, 1.0)).clip(MIN_STATE_MEAN)
GERMLINE_RELATIVE_SD = 0.2  # ...on a platform of unknown compression.
DEGREES_OF_FREEDOM = 11  # of a block's mean
# Log odds by which events must win, since their purity was fitted to these very blocks.
FITTING_PENALTY = 3.0


def find_slow_waves(blocks: Blocks, events: FilterParameters, sd: float) -> NoiseModel | None:
    """Find the waves that explain a sample better than its somatic events do, if there are any.

    Args:
        blocks: The sample.
        events: Its model with those events.
        sd: SD of its white noise.
    """
    probe_count = blocks.probe_count.sum()
    probes_per_base = probe_count / blocks.length.sum()
    noise_models = [
        NoiseModel(sd, wave_sd, max(length * probes_per_base, 1))
        for wave_sd, length in product(WAVE_SDS, CORRELATION_LENGTHS)
    ]
    germline = StateMeans(GERMLINE_MEANS, relative_segment_sd=GERMLINE_RELATIVE_SD)
    neutral_length = probe_count / GERMLINE_EVENT_COUNT
    hypotheses = [events] + [
        germline.build_filter_parameters(noise, neutral_length, GERMLINE_EVENT_PROBES)
        for noise in noise_models
    ]
    parameters = FilterParameters._make(map(np.hstack, zip(*hypotheses, strict=True)))
    # Beyond its state means, the model with events would lose by its few amplifications.
    values = blocks.mean.clip(events.state_mean[0], events.state_mean[-1])
    is_clipped = values != blocks.mean
    observations = Observations(
        value=np.where(is_clipped, 0, values),
        weight=np.where(is_clipped, 1e-4, blocks.weight_sum),
        probe_count=blocks.probe_count,
        is_chromosome_start=blocks.start_positions == 0,
    )
    lanes = np.tile([0, 1, len(values), 0], (len(hypotheses), 1))
    likelihoods = run_imm_filter(observations, parameters, lanes, DEGREES_OF_FREEDOM)
    log_likelihood = np.log(likelihoods).sum(axis=0, dtype=float)
    log_likelihood[0] -= FITTING_PENALTY
    best = log_likelihood.argmax()
    return noise_models[best - 1] if best else None
