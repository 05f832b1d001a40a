"""Readers for the lists of variants that are not tables: VCF, and PennCNV's calls."""

import re
from collections.abc import Iterator

import numpy as np

from crfcnv_core.diagnostics import InputError
from crfcnv_core.genome.assemblies import find_stated_build
from crfcnv_core.io.coordinates import MAX_POSITION
from crfcnv_core.io.escaping import format_truncated
from crfcnv_core.io.segment_tables import SegmentTable

VCF_SAMPLE_COLUMN = 9
VCF_COPY_NUMBER_HEADER = re.compile(rb"##fileformat=VCF.*\n(?:##.*\n)*?##FORMAT=<ID=CN,")
PENNCNV_HEADER = re.compile(rb"\S+\s+numsnp=")
PENNCNV_LINE = re.compile(r"(\S+):(\d+)-(\d+)\s+numsnp=\S+\s+length=\S+\s+\S*cn=(\d+)\s+(\S+)")

type _Variant = tuple[str, str, int, int, float]  # sample, chromosome, start, end, copy number


def is_variant_list(content: bytes) -> bool:
    """Return whether `content` is a VCF with a CN field, or PennCNV's calls."""
    return bool(VCF_COPY_NUMBER_HEADER.match(content) or PENNCNV_HEADER.match(content))


def parse_variant_list(content: bytes) -> SegmentTable:
    """Parse `content`, for which `is_variant_list` holds.

    Raises:
        InputError: A line is invalid. Use `prefix_errors` to add the file's name to the message.
    """
    lines = content.decode(errors="replace").splitlines()
    is_vcf = not PENNCNV_HEADER.match(content)
    sample_names: list[str] = []
    variants: list[_Variant] = []
    for line_number, line in enumerate(lines, 1):
        if line.startswith("#CHROM"):
            sample_names = line.split("\t")[VCF_SAMPLE_COLUMN:]
        elif line.strip() and not line.startswith("#"):
            try:
                variants += _parse_record(line, sample_names) if is_vcf else [_parse_call(line)]
            except ValueError:
                raise InputError(
                    f"line {line_number} is not a copy-number variant: {format_truncated(line)}."
                ) from None
    samples = [variant[0] for variant in variants]
    missing = np.full(len(variants), np.nan)
    return SegmentTable(
        sample_names=list(dict.fromkeys(sample_names + samples)),
        samples=samples,
        intervals=[variant[1:4] for variant in variants],
        copy_number=np.array([variant[4] for variant in variants]),
        log2=missing,
        expected=missing,
        probe_count=missing,
        build=find_stated_build(" ".join(line for line in lines if line.startswith("##reference"))),
        is_sparse=True,
    )


def _parse_call(line: str) -> _Variant:
    if not (match := PENNCNV_LINE.match(line)):
        raise ValueError(line)
    chromosome, start, end, copy_number, sample = match.groups()
    return sample, chromosome, *_check_interval(max(int(start) - 1, 0), int(end)), int(copy_number)


def _parse_record(line: str, sample_names: list[str]) -> Iterator[_Variant]:
    """Yield the carriers of a record that passed its filters. POS is the base before it."""
    chromosome, position, _, _, alleles, _, filters, info, keys, *cells = line.split("\t")
    end = re.search(r"(?:^|;)END=(\d+)", info)
    if end is None or alleles == "." or filters not in {"PASS", "."}:
        return
    interval = _check_interval(int(position), int(end[1]))
    for sample, cell in zip(sample_names, cells, strict=True):
        values = dict(zip(keys.split(":"), cell.split(":"), strict=False))
        # Among several samples, a CN without an alternative allele belongs to another record.
        is_carrier = len(cells) == 1 or re.search("[1-9]", values.get("GT", "1"))
        if is_carrier and values.get("CN", ".") != ".":
            yield sample, chromosome, *interval, max(float(values["CN"]), 0)


def _check_interval(start: int, end: int) -> tuple[int, int]:
    if not 0 <= start <= end <= MAX_POSITION:
        raise ValueError(f"invalid interval from {start} to {end}")
    return start, end
