"""A real Dask scheduler and two workers, as processes on loopback."""

import json
import subprocess
import sys
from pathlib import Path

import crfcnv
import pytest
from crfcnv.cli import main

from crfcnv_core.methods import call_samples, create_caller

distributed = pytest.importorskip("distributed", reason='pip install ".[dask]"')


@pytest.fixture
def cluster(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def start_process(role, *options):
        command = [sys.executable, "-m", f"distributed.cli.dask_{role}", *options]
        loopback = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        return subprocess.Popen([*command, *loopback, "--scheduler-file", "s.json"])

    processes = [start_process("scheduler", "--port", "0")]
    processes += [start_process("worker", "--nthreads", "1", "--no-nanny") for _ in range(2)]
    try:
        with distributed.Client(scheduler_file="s.json", set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
            yield client, processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_a_cluster_gives_the_local_results_and_survives_losing_a_worker(cluster):
    client, workers = cluster
    address = json.loads(Path("s.json").read_text())["address"]
    crfcnv.simulate(6, chromosomes=6).write("cohort.tsv")
    for line in (
        "call cohort.tsv -o {}.tsv",
        "train cohort.tsv -o {}.json --method paper-crf -u 1",
    ):
        assert main(line.format("local").split()) == 0
        assert main([*line.format("remote").split(), "--scheduler", address]) == 0
    for suffix in ("tsv", "json"):
        assert Path(f"remote.{suffix}").read_text() == Path(f"local.{suffix}").read_text()
    assert all(client.run(lambda dask_worker: dask_worker.state.executed_count).values())

    samples = crfcnv.simulate(150, chromosomes=3)
    stream = call_samples(create_caller(), samples, client.get_executor(pure=False))
    remote = [next(stream)]
    workers[0].kill()  # with tasks in flight, and more to come
    remote += stream
    for remote_calls, local_calls in zip(remote, crfcnv.call(samples), strict=True):
        assert remote_calls.table().equals(local_calls.table())
    assert len(client.nthreads()) == 1
