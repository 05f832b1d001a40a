import hashlib
import lzma
import socket
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pandas as pd
import pytest
from tables import get_contents

from crfcnv_core.datasets import DATASETS, load_dataset
from crfcnv_core.diagnostics import InputError
from crfcnv_core.io.downloads import DOWNLOADS, fetch_file
from crfcnv_core.preprocessing.pipeline import ReadOptions, read_profiles

FILE_NAME = "paths.out.txt"


@pytest.fixture(autouse=True)
def redirect_downloads(monkeypatch, tmp_path):
    """Send downloads to a reserved loopback port with no listener, or to the port given."""

    def set_port(port):
        base_url = f"http://127.0.0.1:{port}"
        for name, download in DOWNLOADS.items():
            monkeypatch.setitem(DOWNLOADS, name, download._replace(base_url=base_url))

    monkeypatch.setattr("pooch.os_cache", lambda _: tmp_path / "cache")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with socket.socket() as reserved_socket:
        reserved_socket.bind(("127.0.0.1", 0))
        set_port(reserved_socket.getsockname()[1])
        yield set_port


@pytest.fixture
def serve_directory(redirect_downloads):
    servers = []

    def start_server(directory):
        handler = partial(SimpleHTTPRequestHandler, directory=directory)
        server = ThreadingHTTPServer(("127.0.0.1", 0), handler)
        servers.append(server)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        redirect_downloads(server.server_port)
        return server

    yield start_server
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.mark.parametrize("name", [name for name, entry in DATASETS.items() if entry.shipped])
def test_shipped_dataset_loads_offline_with_labels(name, monkeypatch):
    monkeypatch.delenv("CRFCNV_DATA", raising=False)
    profiles = load_dataset(name)
    assert len(profiles) > 1
    assert all(profile.label_mask.any() for profile in profiles)
    assert get_contents(profiles) == get_contents(load_dataset(name))


def test_default_dataset_has_six_states():
    labels = np.concatenate([profile.copy_number for profile in load_dataset("simulated")])
    assert set(labels) == set(range(6))


def test_coriell_equals_the_benchmark_table_and_the_shipped_pair(benchmark_data_directory):
    cell_lines = load_dataset("coriell")
    benchmark_profiles = read_profiles(benchmark_data_directory / "coriell.tsv.gz")
    for actual, expected in zip(cell_lines, benchmark_profiles, strict=True):
        assert actual.name == expected.name
        np.testing.assert_array_equal(actual.start, expected.start)
        np.testing.assert_allclose(np.sort(actual.log2), np.sort(expected.log2))
        np.testing.assert_array_equal(np.sort(actual.copy_number), np.sort(expected.copy_number))
    expected_pair = cell_lines[2], cell_lines[6]
    for actual, expected in zip(load_dataset("coriell-pair"), expected_pair, strict=True):
        assert actual.name == expected.name
        np.testing.assert_allclose(actual.log2, expected.log2, atol=1e-5)
        np.testing.assert_array_equal(actual.copy_number, expected.copy_number)


def test_glycophorin_has_depths_and_reference_calls(benchmark_data_directory):
    profiles = {profile.name: profile for profile in load_dataset("glycophorin")}
    for expected in read_profiles(benchmark_data_directory / "glycophorin.tsv.gz"):
        actual = profiles[expected.name]
        for column in ("start", "depth", "log2"):
            np.testing.assert_allclose(getattr(actual, column), getattr(expected, column))
    assert sum(int((profile.copy_number == 0).sum()) for profile in profiles.values()) == 236
    assert "a reference, not ground truth" in profiles["HG01678"].notes[1]


def test_download_is_cached(benchmark_data_directory, serve_directory, monkeypatch, tmp_path):
    monkeypatch.delenv("CRFCNV_DATA")
    server = serve_directory(benchmark_data_directory / "source")
    path = fetch_file(FILE_NAME)
    assert path.read_bytes() == (benchmark_data_directory / "source" / FILE_NAME).read_bytes()
    server.shutdown()
    server.server_close()
    assert fetch_file(FILE_NAME) == path == tmp_path / "cache" / FILE_NAME


def test_wrong_checksum_is_rejected_online_and_locally(serve_directory, monkeypatch, tmp_path):
    (tmp_path / FILE_NAME).write_text("<html>Sign in</html>")
    serve_directory(tmp_path)
    monkeypatch.delenv("CRFCNV_DATA", raising=False)
    with pytest.raises(InputError, match="corrupt when downloaded"):
        fetch_file(FILE_NAME)
    assert not list((tmp_path / "cache").iterdir())
    monkeypatch.setenv("CRFCNV_DATA", str(tmp_path))
    with pytest.raises(InputError, match="checksum is wrong"):
        fetch_file(FILE_NAME)


def test_offline_error_names_the_cache_directory(monkeypatch, tmp_path):
    monkeypatch.delenv("CRFCNV_DATA", raising=False)
    with pytest.raises(InputError, match=f"snijders.RData could not .* put it in {tmp_path}/cache"):
        load_dataset("coriell")


def test_unknown_name_error_lists_valid_names():
    with pytest.raises(InputError, match="choose from simulated"):
        load_dataset("corriel")


def test_parsed_coriell_is_cached_and_a_corrupt_cache_is_replaced(
    benchmark_data_directory, tmp_path
):
    expected = get_contents(load_dataset("coriell"))
    cache_path = tmp_path / "cache/snijders.npz"
    cache_content = cache_path.read_bytes()
    assert get_contents(load_dataset("coriell")) == expected
    cache_path.write_bytes(cache_content[:1000])
    assert get_contents(load_dataset("coriell")) == expected
    assert cache_path.stat().st_size == len(cache_content)


def test_gc_tracks_are_downloaded_once_and_an_outage_names_the_file(
    benchmark_data_directory, serve_directory, monkeypatch, tmp_path
):
    monkeypatch.delenv("CRFCNV_DATA")
    start = 10**7 + 50_000 * np.arange(400)
    table = pd.DataFrame({"chromosome": "2", "start": start, "end": start + 50_000, "depth": 30})
    options = ReadOptions(gc="hg38")
    with pytest.raises(InputError, match=r"gc_hg38_10kb\.wig could not be downloaded"):
        read_profiles(table, options)
    server = serve_directory(benchmark_data_directory / "source")
    (downloaded,) = read_profiles(table, options)
    assert "Corrected for mappability and GC content." in downloaded.notes
    cached_names = {path.name for path in (tmp_path / "cache").iterdir()}
    assert cached_names == {"gc_hg38_10kb.wig", "map_hg38_10kb.wig"}
    server.shutdown()
    assert get_contents(read_profiles(table, options)) == get_contents([downloaded])


def test_neuroblastoma_has_breakpoint_labels_and_credits_their_authors(monkeypatch, tmp_path):
    tables = {
        "profiles.csv.xz": "sequenceID,position,signal\n"
        "4_chr2,10,0.5\n4_chr11,20,-0.25\n4_chr2,5,0\n213_chr2,7,1\n",
        "labels.csv.xz": "sequenceID,labelStart,labelEnd,annotation,max.changes,min.changes\n"
        "4_chr2,0,9.33e+07,breakpoint,Inf,1\n213_chr2,0,100,normal,0,0\n",
    }
    for name, text in tables.items():
        (tmp_path / name).write_bytes(content := lzma.compress(text.encode()))
        download = DOWNLOADS[name]._replace(sha256=hashlib.sha256(content).hexdigest())
        monkeypatch.setitem(DOWNLOADS, name, download)
    monkeypatch.setenv("CRFCNV_DATA", str(tmp_path))
    first, second = load_dataset("neuroblastoma")
    assert (first.name, first.chromosomes, first.start.tolist()) == (
        "NB004",
        ("2", "11"),
        [4, 9, 19],
    )
    assert first.log2.tolist() == [0, 0.5, -0.25] and "Schleiermacher" in first.notes[0]
    assert first.breakpoint_labels[0][1:6] == ("2", 0, 93_300_000, 1, None)
    assert second.breakpoint_labels[0][:6] == ("NB213", "2", 0, 100, 0, 0)
