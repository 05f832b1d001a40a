import msgspec
import numpy as np
import pytest

from crfcnv_core.diagnostics import InputError
from crfcnv_core.hmm.gaussian import GaussianHMM
from crfcnv_core.hmm.supervised import count_transitions
from crfcnv_core.profile import Profile
from crfcnv_core.simulate.tumours import simulate_tumours


def test_the_mean_of_a_rare_state_is_kept_in_order():
    labels = np.repeat([0, 1, 2, 3, 4], [2, 100, 400, 96, 2])
    noise = np.random.default_rng(0).normal(0, 0.1, len(labels))
    values = noise + np.array([-0.3, -0.6, 0, 0.5, 0.2])[labels]
    fitted = GaussianHMM(states=5).fit([Profile.from_arrays(values, copy_number=labels)])
    assert (np.diff(fitted.learned.means) > 0).all()
    assert fitted.learned.means[1:4] == pytest.approx([-0.6, 0, 0.5], abs=0.03)


def test_corrupt_parameters_are_rejected_by_name():
    learned = msgspec.to_builtins(GaussianHMM().fit(simulate_tumours(2)).learned)
    for name, value in {"means": [0], "relative_sds": [0, 1, 1, 1], "scale_factors": []}.items():
        with pytest.raises(InputError, match=name):
            GaussianHMM().with_settings(learned=learned | {name: value})


def test_transitions_are_not_counted_across_chromosomes():
    counts = count_transitions(np.array([0, 0, 1, 0, 1, 1]), np.array([0, 3, 4, 6]), 2)
    assert counts.tolist() == [[1, 1], [0, 1]]
