"""Reader for a separate file of alleles: a VCF, GATK's allelic counts or a table of BAFs."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
lazy import pysam

from crfcnv_core.diagnostics import InputError
from crfcnv_core.io.allele_columns import parse_allele_column, read_allele_columns
from crfcnv_core.io.columns import ALLELE_HEADERS, find_column_roles, is_known_column
from crfcnv_core.io.containers import open_table
from crfcnv_core.io.coordinates import get_column_types, parse_coordinates
from crfcnv_core.io.nomenclature import canonicalise_chromosome_names
from crfcnv_core.io.samples import MAX_SAMPLES, ProbeColumns, split_long_table, take_rows
from crfcnv_core.io.source import Source, Upload, read_content, translate_read_errors
from crfcnv_core.io.table import Table, check_count

VCF_SIGNATURES = (b"##fileformat=VCF", b"BCF\x02")
VCF_FIELDS = ("FA", "DP", "AD", "RO", "AO", "RD", "AU", "CU", "GU", "TU", "BAF")
BASES = frozenset("ACGT")
# How Mutect2, and the PEDIGREE line of the VCF specification, name the normal.
NORMAL_HEADER_LINE = re.compile(r"(?m)^##(?:normal_sample=|PEDIGREE=.*Original=)([^,>\n]+)")
MAX_NON_FRACTION_SHARE = 0.1  # of a BAF column's values may lie outside 0 to 1; set by hand


class AlleleTable(NamedTuple):
    """The SNPs of one file.

    Attributes:
        chromosomes: The names to which each sample's "chromosome_index" refers.
        samples: Each sample's (SNPs,) "chromosome_index", 0-based "start", and columns under the
            keys of ALLELE_HEADERS. The name is "" if the file gives none.
        normal_name: The sample that the file declares as the matched normal, if any.
        is_vcf: Whether the file is a VCF, in which two samples may be a pair without saying so.
    """

    chromosomes: list[str]
    samples: dict[str, ProbeColumns]
    normal_name: str | None = None
    is_vcf: bool = False


def read_allele_file(source: Source, build: str | None = None) -> AlleleTable:
    """Read a file of alleles, on the genome `build` if that is known.

    Raises:
        InputError: The file is invalid. Use `prefix_errors` to add its name to the message.
    """
    if isinstance(source, str | os.PathLike | Upload):
        content = read_content(source)
        if content.startswith(VCF_SIGNATURES):
            return _read_vcf(content)
    return _read_table(open_table(source, is_known_column), build)


def _read_table(table: Table, build: str | None) -> AlleleTable:
    known_roles = find_column_roles(table.header)
    used_roles = {"sample", "chromosome", "position", "start", *ALLELE_HEADERS}
    roles = {role: index for role, index in known_roles.items() if role in used_roles}
    if "chromosome" not in roles or not roles.keys() & {"position", "start"}:
        raise InputError("the file is neither a VCF nor a table with a chromosome and a position.")
    baf_indices = []
    if "baf" not in roles and not roles.keys() >= {"ref_count", "alt_count"}:  # ASCAT's layout
        baf_indices = [
            index
            for index, name in enumerate(table.header)
            if name and not is_known_column(name) and table.is_numeric(index)
        ]
        if not baf_indices or "sample" in roles:
            raise InputError("the table has neither a baf column nor ref_count and alt_count.")
    check_count(len(baf_indices), MAX_SAMPLES, "samples")
    data = table.read_columns(get_column_types(table, roles) | dict.fromkeys(baf_indices, "float"))
    chromosome, position, _ = parse_coordinates(table, roles, data)
    names, _ = canonicalise_chromosome_names(
        chromosome.categories, build, lambda index: position[chromosome.codes == index]
    )
    rows = ~np.isnan(position)
    start = np.nan_to_num(position - ("start" not in roles)).astype(np.int64)
    columns = {"chromosome_index": chromosome.codes, "start": start}
    columns |= read_allele_columns(table, roles, data)
    if "sample" in roles:
        columns["sample_index"], sample_names = data[roles["sample"]]
        return AlleleTable(names, split_long_table(take_rows(columns, rows), sample_names))
    samples = {
        table.header[index]: columns | {"baf": _parse_unnamed_baf(table, index, data)}
        for index in baf_indices
    }
    samples = samples or {"": columns}
    return AlleleTable(names, {name: take_rows(sample, rows) for name, sample in samples.items()})


def _parse_unnamed_baf(table: Table, column_index: int, data: dict[int, Any]) -> np.ndarray:
    if np.mean(data[column_index] < -0.05) > MAX_NON_FRACTION_SHARE:
        raise InputError(
            f"{table.describe_column(column_index)} has many negative values, so it holds no "
            "B-allele fractions."
        )
    return parse_allele_column(table, "baf", column_index, data)


def _read_vcf(content: bytes) -> AlleleTable:
    """Read the biallelic SNVs whatever their FILTER: somatic callers reject germline sites."""
    pysam.set_verbosity(0)
    # htslib reads only from files, and must not interpret a user's path as a URL.
    with TemporaryDirectory() as directory, translate_read_errors("VCF", TypeError):
        path = Path(directory, "alleles.vcf")
        path.write_bytes(_redeclare_fields(content))
        with pysam.VariantFile(str(path)) as file:
            sample_names, header = list(file.header.samples), str(file.header)
            check_count(len(sample_names), MAX_SAMPLES, "samples")
            row_type = np.dtype((float, 2 + 3 * len(sample_names)))
            rows = np.fromiter(_iter_vcf_rows(file), row_type)
            chromosomes = list(map(str, file.header.contigs))
    if np.isnan(rows[:, 2:]).all():
        raise InputError(
            "the VCF has no SNV with allele depths (FORMAT AD, RO and AO, or AU to TU) or a BAF."
        )
    loci: ProbeColumns = {
        "chromosome_index": rows[:, 0].astype(np.int32),
        "start": rows[:, 1].astype(np.int64),
    }
    values = rows[:, 2:].T.reshape(len(sample_names), 3, -1)
    samples: dict[str, ProbeColumns] = {
        name: loci | {"ref_count": ref_count, "alt_count": alt_count, "baf": baf}
        for name, (ref_count, alt_count, baf) in zip(sample_names, values, strict=True)
    }
    declared = [*NORMAL_HEADER_LINE.findall(header), "NORMAL", "normal"]
    normal_name = next((name for name in declared if name in samples and len(samples) > 1), None)
    return AlleleTable(chromosomes, samples, normal_name, is_vcf=True)


def _redeclare_fields(content: bytes) -> bytes:
    """Declare only VCF_FIELDS, as floats: htslib fails on any value that violates its type."""
    if not content.startswith(VCF_SIGNATURES[0]):
        return content
    header, separator, body = content.partition(b"#CHROM\t")
    declarations = "".join(
        f'##FORMAT=<ID={key},Number=.,Type=Float,Description="">\n' for key in VCF_FIELDS
    )
    header = re.sub(rb"(?m)^##(FORMAT|INFO)=(?!<ID=GT,).*\n", b"", header)
    return b"".join([header, declarations.encode(), separator, body])


def _iter_vcf_rows(file: pysam.VariantFile) -> Iterator[list[float | None]]:
    """Yield the contig's index, the start, then each sample's ref count, alt count and BAF."""
    for record in file:
        alleles = [allele for allele in record.alleles or () if not allele.startswith("<")]
        if len(alleles) == 2 and BASES.issuperset(alleles):
            row: list[float | None] = [record.rid, record.start]
            for sample in record.samples.values():
                row += _parse_vcf_sample(sample, alleles)
            yield [np.nan if value is None else value for value in row]


def _parse_vcf_sample(sample: Any, alleles: list[str]) -> list[float | None]:
    def get_first(key: str) -> float | None:
        value = sample.get(key)
        return value[0] if isinstance(value, tuple) else value

    # MuTect's fraction and depth come first, as in PureCN, whose files may have a stale AD.
    fraction, depth = get_first("FA"), get_first("DP")
    if fraction is not None and depth is not None:
        return [(1 - fraction) * depth, fraction * depth, None]
    depths = sample.get("AD")
    if isinstance(depths, tuple) and len(depths) > 1:
        return [*depths[:2], None]
    # FreeBayes, VarScan and Strelka
    for keys in (("RO", "AO"), ("RD", "AD"), [f"{base}U" for base in alleles]):
        if None not in (counts := list(map(get_first, keys))):
            return [*counts, None]
    return [None, None, get_first("BAF")]
