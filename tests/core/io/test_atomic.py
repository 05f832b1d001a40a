import signal
import subprocess
import sys

import pytest

from crfcnv_core.diagnostics import InputError
from crfcnv_core.io.atomic import open_atomic


def test_file_is_replaced_on_exit_and_keeps_its_permissions(tmp_path):
    (path := tmp_path / "out").write_text("old")
    path.chmod(0o600)
    with open_atomic(path) as file:
        file.write("new σ")
        file.flush()
        assert path.read_text() == "old"
    assert (path.read_text("utf-8"), path.stat().st_mode & 0o777) == ("new σ", 0o600)


def test_interruption_leaves_no_file(tmp_path):
    with pytest.raises(KeyboardInterrupt), open_atomic(tmp_path / "out") as file:
        file.write("partial")
        raise KeyboardInterrupt
    assert not list(tmp_path.iterdir())


def test_input_is_protected_under_any_path_or_link(tmp_path):
    (source := tmp_path / "in").write_text("input")
    (tmp_path / "symlink").symlink_to(source)
    (tmp_path / "hardlink").hardlink_to(source)
    for name in ("in", "symlink", "hardlink", f"../{tmp_path.name}/in"):
        with (
            pytest.raises(InputError, match="also an input"),
            open_atomic(tmp_path / name, [source]),
        ):
            pass
    assert source.read_text() == "input"


@pytest.mark.parametrize(
    ("name", "expected_message"), [("absent/out", "does not exist"), (".", "not a file")]
)
def test_unwritable_path_is_rejected(tmp_path, name, expected_message):
    with pytest.raises(InputError, match=expected_message), open_atomic(tmp_path / name):
        pass


def test_sigterm_leaves_only_the_existing_file(tmp_path):
    (tmp_path / "out").write_text("old")
    script = """
import signal
from crfcnv_core.io.atomic import open_atomic
with open_atomic("out") as file:
    file.write("partial")
    signal.raise_signal(signal.SIGTERM)
"""
    assert (
        subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == -signal.SIGTERM
    )
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
