from dataclasses import replace

import numpy as np
import pytest
from crfcnv_dashboard.figures.track_data import TrackData

from crfcnv_core.calls import Calls
from crfcnv_core.profile import BreakpointLabel, Profile


def test_tracks_show_the_posterior_truth_methods_and_labels():
    profile = Profile.from_arrays(np.zeros(4), ["1", "2", "2", "2"], copy_number=[-1, 2, 5, 3])
    posterior = np.array([[0, 1, 0], [0.2, 0.8, 0], [0, 0.3, 0.7], [0, 0, 1]])
    path = np.array([2, 2, 3, 3])
    calls = Calls.from_path(profile, "crf", path, states=(1, 2, 3), posterior=posterior)
    track_data = TrackData(
        profile, {"crf": calls, "cbs": None}, state_count=3, labels=[("chr2", 1, 2, 0)]
    )
    titles = track_data.title_table["text"]
    assert list(titles[1:]) == ["Truth", "Adaptive CRF", "CBS …", "Your labels"]
    truth = track_data.tracks[1].blocks
    assert (list(truth["chromosome_index"]), list(truth["text"])) == ([1, 1], ["", "3"])
    probes = track_data.build_probe_table(np.arange(4))
    assert list(probes["gain"]) == pytest.approx([0, 0, 0.7, 1])
    assert list(probes["loss"]) == pytest.approx([0, 0.2, 0, 0])


def test_a_violated_breakpoint_label_is_marked():
    labels = tuple(BreakpointLabel(None, "2", 0, 4, *limits) for limits in [(0, 0), (1, None)])
    profile = replace(Profile.from_arrays(np.zeros(4), "2"), breakpoint_labels=labels)
    calls = Calls.from_path(profile, "crf", np.array([2, 2, 3, 3]))
    track = TrackData(profile, {"crf": calls}).tracks[0]
    assert (track.title, list(track.blocks["text"])) == ("Breakpoints", ["0 ✗", "≥ 1"])
