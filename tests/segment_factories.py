"""Calls with chosen segments at real coordinates, for the tests of writers and annotation."""

from dataclasses import replace

import numpy as np

from crfcnv_core.calls import Calls
from crfcnv_core.profile import Profile


def make_segments(*segments, name="A", build=None, gene=None, **fields):
    """Each sorted segment is (chromosome, start, end, copy number), 0-based, with one probe."""
    chromosome, start, end, copy_number = map(np.array, zip(*segments, strict=True))
    log2 = np.log2(np.maximum(copy_number, 0.125) / 2)
    profile = Profile.from_arrays(log2, chromosome, start, end, name=name, build=build, gene=gene)
    calls = Calls(profile, "crf", np.arange(len(segments) + 1), copy_number.astype("i1"), log2)
    return replace(calls, **{key: np.array(values) for key, values in fields.items()})
