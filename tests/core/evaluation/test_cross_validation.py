from dataclasses import replace

import numpy as np
import pytest

from crfcnv_core.adaptive.model import AdaptiveCRF
from crfcnv_core.crf.paper import PaperCRF
from crfcnv_core.diagnostics import InputError
from crfcnv_core.evaluation.cross_validation import (
    SIGMA2_GRID,
    call_held_out,
    create_folds,
    fit_regularisation_path,
)
from crfcnv_core.evaluation.metrics import score_calls
from crfcnv_core.simulate.tumours import simulate_tumours

COHORT = simulate_tumours(6, seed=1, chromosomes=9)


def list_labelled_chromosomes(profiles):
    return [
        (profile.name, chromosome)
        for profile in profiles
        for chromosome in profile.select_probes(profile.label_mask).chromosomes
    ]


@pytest.mark.parametrize("sample_count", [1, 2, 6])
@pytest.mark.parametrize(("scheme", "fold_count"), [("rotation", 3), ("split", 1), ("k-fold", 5)])
def test_folds_partition_the_labels_and_test_each_once(sample_count, scheme, fold_count):
    profiles = COHORT[:sample_count]
    expected = sorted(list_labelled_chromosomes(profiles))
    folds = create_folds(profiles, scheme)
    assert len(folds) == fold_count
    for fold in folds:
        train, validate, test = map(
            list_labelled_chromosomes, (fold.train, fold.validate, fold.test)
        )
        assert train and validate and test
        assert sorted(train + validate + test) == expected
    if fold_count > 1:
        tested = [profile for fold in folds for profile in fold.test]
        assert sorted(list_labelled_chromosomes(tested)) == expected


def test_the_rotation_follows_the_paper():
    first, second, _ = create_folds(COHORT)
    assert (first.train, first.validate, first.test) == (COHORT[:2], COHORT[2:4], COHORT[4:])
    assert second.train == COHORT[2:4]


@pytest.mark.parametrize(("scheme", "group_count"), [("rotation", 3), ("k-fold", 5)])
def test_every_group_gets_a_variant_when_the_carriers_are_consecutive(scheme, group_count):
    neutral = replace(COHORT[0], copy_number=np.full(len(COHORT[0]), 2, np.int8))
    profiles = [replace(neutral, name=f"normal {index}") for index in range(22)]
    folds = create_folds([*profiles, *COHORT[:group_count]], scheme)
    assert [sum(profile in COHORT for profile in fold.test) for fold in folds] == [1] * group_count
    assert np.ptp([len(fold.test) for fold in folds]) == 1


def test_chromosomes_with_variants_go_to_different_groups():
    profile = COHORT[0]
    labels = profile.expand_to_probes(np.array([3, 2, 2] * 3, np.int8))
    for fold in create_folds([replace(profile, copy_number=labels)]):
        assert set(fold.train[0].copy_number.tolist()) == {-1, 2, 3}


def test_grid_results_are_scored_on_the_validation_set_only():
    (fold,) = create_folds(COHORT, "split")
    sigma2_values = SIGMA2_GRID[20:23]
    results = list(fit_regularisation_path(PaperCRF(), fold, 1, sigma2_values))
    expected = [score_calls(map(result.model.call, fold.validate)) for result in results]
    assert [result.score for result in results] == expected
    without_test = replace(fold, test=[])
    assert list(fit_regularisation_path(PaperCRF(), without_test, 1, sigma2_values)) == results


def test_each_chromosome_of_a_single_sample_is_called_by_the_fold_that_tests_it():
    profile = COHORT[0]
    folds = create_folds([profile])
    models = [PaperCRF().fit(fold.train) for fold in folds]
    calls = call_held_out([model.call for model in models], folds, profile)
    for model, fold in zip(models, folds, strict=True):
        test_mask = fold.test[0].label_mask
        assert (calls.path[test_mask] == model.call(profile).path[test_mask]).all()
    assert np.allclose(calls.posterior.sum(axis=1), 1)


def test_a_single_split_has_no_held_out_calls_for_its_training_samples():
    folds = create_folds(COHORT, "split")
    call_functions = [PaperCRF().fit(folds[0].train).call]
    assert call_held_out(call_functions, folds, COHORT[0]) is None
    assert call_held_out(call_functions, folds, COHORT[5]).profile is COHORT[5]


def test_too_few_labels_are_rejected():
    with pytest.raises(InputError, match="3 samples or 3 chromosomes"):
        create_folds(simulate_tumours(2, chromosomes=2))
    with pytest.raises(InputError, match="no labels"):
        create_folds([replace(COHORT[0], copy_number=None)])


def test_an_invalid_scheme_or_k_is_reported_with_its_value():
    with pytest.raises(InputError, match=r"scheme must be one of rotation.*not 'bootstrap'"):
        create_folds(COHORT, "bootstrap")
    with pytest.raises(InputError, match="k of at least 3, not 2"):
        create_folds(COHORT, "k-fold", 2)


def test_grid_rows_share_cached_calibrations_but_never_a_stale_one():
    profiles = simulate_tumours(3, chromosomes=8)
    fold = create_folds(profiles)[0]
    for caller in (AdaptiveCRF(), AdaptiveCRF(purity=0.9), AdaptiveCRF(u=2)):
        (result,) = fit_regularisation_path(caller, fold, caller.u, [caller.sigma2])
        assert result.model == caller.fit(profiles[:1])
    (cached,), _ = fold.cached_profiles
    assert cached.cache
    assert profiles[0].cache is None
    assert cached.select_probes(cached.log2 > 0).cache is None
