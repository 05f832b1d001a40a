from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tables import get_contents

from crfcnv_core.diagnostics import InputError
from crfcnv_core.io.profiles import write_profiles
from crfcnv_core.preprocessing.pipeline import read_profiles
from crfcnv_core.profile import Profile

PROBE = st.tuples(st.sampled_from("12X"), st.integers(0, 9), st.integers(1, 6), st.integers(0, 4))
NAME = st.from_regex(r"[A-Za-z0-9é]([\w .,;\"-]{0,6}\w)?", fullmatch=True)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    NAME, st.lists(PROBE, min_size=1, max_size=9), st.floats(-5, 5), st.sampled_from(["", ".gz"])
)
def test_profiles_round_trip(tmp_path_factory, name, probes, value, suffix):
    chromosome, start, width, copy_numbers = map(np.array, zip(*probes, strict=True))
    optional_columns = {"weight": width / 7, "depth": width * 1.5, "copy_number": copy_numbers - 1}
    profile = Profile.from_arrays(
        value / width, chromosome, start, start + width, name=name, **optional_columns
    )
    write_profiles([profile], path := tmp_path_factory.getbasetemp() / f"profiles.tsv{suffix}")
    assert get_contents(read_profiles(path)) == get_contents([profile])


def test_each_sample_keeps_its_own_attributes_and_columns(tmp_path):
    plain = Profile.from_arrays([0.1, 0.2], "1", name="plain")
    attributes = {
        "sex": "male",
        "reference_sex": "none",
        "build": "hg38",
        "is_bias_corrected": True,
        "has_known_variance": True,
    }
    weighted = Profile.from_arrays([0.1, 0.2], "X", name="corrected", weight=[1, 2], depth=[3, 4])
    profiles = [plain, replace(weighted, **attributes)]
    write_profiles(profiles, path := tmp_path / "profiles.tsv")
    restored = read_profiles(path)
    assert get_contents(restored) == get_contents(profiles)
    for original, copy in zip(profiles, restored, strict=True):
        assert all(getattr(copy, name) == getattr(original, name) for name in attributes)
    path.write_text(path.read_text().replace("male", "M"))
    with pytest.raises(InputError, match="line 4 of column 'crfcnv_sex' holds 'M'"):
        read_profiles(path)
