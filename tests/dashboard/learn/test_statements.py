"""Each lesson's statements, checked by following its instructions on the same experiments.

`assert_stated` ties a test to the text, so that neither can change without the other.
"""

from functools import cache
from itertools import pairwise

import numpy as np
import pytest
from crfcnv_dashboard.learn.pages import read_pages
from scipy.stats import norm

from crfcnv_core.datasets import load_dataset
from crfcnv_core.evaluation.cross_validation import select_best_result
from crfcnv_core.inference import chain
from crfcnv_core.teaching import (
    alleles,
    casino,
    coverage,
    overfitting,
    paths,
    rewriting,
    stress,
    thresholds,
)
from crfcnv_core.teaching.simulation import get_true_states
from crfcnv_core.teaching.stress import COMPARED_METHODS, Scenario

LOSS, NEUTRAL, GAIN = range(3)
compare_models = cache(rewriting.compare)
fit_grid = cache(overfitting.fit_grid)


def assert_stated(lesson_key, page_number, *statements):
    page = read_pages(lesson_key)[page_number - 1]
    text = " ".join(f"{page.text} {page.question} {page.answer}".replace("$", "").split())
    for statement in statements:
        assert statement in text.replace("−", "-")


def test_a_loss_is_further_from_zero_than_a_gain():
    log2 = thresholds.simulate_log2(0.05)
    loss, gain = (log2[state == thresholds.TRUE_STATES].mean() for state in (LOSS, GAIN))
    assert (loss, gain) == pytest.approx((-1, 0.58), abs=0.02)
    assert_stated("problem", 1, "noise to 0.05", "= -1.", "= 0.58")


def test_no_threshold_matches_the_hmm():
    log2 = thresholds.simulate_log2(0.25)
    errors = {
        threshold: thresholds.count_errors(thresholds.call_by_threshold(log2, threshold))
        for threshold in thresholds.THRESHOLDS
    }
    lowest_count = min(map(sum, errors.values()))
    best = " or ".join(str(key) for key, counts in errors.items() if sum(counts) == lowest_count)
    hmm_count = sum(thresholds.count_errors(thresholds.call_by_hmm(log2, 0.25)))
    assert_stated(
        "problem",
        2,
        "noise at 0.25",
        f"The best, {best}, gets {lowest_count} of the {len(log2)} probes wrong",
        f"neighbours gets {hmm_count} wrong",
    )
    assert errors[0.05].false_count > 100 > 10 * errors[0.05].missed_count
    assert errors[1.0].missed_count > 50 > 10 * errors[1.0].false_count


def compute_accuracy(experiment, model):
    return np.mean(model.path == experiment.hidden_path)


def test_copy_number_differs_from_dice_only_in_its_more_distinct_emissions():
    dice, copies = casino.run_dice_experiment(), casino.run_log_ratio_experiment()
    np.testing.assert_array_equal(dice.hidden_path, copies.hidden_path)
    np.testing.assert_array_equal(dice.true_model.transition, copies.true_model.transition)
    assert_stated("casino", 1, "Only the emissions")
    dice_overlap = dice.true_model.emission.min(0).sum()
    assert np.trapezoid(copies.true_model.emission.min(0), copies.support) < dice_overlap
    assert compute_accuracy(copies, copies.true_model) > compute_accuracy(dice, dice.true_model)
    assert_stated("casino", 2, "Copy number. Its two emissions overlap less")


def test_baum_welch_overfits_the_rolls():
    dice = casino.run_dice_experiment()
    log_likelihoods = [model.log_likelihood for model in dice.iterations]
    assert (np.diff(log_likelihoods) >= 0).all()
    assert log_likelihoods[30] > dice.true_model.log_likelihood
    early, last = (compute_accuracy(dice, dice.iterations[step]) for step in (3, 30))
    assert_stated(
        "casino",
        3,
        f"these {len(dice.observations)} rolls",
        f"{early:.0%} of the states are right at step 3, and {last:.0%} at step 30",
    )


def test_the_neutral_cell_of_probe_3_follows_from_the_tables():
    model, potentials = paths.EXAMPLE_MODEL, paths.build_example_potentials()
    cells = chain.compute_trellis(potentials).viterbi
    transitions = np.log(model.transition[:, NEUTRAL])
    emission = norm.logpdf(paths.EXAMPLE_LOG2[2], model.means[NEUTRAL], model.sds[NEUTRAL])
    assert (cells[1] + transitions).argmax() == LOSS
    assert cells[2, NEUTRAL] == pytest.approx(cells[1, LOSS] + transitions[LOSS] + emission)
    assert_stated(
        "trellis",
        1,
        f"{len(cells)} probes with 3 states make {len(paths.enumerate_paths(potentials)[0]):,}",
        f"in {cells.size} cells",
        f"from loss. That cell is {cells[1, LOSS]:.2f}, the transition is {transitions[LOSS]:.2f}",
        f"the emission is {emission:.2f}",
        f"add up to {cells[2, NEUTRAL]:.2f}",
    )


def test_no_forward_cell_is_below_its_viterbi_cell():
    trellis = chain.compute_trellis(paths.build_example_potentials())
    assert (trellis.forward >= trellis.viterbi - 1e-12).all()
    np.testing.assert_allclose(trellis.forward[0], trellis.viterbi[0])
    assert not trellis.backward[-1].any()
    assert_stated("trellis", 2, "Can a forward cell be the lower one? No.")


def test_four_paths_with_a_gain_outweigh_the_best_path():
    potentials = paths.build_example_potentials()
    all_paths, log_scores = paths.enumerate_paths(potentials)
    assert GAIN not in all_paths[0]
    assert (all_paths[1:5, 4:6] == GAIN).all()
    assert (np.where(all_paths[1:5] == GAIN, NEUTRAL, all_paths[1:5]) == all_paths[0]).all()
    assert np.logaddexp.reduce(log_scores[1:5]) > log_scores[0]
    assert (chain.compute_posterior(potentials).marginals[4:6, GAIN] > 0.5).all()
    assert_stated("trellis", 3, "probes 5 and 6 are probably gained", "The next four paths")


def test_the_window_median_uses_five_values():
    log2 = rewriting.EXAMPLE_PROFILE.log2
    terms = rewriting.compute_score_terms(compare_models().stages[-1], 63)
    median, step = np.median(log2[61:66]), np.median(log2[63:68]) - np.median(log2[58:63])
    value = log2[63]
    expected = [1, value, value**2, median, median**2, step, value, value**2]
    np.testing.assert_allclose(terms.values, expected)
    assert_stated("hmm-to-crf", 1, "the five probes around i")
    assert_stated("hmm-to-crf", 4, "five probes from i on, minus that of the five before")


def test_the_outlier_scores_as_a_loss_until_features_are_added():
    comparison, profile = compare_models(), rewriting.EXAMPLE_PROFILE
    copied = rewriting.compute_score_terms(comparison.copied, 63)
    trained = rewriting.compute_score_terms(comparison.stages[1], 63)
    assert get_true_states(profile)[63] == NEUTRAL
    assert (copied.scores.argmax(), trained.scores.argmax()) == (LOSS, NEUTRAL)
    assert abs(np.median(profile.log2[61:66])) < 0.15
    assert np.ptp(trained.weights[:, 1]) < np.ptp(copied.weights[:, 1])
    assert_stated("hmm-to-crf", 2, "Probe 64", "Loss, and then neutral", f"{profile.log2[63]:.1f}")


def test_the_copy_is_exact_and_needs_the_constant():
    comparison = compare_models()
    np.testing.assert_allclose(
        comparison.copied.example_posterior, comparison.hmm.example_posterior, atol=1e-10
    )
    is_neutral = get_true_states(rewriting.EXAMPLE_PROFILE) == NEUTRAL
    assert np.mean(comparison.without_constant.example_path[is_neutral] != NEUTRAL) > 0.5
    assert_stated("hmm-to-crf", 3, "The copy is exact", "most neutral probes are called")


def test_each_stage_removes_the_stated_mistake():
    comparison, profile = compare_models(), rewriting.EXAMPLE_PROFILE
    true_states = get_true_states(profile)
    predictions = [comparison.copied, *comparison.stages]
    mistakes = [set(np.flatnonzero(crf.example_path != true_states) + 1) for crf in predictions]
    removed = [sorted(before - after) for before, after in pairwise(mistakes)]
    assert removed == [[64, 65, 66, 67], [124, 125], [146, 147, 148, 149, 150], [123, 145]]
    assert not mistakes[-1]
    assert (comparison.copied.example_path[63:67] == LOSS).all()
    assert (profile.log2[[63, 66]] < -1.5).all()
    assert profile.log2[124] < 0 < profile.log2[123]
    assert (np.flatnonzero(true_states == GAIN)[[0, -1]] + 1).tolist() == [123, 144]
    value_weights = [crf.weights[rewriting.WEIGHT_INDEX.unary[0]] for crf in predictions]
    assert np.ptp(value_weights[-1]) > 2 * np.ptp(value_weights[-2])
    assert np.ptp(value_weights[1]) < np.ptp(value_weights[0])
    assert_stated(
        "hmm-to-crf",
        4,
        f"on {len(comparison.test_profile.chromosomes)} others",
        "Train removes the false loss between two outliers, at 64–67",
        "The median restores the gain at 124–125",
        "The step size ends that gain sooner, clearing 146–150",
        "fixes its two ends",
    )


def get_fits(u):
    return [fit for fit in fit_grid() if fit.training.model.u == u]


def compute_features(u, probe_number):
    return overfitting.compute_probe_features(get_fits(u)[3].training.model, probe_number - 1)


def test_a_wide_window_hides_the_outlier_and_then_the_short_loss():
    medians = {u: compute_features(u, 30).medians for u in (0, 1, 5)}
    assert get_true_states(overfitting.TRAINING_PROFILE)[1:7].tolist() == [1, 0, 0, 0, 0, 1]
    assert medians[1][2:6].min() < -0.8
    assert np.abs(medians[5][2:6]).max() < 0.2
    assert_stated(
        "knobs",
        1,
        f"outlier's {medians[0][29]:.2f} becomes a median of {medians[1][29]:.2f}",
        "within 0.2 of zero",
    )


def test_the_transition_feature_is_largest_for_the_true_transition():
    features = compute_features(1, 44).transition_features
    assert np.unravel_index(features.argmax(), features.shape) == (NEUTRAL, LOSS)
    assert get_true_states(overfitting.TRAINING_PROFILE)[42:44].tolist() == [NEUTRAL, LOSS]
    assert_stated("knobs", 2, "probe 44", "from neutral to loss")


def test_the_error_on_new_probes_is_lowest_at_the_star():
    fits = get_fits(1)
    training = [fit.training.score.mae for fit in fits]
    validation = [fit.validation.score.mae for fit in fits]
    best = select_best_result([fit.validation for fit in fit_grid()])
    assert best.model.u == 1
    assert (np.diff(training) <= 0).all()
    assert (np.diff([np.linalg.norm(fit.training.model.weights) for fit in fits]) > 0).all()
    assert_stated(
        "knobs",
        3,
        f"from {fits[0].training.model.sigma2:.3g} to {fits[-1].training.model.sigma2:g}",
        f"training error falls from {training[0]:.3f} to {training[-1]:g}.",
        f"from {validation[0]:.3f} to {best.score.mae:.3f} at the star",
        f"σ² = {best.model.sigma2:.3g}",
        f"rises to {validation[-1]:.3f}",
    )


def run_trial(method, **conditions):
    return stress.outcome(stress.trial(method, Scenario(**conditions)))


def test_every_method_finds_a_long_deep_loss_and_none_a_shallow_probe():
    for method in COMPARED_METHODS:
        assert run_trial(method, loss_length=25, loss_amplitude=1.0).detected_count == 6
        assert run_trial(method, loss_length=1, loss_amplitude=0.2).detected_count == 0
    assert len(COMPARED_METHODS) == 5
    assert_stated("break", 1, f"on {stress.LOSS_COUNT} chromosomes", f"of {stress.NOISE_SD}")


@pytest.mark.parametrize(
    ("perturbation", "method", "severity", "statement"),
    [
        ("outliers", "hmm", 1, "Under outliers, the Gaussian HMM, at severity 1"),
        ("normal cells", "paper-crf", 2, "Under normal cells, the Paper's CRF, at severity 2"),
    ],
)
def test_the_stated_method_fails_first(perturbation, method, severity, statement):
    failures = [
        (name, level)
        for level in range(severity + 1)
        for name in COMPARED_METHODS
        if run_trial(name, perturbation=perturbation, severity=level).is_failure
    ]
    assert failures == [(method, severity)]
    assert_stated("break", 2, "10 probes at -0.7", statement)


@pytest.mark.parametrize("method", COMPARED_METHODS)
def test_waves_cause_false_calls(method):
    outcomes = (run_trial(method, perturbation="waves", severity=s) for s in stress.SEVERITIES)
    assert any(outcome.false_positive_count for outcome in outcomes)
    assert_stated("break", 2, "Waves give every method false calls at some severity")


def test_every_method_fails_somewhere_and_failure_is_not_monotonic():
    for method in COMPARED_METHODS:
        assert run_trial(method, perturbation="normal cells", severity=5).is_failure
    assert run_trial("hmm", severity=4).is_failure
    assert not run_trial("hmm", severity=5).is_failure
    assert_stated("break", 2, "may fail one and pass the next")


def test_the_hmm_finds_one_probe_and_so_calls_outliers():
    conditions = stress.ONE_CLONE._asdict()
    assert run_trial("hmm", **conditions) == (6, 0)
    assert run_trial("paper-crf", **conditions) == (0, 0)
    assert run_trial("hmm", **conditions | {"severity": 1}).false_positive_count > 6
    assert_stated("break", 3, "HMM finds all 6, and the Paper's CRF none", "severity 1")


def test_the_hmm_removes_speckle_and_multipliers_remove_stripes():
    calls_by_stage = coverage.call_all_stages(load_dataset("simulated-depth"))
    # (stages, people, bins)
    is_wrong = np.array(
        [[calls.path != calls.profile.copy_number for calls in stage] for stage in calls_by_stage]
    )
    per_bin_count, hmm_count, full_count = is_wrong.sum((1, 2))
    assert hmm_count < per_bin_count / 2
    assert full_count < hmm_count / 5
    _, hmm_stripe, full_stripe = is_wrong.mean(1).max(1)
    assert hmm_stripe > 0.15 > 0.05 > full_stripe
    is_variant = np.array([calls.profile.copy_number != 2 for calls in calls_by_stage[0]])
    assert is_variant.mean(0).max() < 0.5
    assert is_wrong[1:, is_variant].mean(1).max() < 0.3
    assert_stated("depth", 1, "fall by more than half")
    assert_stated("depth", 2, "under a fifth")


def test_only_allele_fractions_distinguish_the_two_tumours():
    first, second = (alleles.simulate_tumour(has_loh, 1.0) for has_loh in (False, True))
    np.testing.assert_array_equal(first.log2, second.log2)
    differing_numbers = np.flatnonzero(first.alleles.baf != second.alleles.baf) + 1
    assert 161 <= differing_numbers.min() < differing_numbers.max() <= 260
    loh_fractions = [
        np.mean(
            alleles.classify_probes(alleles.call_tumour(has_loh, 1.0, uses_alleles))[160:260]
            == alleles.LOH_STATE
        )
        for has_loh, uses_alleles in ((True, False), (False, True), (True, True))
    ]
    assert loh_fractions == pytest.approx([0, 0, 1], abs=0.05)
    assert_stated("alleles", 1, "At probes 161–260. Tumour 2 has LOH")


@pytest.mark.parametrize(
    ("page_number", "purity", "bands"), [(1, 1.0, (0, 1)), (2, 0.4, (0.3, 0.7))]
)
def test_normal_cells_move_the_bands_of_loh(page_number, purity, bands):
    calls = alleles.call_tumour(True, purity, True)
    indices, fractions = alleles.select_heterozygous_snps(calls.profile)
    fractions = fractions[(indices >= 160) & (indices < 260)]
    actual = fractions[fractions < 0.5].mean(), fractions[fractions > 0.5].mean()
    assert actual == pytest.approx(bands, abs=0.025)
    assert np.mean(alleles.classify_probes(calls)[160:260] == alleles.LOH_STATE) > 0.9
    assert_stated("alleles", page_number, f"{purity:.0%}", f"{bands[0]} and {bands[1]}")
