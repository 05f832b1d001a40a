"""The single path from an input file to profiles, shared by the API, the CLI and the dashboard."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np

from crfcnv_core.diagnostics import Diagnostic, InputError, Option
from crfcnv_core.genome.assemblies import normalise_build_name
from crfcnv_core.genome.chromosomes import Sex, is_autosome
from crfcnv_core.io.atomic import PathLike
from crfcnv_core.io.probes import ProbeColumns, ProbeTable, read_probes
from crfcnv_core.io.scales import DEPTH_SCALES, SCALES
from crfcnv_core.io.source import JoinedPaths, Source, Upload, get_source_name, prefix_errors
from crfcnv_core.preprocessing.alleles import add_alleles
from crfcnv_core.preprocessing.gc_content import attach_gc_content
from crfcnv_core.preprocessing.normalisation import (
    COVARIATE_TITLES,
    MASKING_ROLES,
    MIN_TREND_BINS,
    centre_on_median,
    convert_to_log2,
    correct_covariate_bias,
    select_measurable_bins,
)
from crfcnv_core.preprocessing.panel_of_normals import find_failed_normals, normalise_to_reference
from crfcnv_core.preprocessing.probe_index import share_probe_columns
from crfcnv_core.preprocessing.probe_variance import declare_known_variance
from crfcnv_core.preprocessing.sex_inference import DepthSexClassifier
from crfcnv_core.profile import EMPTY_BIN_LOG2, Profile, compute_digest

# Repeated positions are reported only in samples with more probes than this. Set by hand.
MIN_PROBES_FOR_REPEAT_NOTE = 50


@dataclass(frozen=True)
class ReadOptions:
    """How to read an input. The fields are also keywords of `crfcnv.read` and CLI flags.

    Attributes:
        scale: A key of SCALES; inferred if None.
        columns: The column of each role, by name or by 1-based number.
        swap: Whether to negate the log2 ratios, for a dye swap.
        reference: A file of normal samples, or the name of a sample in the input.
        normal: The same for one normal sample of the same individual, in place of `reference`.
        gc: A GC track on the same bins, as fractions or percentages; or "hg19" or "hg38", for the
            published track of that build.
        labels: A file of labelled intervals. The copy_number column is then not read; the caller
            applies the file with `labelling.label_profiles` once the sample names are final.
        rest_neutral: Whether autosomes have two copies outside those intervals.
        ignore_labels: Whether to skip the copy_number column, so that an invalid label cannot
            prevent calling.
        build: The genome build; taken from the file if None.
        alleles: A VCF, allelic counts or a table of B-allele fractions, for the same samples.
        normal_alleles: The same for their matched normals, if `alleles` does not hold them.
    """

    scale: str | None = None
    columns: Mapping[str, str | int] = field(default_factory=dict)
    swap: bool = False
    reference: Source | None = None
    normal: Source | None = None
    gc: Source | None = None
    labels: Source | None = None
    rest_neutral: bool = False
    ignore_labels: bool = False
    build: str | None = None
    alleles: Source | None = None
    normal_alleles: Source | None = None


def read_profiles(source: Source, options: ReadOptions = ReadOptions()) -> list[Profile]:
    """Parse an input, convert it to log2 ratios, normalise it and correct its biases.

    Args:
        source: A path, an upload or a DataFrame.
        options: How to read it.

    Returns:
        One profile for each sample, except one used as the reference. All have the same notes,
        which record each step and assumption.

    Raises:
        InputError: An option or a file is invalid, or no sample has a usable value.
    """
    if options.scale not in {None, *SCALES}:
        raise InputError(f"There is no scale {options.scale!r}: choose from {', '.join(SCALES)}.")
    if options.normal is not None:
        if options.reference is not None:
            raise InputError("Give either ", Option("normal"), " or ", Option("reference"), ".")
        options = replace(options, reference=options.normal)
    build = options.build and normalise_build_name(options.build)
    table = _read_samples(source, options, build)
    if options.gc is not None:
        table = attach_gc_content(table, options.gc, build)
    with prefix_errors(source):
        log2_by_sample = _convert_samples_to_log2(table)

    normals: ProbeTable | None = None
    reference_notes: list[str] = []
    if options.reference is not None:
        normals, log2_by_normal = _load_reference(
            options.reference, source, table, log2_by_sample, options
        )
        if options.normal is not None and len(log2_by_normal) > 1:
            raise InputError(
                f"{get_source_name(options.normal)}: the file has {len(log2_by_normal)} samples",
                ", but ",
                Option("normal"),
                " takes one; for a panel of normals, use ",
                Option("reference"),
                ".",
            )
        normals, reference_notes = _build_panel(options.reference, normals, log2_by_normal)

    # Popping releases each sample's array as soon as its profile is built.
    built_profiles = (
        _build_profile(table, name, log2_by_sample.pop(name), normals, options)
        for name in list(log2_by_sample)
    )
    profiles = list(share_probe_columns(built_profiles))
    if not any(map(len, profiles)):
        raise InputError(
            f"{get_source_name(source)}: the file has no usable value: all are missing, masked or "
            "without reads."
        )
    profiles, allele_notes = add_alleles(
        profiles, source, table, options.alleles, options.normal_alleles
    )
    notes = (
        _describe_input(source, table, profiles),
        *table.notes,
        *allele_notes,
        *reference_notes,
        *_describe_corrections(table, profiles, options),
        *_describe_data_problems(table, profiles, options),
    )
    files = tuple(Path(path).absolute() for path in list_input_files([source], options))
    digests = (compute_digest(table.samples[profile.name]["value"]) for profile in profiles)
    return [
        replace(profile, notes=notes, files=files, source_digest=digest)
        for profile, digest in zip(profiles, digests, strict=True)
    ]


def list_input_files(sources: Iterable[object], options: ReadOptions) -> list[PathLike]:
    """List the inputs that are files on disk, which no output may overwrite.

    Args:
        sources: Inputs of any type; anything but the path of an existing file is skipped.
        options: Its `reference`, `normal`, `gc` and `labels` are inputs too.

    Returns:
        The paths, as given.
    """
    inputs = [
        path
        for source in (
            *sources,
            options.reference,
            options.normal,
            options.gc,
            options.labels,
            options.alleles,
            options.normal_alleles,
        )
        for path in (source.paths if isinstance(source, JoinedPaths) else [source])
    ]
    return [path for path in inputs if isinstance(path, str | os.PathLike) and Path(path).is_file()]


def _read_samples(source: Source, options: ReadOptions, build: str | None) -> ProbeTable:
    include_labels = options.labels is None and not options.ignore_labels
    with prefix_errors(source):
        table = read_probes(
            source, options.columns or {}, build, include_labels=include_labels, scale=options.scale
        )
        if options.swap and table.scale in DEPTH_SCALES:
            raise InputError(f"the file holds {SCALES[table.scale]}, so it has no dyes to swap.")
    return table


def _convert_samples_to_log2(table: ProbeTable) -> dict[str, np.ndarray]:
    """Return each sample's log2 values, with unmeasurable bins NaN and read depth centred."""
    log2_by_sample = {}
    for name, columns in table.samples.items():
        log2 = convert_to_log2(columns, table.scale)
        if columns.keys() & MASKING_ROLES:
            log2 = np.where(select_measurable_bins(columns), log2, np.nan)
        if table.scale in DEPTH_SCALES:
            log2 = centre_on_median(log2, table.select_rows(columns, is_autosome))
        log2_by_sample[name] = log2
    return log2_by_sample


def _load_reference(
    reference: Source,
    source: Source,
    table: ProbeTable,
    log2_by_sample: dict[str, np.ndarray],
    options: ReadOptions,
) -> tuple[ProbeTable, dict[str, np.ndarray]]:
    """Return the normals' table and log2 values. A sample used so leaves `log2_by_sample`."""
    if isinstance(reference, str):
        if reference in log2_by_sample and len(log2_by_sample) > 1:
            return table, {reference: log2_by_sample.pop(reference)}
        # The options of an upload come from a browser, so they must never name a server path.
        if isinstance(source, Upload) or not Path(reference).exists():
            raise InputError(
                f"{get_source_name(source)}: the reference {reference!r} is neither a file nor "
                "another of this file's samples."
            )
    with prefix_errors(reference):
        normals = read_probes(
            reference,
            options.columns or {},
            table.build,
            scale=options.scale,
            default_scale=table.scale if table.scale == table.file_scale else None,
        )
        return normals, _convert_samples_to_log2(normals)


def _build_panel(
    reference: Source, normals: ProbeTable, log2_by_normal: dict[str, np.ndarray]
) -> tuple[ProbeTable, list[str]]:
    """Return the usable normals, with log2 values in their "value" columns, and notes."""
    failed_names = find_failed_normals(log2_by_normal)
    if len(failed_names) == len(log2_by_normal):
        raise InputError(f"{get_source_name(reference)}: the reference has no usable value.")
    samples = {
        name: normals.samples[name] | {"value": log2}
        for name, log2 in log2_by_normal.items()
        if name not in failed_names
    }
    notes = (
        [f"Normals excluded for low coverage: {', '.join(failed_names)}."] if failed_names else []
    )
    return replace(normals, samples=samples), notes


def _build_profile(
    table: ProbeTable, name: str, log2: np.ndarray, normals: ProbeTable | None, options: ReadOptions
) -> Profile:
    """Infer one sample's sex, normalise it to the panel, and correct its biases."""
    columns = table.samples[name]
    sex: Sex = "unknown"
    reference_sex: Sex | Literal["none", "matched"] = "unknown"
    sex_classifier, depth = None, columns.get("depth")
    if table.scale in DEPTH_SCALES:
        sex_classifier = DepthSexClassifier(
            table.chromosomes, columns["chromosome_index"], columns["start"]
        )
        sex = sex_classifier.classify_sample(log2)
        reference_sex, depth = "none", columns["value"]
    panel_weight = None
    if normals is not None:
        with prefix_errors(options.reference):
            log2, reference_sex, panel_weight = normalise_to_reference(
                log2, columns, table, normals, sex_classifier
            )
        if options.normal is not None:  # it shows the sex, whatever a tumour has lost
            sex = sex if reference_sex == "unknown" else reference_sex
            reference_sex = "matched"
    log2 = _correct_biases(log2, columns, table)
    profile = Profile.from_arrays(
        -log2 if options.swap else log2,
        columns["chromosome_index"],
        columns["start"],
        columns["end"],
        name=name,
        names=table.chromosomes,
        weight=columns.get("weight", panel_weight),
        copy_number=columns.get("copy_number"),
        depth=None if table.file_format.is_corrected else depth,
        gene=columns.get("gene"),
        build=table.build,
    )
    is_corrected = normals is not None or "gc" in columns
    profile = replace(profile, sex=sex, reference_sex=reference_sex, is_bias_corrected=is_corrected)
    if "weight" not in columns:
        profile = declare_known_variance(profile)
    attributes = _get_stored_attributes(table, name, options)
    return replace(profile, contig_lengths=table.contig_lengths, **attributes)


def _get_stored_attributes(table: ProbeTable, name: str, options: ReadOptions) -> dict[str, Any]:
    """Return the fields that `write_profiles` stored, without those that the options supersede."""
    attributes = table.sample_attributes.get(name, {})
    if options.reference is None and options.gc is None:
        return attributes
    retained = {"sex", "build"} if options.normal is None else {"build"}
    return {key: value for key, value in attributes.items() if key in retained}


def _correct_biases(log2: np.ndarray, columns: ProbeColumns, table: ProbeTable) -> np.ndarray:
    """Backfit the covariate trends, one pass per covariate, since each disturbs the others."""
    covariates = [columns[role] for role in COVARIATE_TITLES if role in columns]
    if not covariates:
        return log2
    autosome_mask = table.select_rows(columns, is_autosome)
    for _ in range(len(covariates)):
        for covariate in covariates:
            log2 = correct_covariate_bias(log2, covariate, autosome_mask, columns)
    return log2


def _has_role(table: ProbeTable, role: str) -> bool:
    return any(role in columns for columns in table.samples.values())


def _describe_input(source: Source, table: ProbeTable, profiles: list[Profile]) -> str:
    file_name = Path(get_source_name(source)).name
    samples = f"{len(profiles):,} samples of up to" if len(profiles) > 1 else "1 sample of"
    probes = f"{max(map(len, profiles)):,} probes"
    build = f" on {table.build}" if table.build else ""
    return f"Read {file_name} as {table.file_format.title}: {samples} {probes}{build}."


def _describe_corrections(
    table: ProbeTable, profiles: list[Profile], options: ReadOptions
) -> Iterator[str]:
    if options.reference is not None:
        yield f"Normalised to the reference {Path(get_source_name(options.reference)).name}."
    elif table.scale in DEPTH_SCALES:
        yield Diagnostic(
            "Normalised to each sample's median; panels and exomes need ", Option("reference"), "."
        )
    covariates = " and ".join(
        title for role, title in COVARIATE_TITLES.items() if _has_role(table, role)
    )
    if covariates and max(map(len, profiles)) < MIN_TREND_BINS:
        yield f"Too few bins to correct for {covariates}."
    elif covariates:
        yield f"Corrected for {covariates}."
    if options.swap:
        yield "Changed the sign for a dye swap."


def _describe_data_problems(
    table: ProbeTable, profiles: list[Profile], options: ReadOptions
) -> Iterator[str]:
    if missing_count := sum(profile.missing_count for profile in profiles):
        yield f"Values excluded as missing, zero-weight or unmeasurable: {missing_count:,}."

    are_gaps_masked = options.reference is not None or any(
        _has_role(table, role) for role in MASKING_ROLES
    )
    if table.scale in DEPTH_SCALES and not are_gaps_masked:
        empty_count = sum(np.count_nonzero(profile.log2 == EMPTY_BIN_LOG2) for profile in profiles)
        if empty_count:
            yield Diagnostic(
                f"Bins with no reads: {empty_count:,}. Runs of them count as deep losses, though "
                "some may be assembly gaps; ",
                Option("gc"),
                " or ",
                Option("reference"),
                " distinguishes the two.",
            )

    probe_count = len(profiles[0])
    repeat_count = np.count_nonzero(np.diff(profiles[0].start) == 0)
    if probe_count > MIN_PROBES_FOR_REPEAT_NOTE and repeat_count > probe_count / 3:
        yield Diagnostic(
            "Many positions repeat. If a spreadsheet rounded them, save them in full; if a column "
            "names samples, set ",
            Option("columns", "sample=NAME"),
            ".",
        )

    if empty_names := [profile.name for profile in profiles if not len(profile)]:
        yield f"Samples with no usable value are not analysed: {', '.join(empty_names)}."
