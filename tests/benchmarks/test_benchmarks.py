import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from benchmarks import features, peers
from benchmarks.measure import Cost, measure_command, measure_function
from benchmarks.tables import format_table
from benchmarks.workload import Workload
from crfcnv_core.profile import Profile

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the benchmarks need Linux")


def test_command_prints_table():
    arguments = [sys.executable, "-m", "benchmarks", "loops", "--quick", "--seed", "7"]
    root = Path(peers.__file__).parents[1]
    output = subprocess.run(arguments, cwd=root, capture_output=True, text=True, check=True).stdout
    assert "seed 7" in output
    assert "| Viterbi, 6 states |" in output


def test_every_feature_runs(tmp_path, monkeypatch):
    monkeypatch.setattr("benchmarks.measure.MAX_REPEATS", 1)
    costs = features.measure_features(Workload(3, 2000, seed=0), tmp_path)
    assert costs.keys() == features.FEATURES.keys()


def test_memory_excludes_earlier_peaks():
    np.ones(50_000_000)  # an earlier peak must not count
    cost = measure_function(lambda: np.ones(12_500_000), time_budget=0)
    assert cost.megabytes == pytest.approx(100, abs=10)


def test_failed_command_raises():
    with pytest.raises(RuntimeError, match="broken"):
        measure_command(sys.executable, "-c", "raise SystemExit('broken')")


def test_cnvkits_segments_map_back_to_probes():
    values = np.random.default_rng(0).normal(0, 0.05, 400) + np.repeat([0, 1, 0, 0], 100)
    [segments] = peers.run_cnvkit([Profile.from_arrays(values, np.arange(400) // 300)], "haar")
    assert {0, 300, 400} <= set(segments.bounds.tolist())
    assert np.abs(np.repeat(segments.means, np.diff(segments.bounds)) - values).mean() < 0.06


def test_tables_are_markdown():
    rows = [["a", Cost(0.01234, 1500.2)], ["b", None], ["c", 1234.5]]
    assert format_table("T", ["x", "y"], rows).splitlines()[2:] == [
        "| x | y |",
        "| --- | ---: |",
        "| a | 12.3 ms, 1,500 MB |",
        "| b |  |",
        "| c | 1,234 |",
    ]
