"""The stored form of a project, and the validation of what was decoded.

Kernels check no bounds, so every array is checked against the invariants of its record.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from crfcnv_core.calls import OPTIONAL_FIELDS, Calls
from crfcnv_core.crf.base import LinearCRF
from crfcnv_core.diagnostics import InputError
from crfcnv_core.evaluation.cross_validation import SCHEMES
from crfcnv_core.evaluation.metrics import MAX_TOLERANCE
from crfcnv_core.genome.assemblies import CYTOBAND_BUILDS
from crfcnv_core.genome.bins import POSITION_BITS
from crfcnv_core.io.gc_tracks import parse_track_build
from crfcnv_core.io.genes import read_genes, read_track
from crfcnv_core.io.source import Upload
from crfcnv_core.methods import DEFAULT_METHOD, METHODS, create_caller, get_caller_type
from crfcnv_core.profile import EMPTY_BIN_LOG2, PROBE_COLUMNS, Profile
from crfcnv_core.project.curation import Curation
from crfcnv_core.project.dataset import Dataset
from crfcnv_core.project.history import History
from crfcnv_core.project.project import Analysis, Project, TrackFile
from crfcnv_core.project.sample_list import FILE_OPTIONS, SAMPLE_NAME_OPTIONS, Sample
from crfcnv_core.states import STATE_RANGES

# What decoding and validation raise on damaged input.
DECODING_ERRORS = (ValueError, TypeError, LookupError, OverflowError, RecursionError)


class ProjectRecord(NamedTuple):
    """The fields of a Project that are stored; see that class."""

    title: str
    samples: tuple[Sample, ...]
    analysis: Analysis
    curation: Curation
    history: History
    gene_file: Upload | None
    view: Mapping[str, str]
    track_files: tuple[TrackFile, ...] = ()

    @classmethod
    def from_project(cls, project: Project) -> ProjectRecord:
        """Return the record of `project`."""
        dataset = project.dataset
        values = (getattr(project, name) for name in cls._fields[2:])
        return cls(dataset.title, dataset.list_samples(), *values)

    def to_project(self, dataset: Dataset) -> Project:
        """Return the project, on the `dataset` of the record's samples."""
        genes = tuple(read_genes(self.gene_file)) if self.gene_file else ()
        tracks = tuple(read_track(track_file.file) for track_file in self.track_files)
        fields = {name: getattr(self, name) for name in self._fields[2:]}
        return Project(dataset, genes=genes, tracks=tracks, **fields)


@contextmanager
def translate_decoding_errors(subject: str) -> Iterator[None]:
    """Convert DECODING_ERRORS in the block to an InputError saying that `subject` is damaged."""
    try:
        yield
    except DECODING_ERRORS as error:
        raise InputError(f"{subject} is damaged ({type(error).__name__}: {error}).") from None


def validate_record(record: ProjectRecord) -> None:
    """Raise ValueError unless `record` is consistent, and names no path to open."""
    names = [sample.name for sample in record.samples]
    _require(len(set(names)) == len(names), "sample names must be unique")
    for sample in record.samples:
        for option in set(FILE_OPTIONS) - set(SAMPLE_NAME_OPTIONS):
            source = getattr(sample.options, option)
            is_path = isinstance(source, str) and not (option == "gc" and parse_track_build(source))
            _require(not is_path, f"the option {option} of {sample.name!r} must be a stored file")
        if sample.profile is not None:
            _require(sample.profile.name == sample.name, f"{sample.name!r} has another's profile")
            _validate_profile(sample.profile)
    _validate_analysis(record.analysis)
    for override in record.curation.overrides:
        _validate_settings(DEFAULT_METHOD, {override.setting: override.value})


def validate_calls(calls: Calls) -> None:
    """Raise ValueError unless the segments of `calls` tile a valid profile."""
    profile, bounds = calls.profile, calls.bounds
    _validate_profile(profile)
    subject = f"the calls of {profile.name!r}"
    _require(_are_valid_bounds(bounds, len(profile)), f"{subject} must cover its probes")
    _require(np.isin(profile.offsets, bounds).all(), f"{subject} must not cross chromosomes")
    _require(calls.copy_number.dtype.kind == "i", f"{subject} must have integer copy numbers")
    names = ("copy_number", "log2", "review", "comment", *OPTIONAL_FIELDS)
    for values in (*(getattr(calls, name) for name in names), *(calls.intervals or ())):
        has_shape = values is None or values.shape == (len(bounds) - 1,)
        _require(has_shape, f"{subject} must have one value for each segment")
    has_shape = calls.posterior is None or calls.posterior.shape == (
        len(profile),
        len(calls.states),
    )
    _require(has_shape, f"{subject} must have one posterior for each probe and state")


def _validate_profile(profile: Profile) -> None:
    subject, probe_count = f"the profile {profile.name!r}", profile.log2.size
    for name in PROBE_COLUMNS:
        column = getattr(profile, name)
        has_shape = column is None or column.shape == (probe_count,)
        _require(has_shape, f"{subject} must have {probe_count} values of {name}")
    _require(
        _are_valid_bounds(profile.offsets, probe_count)
        and len(profile.offsets) == len(set(profile.chromosomes)) + 1,
        f"the offsets of {subject} must delimit its chromosomes",
    )
    start, end, log2 = profile.start, profile.end, profile.log2
    descents = np.flatnonzero(np.diff(start) < 0) + 1
    _require(
        start.dtype == end.dtype == np.int64
        and ((start >= 0) & (start < end) & (end <= 2**POSITION_BITS)).all()
        and np.isin(descents, profile.offsets).all(),
        f"the positions of {subject} must be sorted intervals",
    )
    # Normalisation may shift a clipped value, so the limit is wider than that of an input.
    is_bounded = log2.dtype == np.float64 and (np.abs(log2) < -10 * EMPTY_BIN_LOG2).all()
    _require(is_bounded, f"the log2 ratios of {subject} must be finite")
    weight, labels = profile.weight, profile.copy_number
    is_positive = weight is None or ((weight > 0) & (weight < np.inf)).all()
    _require(is_positive, f"the weights of {subject} must be positive")
    _require(labels is None or labels.dtype == np.int8, f"the labels of {subject} must be int8")
    if profile.alleles is not None:
        indices = profile.alleles.probe_index
        _require(
            all(column is None or column.shape == (indices.size,) for column in profile.alleles)
            and indices.dtype.kind == "i"
            and (np.diff(indices, prepend=0, append=max(probe_count - 1, 0)) >= 0).all(),
            f"the alleles of {subject} must belong to its probes, in order",
        )


def _validate_settings(method: str, settings: Mapping[str, Any]) -> None:
    is_known = settings.keys() <= get_caller_type(method).get_settings().keys()
    _require(is_known, f"{method} must have the settings {', '.join(settings)}")
    create_caller(method, **settings)


def _validate_analysis(analysis: Analysis) -> None:
    for method, settings in analysis.settings.items():
        _validate_settings(method, settings)
    _require(issubclass(get_caller_type(analysis.crf), LinearCRF), "crf must name a CRF")
    _require(set(analysis.methods) <= METHODS.keys(), f"methods must not be {analysis.methods}")
    choices: dict[str, Any] = {
        "preferred_method": METHODS,
        "state_count": STATE_RANGES,
        "scheme": SCHEMES,
        "tolerance": range(MAX_TOLERANCE + 1),
        "build": (None, *CYTOBAND_BUILDS),
    }
    for name, valid_values in choices.items():
        value = getattr(analysis, name)
        _require(value in valid_values, f"{name} must not be {value!r}")


def _are_valid_bounds(bounds: np.ndarray, element_count: int) -> bool:
    if bounds.dtype.kind != "i" or bounds.ndim != 1 or not len(bounds):
        return False
    return bounds[0] == 0 and bounds[-1] == element_count and bool((np.diff(bounds) > 0).all())


def _require(condition: bool | np.bool, message: str) -> None:
    if not condition:
        raise ValueError(message)
