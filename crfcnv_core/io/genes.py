"""Readers for genes and other tracks: BED, GTF, tables, and the published gene tables."""

import re
import warnings
from pathlib import Path
from typing import cast

import numpy as np
lazy import rdata

from crfcnv_core.diagnostics import InputError
from crfcnv_core.genome.annotation import Gene, Track, merge_gene_intervals
from crfcnv_core.genome.assemblies import normalise_build_name
from crfcnv_core.io.downloads import load_parsed_file
from crfcnv_core.io.intervals import BED_NAME_COLUMN, MAX_INTERVALS, IntervalTable, read_intervals
from crfcnv_core.io.nomenclature import is_missing
from crfcnv_core.io.source import (
    FileSource,
    Source,
    get_base_name,
    get_source_name,
    prefix_errors,
    read_content,
)
from crfcnv_core.io.table import check_count

GENE_TABLE_BUILDS = ("hg19", "hg38")
# The chromosome, start, end and attributes of a GTF record of one feature type.
GTF_RECORD_PATTERN = rb"(?m)^([^#\t\n]+)\t[^\t\n]*\t%b\t(\d{1,12})\t(\d{1,12})\t(.*)"


def read_genes(source: Source) -> list[Gene]:
    """Read a gene track.

    Args:
        source: A GTF or BED file, or a table of intervals with a gene or name column.

    Returns:
        Sorted genes, each with its exons or transcripts merged into one span.
    """
    with prefix_errors(source):
        if get_base_name(get_source_name(source)).lower().endswith(".gtf"):
            return _read_gtf_genes(cast(FileSource, source))
        genes = merge_gene_intervals(row for row in _read_named_intervals(source) if row.name)
        if not genes:
            raise InputError(
                "the track names no genes; give a .gtf, or a BED file with names in column 4."
            )
    return genes


def read_track(source: Source) -> Track:
    """Read a BED file or a table of intervals, as a track that is named for the file."""
    with prefix_errors(source):
        if not (intervals := _read_named_intervals(source)):
            raise InputError("the track has no intervals.")
    return Track(Path(get_base_name(get_source_name(source))).stem, tuple(intervals))


def load_build_genes(build: str | None) -> list[Gene]:
    """Load the protein-coding genes of GENCODE 29, downloading them on first use.

    Args:
        build: The genome build, in any spelling.

    Returns:
        Sorted genes, with pseudoautosomal ones on X alone; none if `build` is not one of
        GENE_TABLE_BUILDS.

    Raises:
        InputError: The download failed. The message says where to put the file.
    """
    if (build := normalise_build_name(build or "")) not in GENE_TABLE_BUILDS:
        return []
    rows = load_parsed_file("sysdata.rda", _parse_gene_tables)
    return [Gene(*fields) for _, *fields in rows[rows["build"] == build].tolist()]


def _parse_gene_tables(path: Path) -> np.ndarray:
    """Return a record for each gene of each build: `build`, then the fields of `Gene`."""
    with warnings.catch_warnings(action="ignore"):  # rdata reads tibbles as plain data frames
        frames = rdata.read_rda(path)
    rows = []
    for build in GENE_TABLE_BUILDS:
        frame = frames[f"genes_{build}"]
        is_y_copy = (frame.chrom == "Y") & frame.gene.isin(frame.gene[frame.chrom == "X"])
        frame = frame[~is_y_copy]
        columns = frame.chrom, frame.start - 1, frame.end, frame.gene
        genes = merge_gene_intervals(
            map(Gene, *(column.tolist() for column in columns), strict=True)
        )
        rows += [(build, *gene) for gene in genes]
    return np.rec.fromrecords(rows, names=["build", *Gene._fields])


def _read_gtf_genes(source: FileSource) -> list[Gene]:
    """Read the `gene` records. GTF does not require them, so without any, merge the exons."""
    content = read_content(source)
    genes = sorted(_parse_gtf_records(content, b"gene"))
    if not (genes := genes or merge_gene_intervals(_parse_gtf_records(content, b"exon"))):
        raise InputError("the GTF file has no gene or exon record with a gene_name or gene_id.")
    return genes


def _parse_gtf_records(content: bytes, feature: bytes) -> list[Gene]:
    records = []
    for match in re.finditer(GTF_RECORD_PATTERN % feature, content):
        chromosome, start, end, rest = (field.decode(errors="replace") for field in match.groups())
        attributes = dict(re.findall(r'\b(gene_name|gene_id) "?([^";]+)', rest))
        if name := attributes.get("gene_name") or attributes.get("gene_id"):
            records.append(Gene(chromosome, max(int(start) - 1, 0), int(end), name))
            check_count(len(records), MAX_INTERVALS, "or more intervals")
    return records


def _read_named_intervals(source: Source) -> list[Gene]:
    table = read_intervals(source)
    names = _read_names(table) or [""] * len(table.intervals)
    return [
        Gene(*interval, "" if is_missing(name) else name)
        for interval, name in zip(table.intervals, names, strict=True)
    ]


def _read_names(table: IntervalTable) -> list[str]:
    if "gene" in table.roles:
        return table.read_strings(table.roles["gene"])
    if "name" in table.header_keys:
        return table.read_strings(table.header_keys.index("name"))
    return table.read_strings(BED_NAME_COLUMN) if len(table.header_keys) > BED_NAME_COLUMN else []
