"""The segment model with alleles: a chain over blocks whose state is a cell population.

A block's likelihood is the product of two terms: that of its mean log2 ratio, from
`segment_model`, and that of its allele fractions. Each population is called as one (total, minor).
"""

from typing import NamedTuple

import numpy as np

from crfcnv_core.adaptive.segments import ProposedBlocks, Segments, average_blocks
from crfcnv_core.calibration.allelic_calibration import AllelicCalibration
from crfcnv_core.calibration.allelic_states import (
    POPULATIONS,
    STATE_OFFSETS,
    STATE_TOTALS,
    STATES,
)
from crfcnv_core.calibration.ploidy_likelihood import compute_deletion_prior
from crfcnv_core.calibration.segment_model import BlockModel
from crfcnv_core.inference.chain import LogPotentials, compute_posterior, decode_viterbi

# Keeps a state possible that has no prior, so that a label can select it.
MIN_POPULATION_PRIOR = 1e-9
MIN_SUPPORT = 0.05  # posterior that one block must give a population, or the chain omits it
EXCLUDED_LIKELIHOOD = 1e-120  # factor on a state that a label excludes


class AllelicSegments(NamedTuple):
    """The final segments of a sample with allele fractions.

    Attributes:
        totals: The segments, with the states of the model without alleles.
        population: (segments,) the most probable of the called state's POPULATIONS.
        probability: (segments,) posterior of the called (total, minor).
    """

    totals: Segments
    population: np.ndarray
    probability: np.ndarray


def decode_allelic_segments(
    proposed: ProposedBlocks,
    calibration: AllelicCalibration,
    copy_numbers: tuple[int, ...],
    labels: np.ndarray | None,
) -> AllelicSegments:
    """Choose among the proposed breakpoints, and give each segment a (total, minor) state.

    Args:
        proposed: The blocks, centred like `calibration.modal`.
        calibration: The sample's calibration.
        copy_numbers: The copy number of each state of the model without alleles.
        labels: (probes,) copy numbers among `copy_numbers` that must be called, or negative.
    """
    blocks, starts = proposed.blocks, proposed.breakpoints.position
    bounds = np.append(starts, blocks.probe_count.sum())
    merged_totals = STATE_TOTALS.clip(copy_numbers[0], copy_numbers[-1])
    label = np.full((len(starts), 1), -1) if labels is None else labels[starts, None]
    is_allowed = (label < 0) | (label == merged_totals)
    chunks = [
        _decode_chunk(model, bounds[chunk.start : chunk.stop + 1], is_allowed[chunk], calibration)
        for chunk, model in proposed.models
    ]
    state, population_posterior = map(np.concatenate, zip(*chunks, strict=True))

    is_start = (state != np.roll(state, 1)) | (blocks.start_positions == 0)
    state, posterior = state[is_start], average_blocks(population_posterior, blocks, is_start)
    is_called = POPULATIONS.state == state[:, None]
    probabilities = posterior @ (merged_totals[POPULATIONS.state, None] == copy_numbers)
    base_state = merged_totals[state] - copy_numbers[0]
    totals = proposed.select_segments(is_start, base_state, probabilities)
    population = np.where(is_called, posterior, -1).argmax(axis=1)
    return AllelicSegments(totals, population, (posterior * is_called).sum(axis=1))


def _decode_chunk(
    model: BlockModel, bounds: np.ndarray, is_allowed: np.ndarray, calibration: AllelicCalibration
) -> tuple[np.ndarray, np.ndarray]:
    """Return the (blocks,) states and the (blocks, populations) posterior."""
    signal, population_state = calibration.signal, POPULATIONS.state
    factor = signal.compute_likelihoods(bounds)[:, calibration.columns].astype(np.float64)
    factor *= np.where(is_allowed, 1, EXCLUDED_LIKELIHOOD)[:, population_state]
    deletion_prior = compute_deletion_prior(signal.measure_coverage(bounds))
    factor[:, POPULATIONS.total == 0] *= deletion_prior[:, None]
    prior = calibration.broad_prior + MIN_POPULATION_PRIOR
    broad = model.likelihood @ calibration.level_priors.T * factor
    focal = model.focal_likelihood @ calibration.level_priors.T * factor * calibration.focal_prior

    # The chain's states are the populations that any block may come from.
    joint = broad * prior
    support = (joint / joint.sum(axis=1, keepdims=True)).max(axis=0)
    active = np.flatnonzero(support >= min(MIN_SUPPORT, support.max()))
    is_other = np.arange(len(STATES))[:, None] != population_state[active]
    focal_by_state = np.add.reduceat(focal, STATE_OFFSETS, axis=1)
    likelihood = (
        broad[:, active] + focal_by_state @ is_other
    )  # a focal event differs from its segment
    potentials = _build_potentials(likelihood, prior[active], model.change)

    # Given its segment's population, a block is either part of that segment or a focal event.
    responsibility = compute_posterior(potentials).marginals / likelihood
    focal_odds = responsibility @ is_other.T
    posterior = focal_odds[:, population_state] * focal
    posterior[:, active] += responsibility * broad[:, active]
    focal_by_state *= focal_odds
    state = population_state[active][decode_viterbi(potentials)]
    return np.where(
        focal_by_state.sum(axis=1) > 0.5, focal_by_state.argmax(axis=1), state
    ), posterior


def _build_potentials(
    likelihood: np.ndarray, prior: np.ndarray, change: np.ndarray
) -> LogPotentials:
    """Return the chain that redraws its state from `prior`, with (blocks,) probability `change`."""
    is_first = change == 1
    # Rounded to powers of two, so that few matrices are needed.
    exponents, transition_index = np.unique(np.log2(change).round(), return_inverse=True)
    redraw = np.exp2(exponents.astype(np.float64))[:, None, None]
    pairwise = np.log(redraw * prior + (1 - redraw) * np.eye(len(prior)))
    unary = np.log(likelihood) + is_first[:, None] * np.log(prior)
    return LogPotentials(
        unary, pairwise, transition_index, np.flatnonzero(np.append(is_first, True))
    )
