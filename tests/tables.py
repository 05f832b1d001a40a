"""A small reference table, and helpers that read tables from memory and compare profiles."""

import numpy as np
import pytest

from crfcnv_core.diagnostics import InputError
from crfcnv_core.io.source import Upload
from crfcnv_core.preprocessing.pipeline import ReadOptions, read_profiles
from crfcnv_core.profile import PROBE_COLUMNS

HEADER = ["sample", "chromosome", "position", "log2"]
ROWS = [
    ["001", "1", "1000", "0.25"],
    ["001", "1", "1000", "-0.5"],
    ["001", "1", "2500000", "-1.125"],
    ["001", "2", "300", "NA"],
    ["001", "2", "400", "0"],
    ["001", "X", "7", "1.5"],
    ["NA", "1", "1000", "-0.75"],
    ["1-TCGA 02", "10", "50", "0.5"],
]


def format_rows(rows, delimiter="\t", end="\n"):
    """Join `rows` into delimited text, without quoting."""
    return "".join(delimiter.join(map(str, row)) + end for row in rows)


CLEAN_TEXT = format_rows([HEADER, *ROWS])


def make_upload(content, name="in.tsv"):
    """Wrap `content`, as text or bytes, in an upload."""
    return Upload(name, content.encode() if isinstance(content, str) else content)


def load_profiles(content, name="in.tsv", **options):
    """Read `content` with the given fields of ReadOptions."""
    return read_profiles(make_upload(content, name), ReadOptions(**options))


def get_error_message(content, name="in.tsv", **options):
    """Assert that reading `content` fails with a one-line sentence, and return the sentence."""
    with pytest.raises(InputError) as error_info:
        load_profiles(content, name, **options)
    message = str(error_info.value)
    assert message.endswith(".")
    assert "\n" not in message
    return message


def get_contents(profiles):
    """Return all the data that a caller can read, as comparable values by sample name."""
    return {
        profile.name: (
            profile.chromosomes,
            *(np.asarray(getattr(profile, name)).tolist() for name in ("offsets", *PROBE_COLUMNS)),
        )
        for profile in profiles
    }


def list_probes(profile):
    """Return each probe as (chromosome, start, end, log2 rounded to 4 decimals)."""
    chromosomes = profile.expand_to_probes(np.array(profile.chromosomes, object))
    return list(zip(chromosomes, profile.start, profile.end, profile.log2.round(4), strict=True))
