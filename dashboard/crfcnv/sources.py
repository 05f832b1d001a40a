"""Converting the `data` argument of the Python interface to samples."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd

from crfcnv.results import Samples
from crfcnv_core.diagnostics import InputError
from crfcnv_core.io.file_pairs import join_file_pairs
from crfcnv_core.io.source import Source
from crfcnv_core.preprocessing.pipeline import ReadOptions, list_input_files, read_profiles
from crfcnv_core.profile import Profile
from crfcnv_core.project.samples import prepare_profiles

type Data = Source | Profile | np.ndarray | pd.Series | Sequence[float] | Sequence[Data]

# The options that apply while a table is parsed, and so cannot apply to a Profile.
PARSING_OPTIONS = ("scale", "columns", "swap", "reference", "normal", "gc", "build")


def read_samples(data: Data, options: ReadOptions) -> Samples:
    """Read every source in `data`, make the sample names unique, and apply any label file."""
    sources = join_file_pairs(flatten_sources(data))
    if not sources:
        raise InputError("There are no samples: data is empty.")
    if any(isinstance(source, Profile) for source in sources):
        _reject_parsing_options(options)
    profiles = chain.from_iterable(
        [source] if isinstance(source, Profile) else read_profiles(source, options)
        for source in sources
    )
    files = [*getattr(data, "files", ()), *list_input_files([], options)]
    return Samples(prepare_profiles(profiles, options), files)


def flatten_sources(data: Any) -> Iterator[Source | Profile]:
    """Yield each source in nested lists of `data`; an array of numbers becomes a Profile."""
    if isinstance(data, np.ndarray | pd.Series):
        yield Profile.from_arrays(data)
    elif not isinstance(data, list | tuple):
        yield data
    elif data and isinstance(data[0], int | float | np.number):
        yield Profile.from_arrays(data)
    else:
        for item in data:
            yield from flatten_sources(item)


def _reject_parsing_options(options: ReadOptions) -> None:
    for name in PARSING_OPTIONS:
        value = getattr(options, name)
        if isinstance(value, pd.DataFrame) or value:  # a DataFrame has no truth value
            raise InputError(f"{name} is for files and DataFrames, not for arrays or profiles.")
