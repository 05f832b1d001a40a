"""Published files that are downloaded on first use, verified and cached."""

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple
from zipfile import BadZipFile

import numpy as np
lazy import pooch

from crfcnv_core.diagnostics import InputError
from crfcnv_core.io.atomic import open_atomic


class Download(NamedTuple):
    """Where a file is published, and its expected content."""

    base_url: str
    sha256: str


GLAD_URL = "https://raw.githubusercontent.com/bioc/GLAD/1c16508e473b3a1a37874e3989ab3b6eef6a5e4f"
LEFFLER_URL = "https://raw.githubusercontent.com/malariagen/glycophorin_cnvs/292eba2da2c58b3200f1dc3cd95c7e36a0d29bc9"
FACETS_SUITE_URL = (
    "https://raw.githubusercontent.com/mskcc/facets-suite/7d54d0f67e3136bd60d94ad810a9c855df113096"
)
ICHORCNA_URL = "https://raw.githubusercontent.com/broadinstitute/ichorCNA/5bfc03ed854f0e93fe5b624c97c1290fa0053837/inst/extdata"
NEUROBLASTOMA_URL = "https://raw.githubusercontent.com/tdhock/neuroblastoma-data/ff51e847a4d7b2fe61c1ad7e5f17c4d039aa2c9d/data/systematic"
DOWNLOADS = {
    "snijders.RData": Download(
        f"{GLAD_URL}/data",
        "b361e8406f6c194a0817a02d1513861a8f2fc522101f6234001124d7070697f0",
    ),
    "inds200.cov.txt": Download(
        f"{LEFFLER_URL}/call_cnvs",
        "c2ca564b050961c61e17f9f716c71dd0a14d888a2d28308e8fd5231ac6d896bc",
    ),
    "paths.out.txt": Download(
        f"{LEFFLER_URL}/call_cnvs/sample_output_files",
        "f8ec876e106ee1c08da4c572aa48711b6f481f91b1cf9ac76d3ec7e31a6c8852",
    ),
    "profiles.csv.xz": Download(
        NEUROBLASTOMA_URL,
        "f350a5a6ee48fb13c0f66f36d5c78a810aaf9499f0482ef6fb6182f53905cd58",
    ),
    "labels.csv.xz": Download(
        NEUROBLASTOMA_URL,
        "d191a24b0e5bf75c7a8b8aa3c0942559101275d0f14c25d60ef07bb19c7cf5fc",
    ),
    "sysdata.rda": Download(
        f"{FACETS_SUITE_URL}/R",
        "bb43183a7ac4046d694868548f2f81b1c5d22ad4509bfdd63a8dada291e60858",
    ),
    "gc_hg19_10kb.wig": Download(
        ICHORCNA_URL,
        "b633280da8a96c5ce467f4482933725ef2873d595bed90f98f4c855b9ef235cc",
    ),
    "gc_hg38_10kb.wig": Download(
        ICHORCNA_URL,
        "55b9200c7c1450331c7b4e7b7ff29233eca0465aeab73420d6e21c726991fa79",
    ),
    "map_hg19_10kb.wig": Download(
        ICHORCNA_URL,
        "113be3d753039390914e46b314a04aaa862316612fc5eff53cabacb60bf3aabc",
    ),
    "map_hg38_10kb.wig": Download(
        ICHORCNA_URL,
        "40abb8d783f491f488601e8b46e6e5a4f88e70f41851c0915e26f622205cc2c3",
    ),
}
DOWNLOAD_TIMEOUT_SECONDS = 10  # without a response from the server


def fetch_file(name: str) -> Path:
    """Find a published file in `CRFCNV_DATA`, in its `source` directory, in the cache, or online.

    Args:
        name: A key of DOWNLOADS.

    Returns:
        The path of a copy with the expected checksum.

    Raises:
        InputError: The checksum is wrong, or the download failed.
    """
    base_url, sha256 = DOWNLOADS[name]
    url = f"{base_url}/{name}"
    if local_path := _find_local_file(name):
        if hashlib.sha256(local_path.read_bytes()).hexdigest() != sha256:
            raise InputError(f"{local_path}: the SHA-256 checksum is wrong; replace it with {url}.")
        return local_path
    cache_directory = get_cache_directory()
    try:
        downloader = pooch.HTTPDownloader(timeout=DOWNLOAD_TIMEOUT_SECONDS)
        return Path(pooch.retrieve(url, sha256, name, cache_directory, downloader=downloader))
    except (OSError, ValueError) as error:
        # pooch raises a plain ValueError for a wrong checksum; requests raises subclasses of it.
        is_corrupt = type(error) is ValueError
        cause = "was corrupt when downloaded" if is_corrupt else "could not be downloaded"
        raise InputError(
            f"{name} {cause}: get it from {url} and put it in {cache_directory}, "
            "or in the directory that CRFCNV_DATA names."
        ) from None


def load_parsed_file(name: str, parse: Callable[[Path], np.ndarray]) -> np.ndarray:
    """Fetch a file and cache its parsed form, since an R file takes seconds to parse.

    Args:
        name: A key of DOWNLOADS.
        parse: Converts the file to an array that holds no Python objects.

    Raises:
        InputError: As for `fetch_file`.
    """
    path = fetch_file(name)
    cache_path = get_cache_directory() / f"{path.stem}.npz"
    with suppress(OSError, EOFError, KeyError, ValueError, BadZipFile):  # absent or corrupt
        return np.load(cache_path)["array"]
    array = parse(path)
    with suppress(OSError, InputError):  # an unwritable cache
        cache_path.parent.mkdir(parents=True, exist_ok=True)
        with open_atomic(cache_path) as file:
            np.savez(file.buffer, array=array)
    return array


def _find_local_file(name: str) -> Path | None:
    if not (data_directory := os.environ.get("CRFCNV_DATA")):
        return None
    paths = Path(data_directory, name), Path(data_directory, "source", name)
    return next((path for path in paths if path.is_file()), None)


def get_cache_directory() -> Path:
    """Return the directory of downloaded files and of their parsed forms."""
    return Path(pooch.os_cache("crfcnv"))
