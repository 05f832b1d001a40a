from dataclasses import replace

import numpy as np

from crfcnv_core.project.dataset import Dataset
from crfcnv_core.simulate.tumours import simulate_tumours


def test_sparse_labels_do_not_reduce_state_count():
    (profile,) = simulate_tumours(1)
    dense_labels = profile.copy_number.clip(1, 3)
    sparse_labels = np.where(np.arange(len(profile)) < 50, dense_labels, np.int8(-1))
    state_counts = [
        Dataset("", (replace(profile, copy_number=labels),)).default_state_count
        for labels in (dense_labels, sparse_labels)
    ]
    assert state_counts == [3, 6]
