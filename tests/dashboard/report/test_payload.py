import numpy as np
from crfcnv_dashboard.figures.track_data import TrackData
from crfcnv_dashboard.report.payload import MAX_FLANK_PROBES, select_embedded_probes


def test_every_probe_near_a_breakpoint_is_embedded(dense_calls):
    indices = select_embedded_probes(TrackData(dense_calls.profile, {"crf": dense_calls}), 100_000)
    assert len(indices) <= 100_000
    for bound in dense_calls.bounds[1:-1]:
        flanks = np.arange(bound - MAX_FLANK_PROBES + 1, bound + MAX_FLANK_PROBES - 1)
        assert np.isin(flanks, indices).all()
