"""The genome and chromosome figures."""

import numpy as np
import pytest
from crfcnv_dashboard.figures.chromosome import ChromosomeFigure
from crfcnv_dashboard.figures.downsampling import MAX_POINT_COUNT
from crfcnv_dashboard.figures.genome import GenomeFigure
from crfcnv_dashboard.figures.track_data import TrackData

from crfcnv_core.calls import Calls
from crfcnv_core.profile import Profile


@pytest.fixture(scope="module")
def dense_profile():
    """300,000 probes, 500 bases apart, with one extreme outlier."""
    log2 = np.random.default_rng(0).normal(0, 0.2, 300_000)
    log2[123_456] = -20
    return Profile.from_arrays(log2, "chr7", np.arange(300_000) * 500)


def make_track_data(profile, gain_start=0, gain_stop=0):
    path = np.full(len(profile), 2)
    path[gain_start:gain_stop] = 3
    return TrackData(profile, {"crf": Calls.from_path(profile, "crf", path)})


def test_an_extreme_probe_is_marked_and_does_not_widen_the_axis(dense_profile):
    genome, chromosome = GenomeFigure(), ChromosomeFigure()
    genome.show(dense_profile)
    chromosome.show(TrackData(dense_profile, {}), "chr7")
    for view in (genome, chromosome):
        data = view.sources["probes"].data
        assert len(data["x"]) <= MAX_POINT_COUNT
        assert data["clip_side"][data["log2"].argmin()] == -1
        assert data["log2"].min() == -20
        assert view.figure.yaxis.bounds == pytest.approx((-0.9, 0.9), abs=0.11)


def test_zooming_loads_every_probe_and_persists_across_new_calls(dense_profile):
    view = ChromosomeFigure()
    view.show(TrackData(dense_profile, {"crf": None}), "chr7")
    view.figure.x_range.update(start=10, end=10.5)
    view.show(make_track_data(dense_profile, 20_100, 20_200), "chr7")
    data = view.sources["probes"].data
    assert view.region == (10_000_000, 10_500_000)
    assert np.count_nonzero((data["x"] >= 10) & (data["x"] < 10.5)) == 1000
    assert np.count_nonzero(data["colour_index"] == 3) == 100
    view.zoom_to()
    assert view.region[1] > dense_profile.end[-1]


def test_new_calls_update_only_the_colour_column():
    profile, view = Profile.from_arrays(np.zeros(50)), ChromosomeFigure()
    view.show(make_track_data(profile), "1")
    before = dict(view.sources["probes"].data)
    view.show(make_track_data(profile, 5, 9), "1")
    after = view.sources["probes"].data
    assert [name for name in after if after[name] is not before[name]] == ["colour_index"]
