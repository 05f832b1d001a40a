"""The kernels' cache key and argument conversion."""

import subprocess
import sys

import numpy as np
import pytest

from crfcnv_core.inference import jit
from crfcnv_core.inference.window_medians import compute_window_medians


@pytest.mark.parametrize(
    ("decorator", "is_kernel"),
    [("@jit", True), ("@jit_inline", True), ("@intrinsic", True), ("@cache", False)],
)
def test_cache_key_covers_kernel_files_in_every_subpackage(tmp_path, decorator, is_kernel):
    keys = []
    for version in range(2):
        package_directory = tmp_path / str(version)
        path = package_directory / "subpackage" / "module.py"
        path.parent.mkdir(parents=True)
        path.write_text(f"{decorator}\ndef get_version():\n    return {version}\n")
        keys.append(jit.compute_cache_key(package_directory))
    assert (keys[0] != keys[1]) == is_kernel


def test_kernels_are_cached_under_the_key_of_the_whole_package():
    assert jit.PACKAGE_DIRECTORY.name == "crfcnv_core"
    key = jit.compute_cache_key(jit.PACKAGE_DIRECTORY)
    assert compute_window_medians.py_func.__qualname__.endswith(key)


def test_ensure_contiguous_copies_only_when_necessary():
    values = np.arange(6.0)
    assert jit.ensure_contiguous(values) is values
    read_only = values.copy()
    read_only.flags.writeable = False
    for source in (values[::2], read_only, values.astype(np.float32)):
        converted = jit.ensure_contiguous(source)
        assert converted.flags.c_contiguous and converted.flags.writeable
        assert converted.dtype == np.float64
        assert converted.tolist() == source.tolist()


@pytest.mark.parametrize("max_file_bytes", [1, 3000])  # the index fails; only the data file fails
def test_kernel_runs_when_its_cache_cannot_be_written(max_file_bytes, tmp_path):
    (tmp_path / "script.py").write_text(f"""
import resource
from crfcnv_core.inference.jit import jit
@jit
def add_one(value):
    return value + 1
resource.setrlimit(resource.RLIMIT_FSIZE, ({max_file_bytes}, {max_file_bytes}))
assert add_one(1) == 2
""")
    subprocess.run([sys.executable, "script.py"], cwd=tmp_path, check=True)
    assert not list(tmp_path.rglob("*.nbc"))
