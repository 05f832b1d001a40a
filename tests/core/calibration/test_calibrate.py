from dataclasses import replace

import numpy as np
import pytest
from factories import AUTOSOMES, make_profile

from crfcnv_core.adaptive.model import AdaptiveCRF
from crfcnv_core.simulate.tumours import simulate_tumours
from crfcnv_core.states import compute_expected_log2

CRF = AdaptiveCRF()


@pytest.mark.parametrize("purity", [0.35, 0.5, 0.8])
@pytest.mark.parametrize("shift", [0, -0.4])
def test_centre_noise_purity_and_state_means_are_recovered(purity, shift):
    (profile,) = simulate_tumours(1, seed=3, probes=300, purity=purity, noise=0.15)
    quality = CRF.call(replace(profile, log2=profile.log2 + shift)).quality
    assert quality.noise == pytest.approx(0.15, rel=0.05)
    assert quality.purity == pytest.approx(purity, abs=0.06)
    assert quality.state_means[1:5] == pytest.approx(
        compute_expected_log2(np.arange(1, 5), purity) + shift, abs=0.03
    )


def test_asymmetric_compression_is_recovered():
    (profile,) = simulate_tumours(1, seed=3, probes=300, purity=1, noise=0)
    true_means = np.array([-2.5, -0.62, 0, 0.3, 0.5, 0.66])
    log2 = true_means[profile.copy_number] + np.random.default_rng(0).normal(0, 0.15, len(profile))
    quality = CRF.call(replace(profile, log2=log2)).quality
    assert quality.state_means[1:5] == pytest.approx(true_means[1:5], abs=0.03)


def test_given_centre_and_purity_are_used_as_given():
    quality = AdaptiveCRF(centre=0.05, purity=0.6).call(make_profile()).quality
    assert (quality.centre, quality.purity) == pytest.approx((0.05, 0.6))


def test_sex_chromosomes_do_not_affect_the_calibration():
    events = ("2", 0, 100, 0.5), ("X", 0, 300, 0.9), ("X", 50, 90, -2), ("Y", 0, 300, -4)
    profile = make_profile(*events, names=(*AUTOSOMES, "X", "Y", "contig"))
    full, autosomes_only = CRF.call(profile), CRF.call(profile.select_probes(profile.autosome_mask))
    assert full.quality._replace(sex="unknown") == autosomes_only.quality
    assert (full.path[profile.autosome_mask] == autosomes_only.path).all()


@pytest.mark.parametrize("centre", [None, 0.0])
def test_state_means_keep_their_signs_at_the_lowest_purity(centre):
    for profile in simulate_tumours(12, seed=4, purity=0.1, noise=0.03, waves=0.05):
        quality = AdaptiveCRF(purity=0.05, centre=centre).call(profile).quality
        signs = np.sign(np.array(quality.state_means) - quality.centre)
        assert signs.tolist() == [-1, -1, 0, 1, 1, 1] and quality.purity == 0.05


def test_a_few_weak_clones_do_not_make_a_trisomy_four_copies():
    names = tuple(map(str, range(1, 23)))
    for seed in range(10):
        events = ("3", 0, 4, 0.3), ("3", 4, 100, 0.52)
        profile = make_profile(*events, names=names, probes=100, noise=0.05, seed=seed)
        assert set(AdaptiveCRF().call(profile).path) == {2, 3}
