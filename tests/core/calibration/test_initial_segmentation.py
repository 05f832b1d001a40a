import numpy as np
from factories import make_profile

from crfcnv_core.calibration.initial_segmentation import BottomUpSegmenter


def test_steps_are_found_despite_outliers():
    profile = make_profile(("2", 100, 180, 0.6), ("2", 130, 131, -20), ("4", 10, 11, 5))
    segments = BottomUpSegmenter(
        profile.log2, np.ones(len(profile)), profile.offsets
    ).find_segments()
    assert np.setdiff1d(segments.bounds, profile.offsets).tolist() == [400, 480]
