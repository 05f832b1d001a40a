"""The paper's model against its published formulas and against reference values on real data."""

from dataclasses import replace
from itertools import chain

import numpy as np
import pytest

from crfcnv_core.crf.optimise import compute_penalised_loss
from crfcnv_core.crf.paper import PaperCRF
from crfcnv_core.datasets import load_dataset
from crfcnv_core.diagnostics import InputError
from crfcnv_core.evaluation.cross_validation import (
    SIGMA2_GRID,
    call_held_out,
    create_folds,
    search_grid,
    select_best_result,
)
from crfcnv_core.evaluation.metrics import score_calls, sum_scores
from crfcnv_core.preprocessing.pipeline import read_profiles
from crfcnv_core.profile import Profile
from crfcnv_core.simulate.tumours import simulate_tumours
from crfcnv_core.states import UNLABELLED

COHORT = simulate_tumours(5, seed=3)


def compute_objective(model, profiles):
    loss, prior = model.build_loss(profiles), model.build_prior()
    return compute_penalised_loss(loss, prior, model.sigma2, model.get_weights(), False).value


def compute_f_scores(score):
    """Return F at matching tolerances of 0 to 4 probes."""
    return [score.compute_f_score(tolerance) for tolerance in range(5)]


@pytest.fixture(scope="module")
def coriell(benchmark_data_directory):
    return load_dataset("coriell")


@pytest.fixture(scope="module")
def folds(coriell):
    return create_folds(coriell)


def test_features_follow_the_published_formulas():
    levels = (-1.4, -0.7, 0.0, 0.5, 0.8)
    log2 = np.random.default_rng(0).normal(0, 0.6, 30)
    model = PaperCRF(u=2, training_copy_numbers=(1, 2, 3), levels=levels)
    (features,) = model.iter_features(Profile.from_arrays(log2), training=True)

    def compute_half_gap_and_distance(window, state):
        median = np.median(window)
        lower, level, upper = levels[state : state + 3]
        if median >= level:
            return (upper - level) / 2, median - level
        return (level - lower) / 2, level - median

    for j in range(3):
        half_gap, distance = compute_half_gap_and_distance(log2[:3], j)
        assert features.unary[:2, 2, j] == pytest.approx([half_gap / (half_gap + distance), 0])
        median = np.median(log2[7:12])
        assert features.unary[9, :2, j] == pytest.approx([median, median**2])
        for k in range(3):
            for i in range(3, 28):
                left_gap, left_distance = compute_half_gap_and_distance(log2[i - 3 : i], j)
                right_gap, right_distance = compute_half_gap_and_distance(log2[i : i + 3], k)
                gaps = left_gap + right_gap
                expected = gaps / (gaps + left_distance + right_distance)
                assert features.pairwise[i, 0, 3 * j + k] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("copy_numbers", "level_count", "weight_count", "message"),
    [
        ((2,), 3, 0, r"training_copy_numbers must be .* got \[2\]"),
        ((3, 2), 4, 0, r"training_copy_numbers must be .* got \[3, 2\]"),
        ((2, 3), 3, 0, "levels must have 4 values .* got 3"),
        ((2, 3), 4, 9, "weights must have 10 values .* got 9"),
    ],
)
def test_inconsistent_parameters_are_rejected(copy_numbers, level_count, weight_count, message):
    levels, weights = (0.0,) * level_count, (0.0,) * weight_count
    with pytest.raises(ValueError, match=message):
        PaperCRF(training_copy_numbers=copy_numbers, levels=levels, weights=weights)


def test_conjugate_gradient_reaches_newtons_optimum():
    profiles = COHORT[:1]
    newton, cg = (PaperCRF(states=3, optimiser=name).fit(profiles) for name in ("newton", "cg"))
    expected = compute_objective(newton, profiles)
    assert compute_objective(cg, profiles) == pytest.approx(expected, abs=1e-6)
    assert cg.weights == pytest.approx(newton.weights, abs=2e-3)


def test_every_fit_on_the_path_is_at_its_optimum():
    profiles = COHORT[:2]
    for model in list(PaperCRF(u=2).fit_path(profiles, sorted(SIGMA2_GRID)))[::3]:
        expected = compute_objective(model.fit(profiles), profiles)
        assert compute_objective(model, profiles) == pytest.approx(expected, abs=5e-5)


@pytest.mark.parametrize("state_count", [3, 4, 5, 6])
@pytest.mark.parametrize(("u", "sigma2_index"), [(0, 0), (1, 0), (1, 21), (5, 30)])
def test_extreme_values_take_the_outermost_state_of_the_same_sign(state_count, u, sigma2_index):
    model = PaperCRF(u=u, sigma2=SIGMA2_GRID[sigma2_index], states=state_count).fit(COHORT)
    levels = np.array([-1022, -20, -8.8, -3, -2.2, 2.2, 3, 8.8, 20, -1.5, -1, 1, 1.5])
    log2 = np.outer(levels, np.repeat([0, 1, 0], 20))
    profile = Profile.from_arrays(log2.ravel(), np.repeat(np.arange(len(levels)), 60))
    copy_numbers = model.call(profile).path[30::60]
    lowest, *_, highest = model.training_copy_numbers
    assert copy_numbers[:9].tolist() == [lowest] * 5 + [highest] * 4
    assert (np.sign(copy_numbers - 2) == np.sign(levels)).all()


@pytest.mark.parametrize(
    ("state_count", "expected"), [(3, (1, 2, 3)), (4, (0, 1, 2, 3)), (5, (0, 1, 2, 3, 4))]
)
def test_fewer_states_merge_the_extreme_copy_numbers(state_count, expected):
    model = PaperCRF(states=state_count).fit(COHORT)
    assert model.training_copy_numbers == expected
    assert not model.notes
    assert set(model.call(COHORT[0]).copy_number) <= set(expected)


def test_state_absent_from_training_is_omitted_with_a_note():
    profiles = [
        profile.select_probes((profile.copy_number > 0) & (profile.copy_number != 4))
        for profile in COHORT
    ]
    model = PaperCRF().fit(profiles)
    assert model.training_copy_numbers == (1, 2, 3, 5)
    assert "no copy number 0, 4" in model.call(COHORT[0]).notes[0]


def test_training_requires_two_states():
    with pytest.raises(InputError, match="all copy number 2"):
        PaperCRF().fit([COHORT[0].select_probes(COHORT[0].copy_number == 2)])


def test_calling_requires_training():
    with pytest.raises(InputError, match="needs training"):
        PaperCRF().call(COHORT[0])


def test_constrained_calls_agree_with_the_labels():
    model = PaperCRF().fit(COHORT[1:])
    unconstrained_path = model.call(COHORT[0]).path
    labels = np.full(len(COHORT[0]), UNLABELLED, np.int8)
    labels[40:45] = 5 if unconstrained_path[42] != 5 else 0
    calls = model.call_constrained(replace(COHORT[0], copy_number=labels))
    assert (calls.path[40:45] == labels[40:45]).all()
    assert (calls.path[100:] == unconstrained_path[100:]).all()


def test_explanation_sums_to_the_posterior_log_odds():
    model = PaperCRF(states=3).fit(COHORT)
    profile = Profile.from_arrays(
        np.repeat([0, 0.4, 0], [30_000, 1, 30]), ["1"] * 30_000 + ["2"] * 31
    )
    truncated = profile.select_probes(np.arange(len(profile)) <= 30_000)  # chromosome 2 has 1 probe
    explanation = model.explain_region(truncated, 30_000, 30_001)
    posterior = model.call(truncated).posterior[-1]
    log_posterior = dict(zip(model.training_copy_numbers, np.log(posterior), strict=True))
    log_odds = log_posterior[explanation.copy_number] - log_posterior[explanation.runner_up]
    assert sum(explanation.contributions.values()) == pytest.approx(log_odds, 1e-4)
    assert model.explain_region(profile, 30_010, 30_020).copy_number == 2


def test_levels_equal_the_reference(folds):
    assert sum(profile.label_mask.sum() for profile in folds[0].train) == 10_179
    levels = PaperCRF().fit(folds[0].train).levels
    assert levels == pytest.approx([-0.9262, -0.6822, -0.0008, 0.4917, 0.8097], abs=5e-5)


@pytest.mark.parametrize(
    ("u", "sigma2_index", "expected"),
    [(1, 21, 18.8604), (1, 0, 1.7095), (0, 21, 19.0575), (5, 30, 70.8068)],
)
def test_optima_equal_the_reference(folds, u, sigma2_index, expected):
    model = PaperCRF(u=u, sigma2=SIGMA2_GRID[sigma2_index]).fit(folds[0].train)
    assert compute_objective(model, folds[0].train) == pytest.approx(expected, abs=5e-5)


def test_selected_hyperparameters_and_scores_equal_the_reference(coriell, folds):
    models = [select_best_result(chain(*search_grid(PaperCRF(), [fold]))).model for fold in folds]
    selected = [(model.u, SIGMA2_GRID.index(model.sigma2)) for model in models]
    assert selected == [(1, 21), (0, 23), (0, 14)]
    call_functions = [model.call for model in models]
    calls = [call_held_out(call_functions, folds, profile) for profile in coriell]
    score = score_calls(calls, join_chromosomes=True)
    assert compute_f_scores(score) == pytest.approx([0.9] + [0.967] * 4, abs=5e-4)


def test_published_hyperparameters_give_the_published_segment_counts(coriell, folds):
    call_functions = [PaperCRF(u=1, sigma2=SIGMA2_GRID[21]).fit(fold.train).call for fold in folds]
    scores = [
        score_calls([call_held_out(call_functions, folds, profile)], join_chromosomes=True)
        for profile in coriell
    ]
    segment_counts = [score.predicted_count for score in scores]
    assert segment_counts == [5, 3, 5, 3, 5, 3, 5, 5, 3, 3, 3, 5, 2, 3, 3]
    total = sum_scores(scores)
    assert total.true_count == 58
    assert compute_f_scores(total) == pytest.approx([0.912] + [0.982] * 4, abs=5e-4)


def test_scores_on_simulated_tumours_equal_the_reference(benchmark_data_directory):
    profiles = read_profiles(benchmark_data_directory / "simulated.tsv.gz")
    model = PaperCRF(u=1, sigma2=100).fit(profiles[:50])
    score = score_calls(map(model.call, profiles[100:]))
    f_scores = [score.compute_f_score(0), score.compute_f_score(2)]
    assert f_scores == pytest.approx([0.545, 0.889], abs=5e-4)
    assert score.mae == pytest.approx(0.0269, abs=5e-5)
