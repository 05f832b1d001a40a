"""Writers for calls, in the format that the output's suffix selects."""

import io
import re
import zipfile
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import TextIO

import numpy as np

from crfcnv_core.calls import Calls
from crfcnv_core.diagnostics import InputError
from crfcnv_core.genome.annotation import parse_gene_names
from crfcnv_core.genome.chromosomes import normalise_chromosome_name
from crfcnv_core.io.atomic import PathLike, check_output_path, open_atomic
from crfcnv_core.io.escaping import (
    MISSING_CELL,
    escape_formula,
    mask_missing_integers,
    sanitise_identifier,
    write_columns,
    write_rows,
)
from crfcnv_core.io.segments import SampleSegments, make_unique_name
from crfcnv_core.io.vcf import list_vcf_notes, summarise_vcf_probes, write_vcf

# Each SEG header, and the `.tsv` column that it holds.
SEG_COLUMNS = {
    "ID": "sample",
    "chrom": "chromosome",
    "loc.start": "start",
    "loc.end": "end",
    "num.mark": "probes",
    "seg.mean": "log2",
}
# The only chromosome names that GISTIC and cBioPortal accept.
GISTIC_CHROMOSOMES = frozenset([*map(str, range(1, 23)), "X", "Y"])
CNS_HEADER = ["chromosome", "start", "end", "gene", "log2", "cn", "depth", "probes", "weight"]
MAX_BED_SCORE = 1000  # from the BED specification
MAX_FILE_NAME_PART_LENGTH = 60  # characters; keeps file names within file system limits

type Annotate = Callable[[Calls], SampleSegments]


@dataclass(frozen=True)
class OutputFormat:
    """A format for calls.

    Attributes:
        title: Description for menus.
        write: Writes the samples to an open text file.
        is_single_sample: Whether the format lacks a sample column, so each sample gets a file.
        is_annotated: Whether the format holds genes or other annotation.
        summarise_probes: Computes the further (segments,) columns that `write` needs.
        list_notes: Gives the messages for a user who writes these samples.
    """

    title: str
    write: Callable[[list[SampleSegments], TextIO], None]
    is_single_sample: bool = False
    is_annotated: bool = False
    summarise_probes: Callable[[Calls], dict[str, np.ndarray]] = lambda _: {}
    list_notes: Callable[[list[SampleSegments]], list[str]] = lambda _: []


def _write_tsv(samples: list[SampleSegments], file: TextIO) -> None:
    header = list(dict.fromkeys(name for sample in samples for name in sample.columns))
    write_rows(file, [header])
    for sample in samples:
        if sample.is_analysed:
            columns = {name: sample.get_column(name, np.nan) for name in header}
            columns["expected"] = sample.normal_copy_number
            columns["minor_copy_number"] = _get_minor_copy_numbers(sample)
            write_columns(file, (columns[name] for name in header))
        else:
            placeholder_row = {"sample": escape_formula(sample.name), "probes": 0}
            write_rows(file, [[placeholder_row.get(name, MISSING_CELL) for name in header]])


def _list_tsv_notes(samples: list[SampleSegments]) -> list[str]:
    has_iscn = any("iscn" in sample.columns for sample in samples)
    return ["The iscn column is ISCN-style, for research."] if has_iscn else []


def _get_minor_copy_numbers(sample: SampleSegments) -> np.ndarray:
    return mask_missing_integers(sample.get_column("minor_copy_number", np.nan))


def _write_seg(samples: list[SampleSegments], file: TextIO) -> None:
    write_rows(file, [SEG_COLUMNS])
    for sample in samples:
        # SEG has no copy numbers, so its readers take 0 as neutral.
        columns = sample.columns | {"log2": sample.columns["log2"] - sample.centre}
        write_columns(file, (columns[name] for name in SEG_COLUMNS.values()))


def _write_gistic_seg(samples: list[SampleSegments], file: TextIO) -> None:
    restricted_samples = []
    for sample in samples:
        names = list(map(normalise_chromosome_name, sample.columns["chromosome"]))
        mask = np.array([name in GISTIC_CHROMOSOMES for name in names], bool)
        if len(sample) and not mask.any():
            raise InputError(f"{sample.name} has none of chromosomes 1-22, X and Y; write .seg.")
        mask &= sample.columns["end"] > sample.columns["start"]  # cBioPortal loads no others
        renamed = sample.add_columns({"chromosome": np.array(names, object)})
        restricted_samples.append(renamed.select_segments(mask))
    _write_seg(restricted_samples, file)


def _write_bed(samples: list[SampleSegments], file: TextIO) -> None:
    rows = []
    for sample in samples:
        sample_id = sanitise_identifier(sample.name)
        file.write(f"# crfcnv: {sample_id}: {sample.format_status()}\n")
        confidence = sample.get_column("confidence", 0)
        scores = np.nan_to_num(MAX_BED_SCORE * confidence).round().astype(int)
        columns = [sample.columns[name] for name in ("chromosome", "start", "end", "copy_number")]
        columns += [sample.change, scores]
        variant_columns = [column[sample.variant_mask].tolist() for column in columns]
        for chromosome, start, end, copy_number, change, score in zip(
            *variant_columns, strict=True
        ):
            name = f"{sample_id}:CN{copy_number}" if change else f"{sample_id}:LOH"
            rows.append((sanitise_identifier(chromosome), start - 1, end, name, score))
    write_rows(file, sorted(rows))  # the order of `sort -k1,1 -k2,2n`, which bedtools requires


def _write_cns(samples: list[SampleSegments], file: TextIO) -> None:
    (sample,) = samples
    columns = sample.columns | {
        "start": sample.columns["start"] - 1,
        "cn": sample.columns["copy_number"],
    }
    header = CNS_HEADER
    if "minor_copy_number" in columns:
        minor = _get_minor_copy_numbers(sample)
        columns |= {"cn1": columns["cn"] - minor, "cn2": minor}
        header = [*header, "cn1", "cn2"]
    write_rows(file, [header])
    write_columns(file, (columns[name] for name in header))


def _summarise_cns_probes(calls: Calls) -> dict[str, np.ndarray]:
    """Return the genes, weighted mean depth and total weight of each segment."""
    profile, first_probes = calls.profile, calls.bounds[:-1]
    weight = np.ones(len(profile)) if profile.weight is None else profile.weight
    depth = np.exp2(profile.log2) if profile.depth is None else profile.depth
    genes = np.full(len(calls), "-", object)
    if profile.gene is not None:
        genes[:] = [
            ",".join(parse_gene_names(profile.gene[first:stop])) or "-"
            for first, stop in pairwise(calls.bounds)
        ]
    total_weight = np.add.reduceat(weight, first_probes)
    mean_depth = np.add.reduceat(weight * depth, first_probes) / total_weight
    return {"gene": genes, "depth": mean_depth, "weight": total_weight}


# Each format, by the suffix of its files.
OUTPUT_FORMATS = {
    "tsv": OutputFormat(
        "Table of all segments", _write_tsv, is_annotated=True, list_notes=_list_tsv_notes
    ),
    "seg": OutputFormat("SEG, for IGV", _write_seg),
    "gistic.seg": OutputFormat("SEG, for GISTIC and cBioPortal", _write_gistic_seg),
    "bed": OutputFormat("BED of the variants", _write_bed),
    "cns": OutputFormat(
        "CNVkit segments", _write_cns, is_single_sample=True, summarise_probes=_summarise_cns_probes
    ),
    "vcf": OutputFormat(
        "VCF of the variants",
        write_vcf,
        is_annotated=True,
        summarise_probes=summarise_vcf_probes,
        list_notes=list_vcf_notes,
    ),
}


def get_output_format(path: PathLike) -> OutputFormat:
    """Return the format of the longest suffix that `path` ends in, or raise InputError."""
    suffixes = [key for key in OUTPUT_FORMATS if Path(path).name.lower().endswith(f".{key}")]
    if not suffixes:
        raise InputError(f"{path}: the output's name must end in .{', .'.join(OUTPUT_FORMATS)}.")
    return OUTPUT_FORMATS[max(suffixes, key=len)]


def write_calls(
    calls: Iterable[Calls],
    path: PathLike,
    inputs: Sequence[PathLike] = (),
    annotate: Annotate = SampleSegments.from_calls,
) -> list[Path]:
    """Write calls atomically.

    Args:
        calls: The calls of each sample. Only their segments are retained while iterating.
        path: The output file, whose suffix selects the format.
        inputs: Files that must not be overwritten.
        annotate: Gives the segments to write for one sample's calls.

    Returns:
        The files written: `path`, or `STEM.SAMPLE.cns` for each of several samples.
    """
    output_format = get_output_format(path)
    check_output_path(path, inputs)  # before `calls` is consumed, which may run the caller
    samples = _collect_segments(calls, output_format, annotate)
    samples_by_path = _assign_output_paths(samples, output_format, Path(path))
    for output_path in samples_by_path:
        check_output_path(output_path, inputs)
    for output_path, file_samples in samples_by_path.items():
        with open_atomic(output_path) as file:
            output_format.write(file_samples, file)
    return list(samples_by_path)


def render_calls(
    calls: Iterable[Calls],
    suffix: str,
    stem: str = "calls",
    annotate: Annotate = SampleSegments.from_calls,
) -> tuple[str, bytes]:
    """Write calls to memory, for a download.

    Args:
        calls: The calls of each sample.
        suffix: A key of OUTPUT_FORMATS.
        stem: The file name without its suffix.
        annotate: Gives the segments to write for one sample's calls.

    Returns:
        The file name and content: a zip archive if the format needs several files.
    """
    path = Path(f"{_sanitise_file_name(stem)}.{suffix}")
    output_format = OUTPUT_FORMATS[suffix]
    samples = _collect_segments(calls, output_format, annotate)
    contents = {}
    for output_path, file_samples in _assign_output_paths(samples, output_format, path).items():
        text_buffer = io.StringIO()
        output_format.write(file_samples, text_buffer)
        contents[output_path.name] = text_buffer.getvalue().encode(errors="replace")
    if len(contents) == 1:
        return contents.popitem()
    zip_buffer = io.BytesIO()
    with zipfile.ZipFile(zip_buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for file_name, content in contents.items():
            archive.writestr(file_name, content)
    return f"{path}.zip", zip_buffer.getvalue()


def _collect_segments(
    sample_calls: Iterable[Calls], output_format: OutputFormat, annotate: Annotate
) -> list[SampleSegments]:
    """Retain only segments. Duplicate names are numbered, or a reader would merge the samples."""
    used_names: set[str] = set()
    samples = []
    for calls in sample_calls:
        sample = annotate(calls)
        name = make_unique_name(sample.name, used_names)
        summaries = output_format.summarise_probes(calls)
        columns = {key: sample.align_values(values) for key, values in summaries.items()}
        columns["sample"] = np.full(len(sample), name, object)
        samples.append(replace(sample.add_columns(columns), name=name, genes=()))
    return samples


def _assign_output_paths(
    samples: list[SampleSegments], output_format: OutputFormat, path: Path
) -> dict[Path, list[SampleSegments]]:
    if not samples:
        raise InputError(f"{path}: no sample was analysed, so nothing was written.")
    if len(samples) == 1 or not output_format.is_single_sample:
        return {path: samples}
    names = [_sanitise_file_name(sample.name) for sample in samples]
    if len({name.lower() for name in names}) < len(names):  # a file system may ignore case
        names = [f"{number}-{name}" for number, name in enumerate(names, 1)]
    return {
        path.with_name(f"{path.stem}.{name}{path.suffix}"): [sample]
        for name, sample in zip(names, samples, strict=True)
    }


def _sanitise_file_name(text: str) -> str:
    return re.sub(r"[^\w.-]", "_", text)[:MAX_FILE_NAME_PART_LENGTH]
