import numpy as np
import pytest

from crfcnv_core.simulate.genomes import simulate_gc_track, simulate_genome_cohort


def test_clonal_arms_lie_at_their_expected_levels_with_poisson_noise():
    (profile,) = simulate_genome_cohort(1, 0, purity=0.5, reads_per_bin=400, artefact_scale=0)
    assert np.quantile(profile.log2[profile.copy_number == 1], 0.3) == pytest.approx(
        np.log2(0.75), abs=0.06
    )
    assert profile.log2[profile.copy_number == 2].std() == pytest.approx(
        1 / np.log(2) / np.sqrt(400), rel=0.1
    )


def test_normal_samples_share_their_artefacts():
    profiles = simulate_genome_cohort(20, 0, purity=0, reads_per_bin=10**6)
    singular_values = np.linalg.svd([profile.log2 for profile in profiles], compute_uv=False)
    assert singular_values[7] < singular_values[6] / 3
    assert all((profile.copy_number == 2).all() for profile in profiles)


def test_the_gc_track_has_equal_power_in_each_octave():
    power = abs(np.fft.rfft(simulate_gc_track(np.random.default_rng(0), 2**16))) ** 2
    octaves = np.add.reduceat(power, 2 ** np.arange(6, 15))[:-1]
    assert octaves.max() < 2 * octaves.min()
