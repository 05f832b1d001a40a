import numpy as np
import pytest

from crfcnv_core.inference import chain
from crfcnv_core.teaching.paths import (
    build_example_potentials,
    compute_cell_by_enumeration,
    compute_recurrence_terms,
    enumerate_paths,
)


@pytest.mark.parametrize("recurrence", ["viterbi", "forward", "backward"])
def test_every_cell_matches_enumeration_and_its_recurrence_terms(recurrence):
    potentials = build_example_potentials()
    reduce_terms = np.max if recurrence == "viterbi" else np.logaddexp.reduce
    cells = getattr(chain.compute_trellis(potentials), recurrence)
    for (probe_index, state), cell in np.ndenumerate(cells):
        transition_count = 7 - probe_index if recurrence == "backward" else probe_index
        enumerated = compute_cell_by_enumeration(potentials, recurrence, probe_index, state)
        assert enumerated == (pytest.approx(cell), 3**transition_count)
        if transition_count:
            terms = compute_recurrence_terms(potentials, recurrence, probe_index, state)
            assert reduce_terms(terms.total) == pytest.approx(cell)


def test_posterior_decoding_calls_a_gain_that_viterbi_does_not():
    potentials = build_example_potentials()
    paths, log_scores = enumerate_paths(potentials)
    probabilities = np.exp(log_scores - np.logaddexp.reduce(log_scores))
    viterbi_path = chain.decode_viterbi(potentials)
    posterior_path = chain.compute_posterior(potentials).marginals.argmax(1)
    assert paths[0].tolist() == viterbi_path.tolist() == [0, 0, 1, 1, 1, 1, 1, 1]
    assert np.flatnonzero(probabilities @ (paths == 2) > 0.5).tolist() == [4, 5]
    assert posterior_path.tolist() == [0, 0, 1, 1, 2, 2, 1, 1]
