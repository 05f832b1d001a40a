import numpy as np

from crfcnv_core.cbs.thresholds import classify_levels, fit_thresholds
from crfcnv_core.states import CNVKIT_THRESHOLDS


def test_fitted_thresholds_separate_the_labels_and_keep_adequate_defaults():
    levels, labels = np.array([-0.15, 0.01, 0.1, 0.3]), [1, 2, 3, 4]
    thresholds = fit_thresholds(levels, np.eye(6, dtype=int)[labels])
    assert classify_levels(levels, thresholds).tolist() == labels
    assert (thresholds[0], thresholds[4]) == (CNVKIT_THRESHOLDS[0], CNVKIT_THRESHOLDS[4])
