"""VCF 4.2 writer: one record per distinct variant, and one column per sample."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple, TextIO

import numpy as np

from crfcnv_core.calls import Calls
from crfcnv_core.diagnostics import Diagnostic, Option
from crfcnv_core.genome.chromosomes import get_chromosome_sort_key, normalise_chromosome_name
from crfcnv_core.genome.overlaps import IntervalIndex, Intervals
from crfcnv_core.io.escaping import escape_formula, sanitise_identifier
from crfcnv_core.io.segments import SampleSegments

HEADER_DEFINITIONS = """\
##ALT=<ID=DEL,Description="Fewer copies than expected">
##ALT=<ID=DUP,Description="More copies than expected">
##ALT=<ID=CNV,Description="The expected copy number, with loss of heterozygosity">
##INFO=<ID=IMPRECISE,Number=0,Type=Flag,Description="Breakpoints are known only to the nearest probe">
##INFO=<ID=SVTYPE,Number=1,Type=String,Description="DEL, DUP or CNV">
##INFO=<ID=END,Number=1,Type=Integer,Description="Last base of the variant">
##INFO=<ID=SVLEN,Number=.,Type=Integer,Description="END minus POS, negative for a deletion">
##INFO=<ID=CIPOS,Number=2,Type=Integer,Description="Interval around POS">
##INFO=<ID=CIEND,Number=2,Type=Integer,Description="Interval around END">
##INFO=<ID=LOH,Number=0,Type=Flag,Description="Copy-neutral loss of heterozygosity">
##INFO=<ID=GENES,Number=.,Type=String,Description="Genes that overlap the variant">
##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">
##FORMAT=<ID=CN,Number=1,Type=Integer,Description="Total copy number">
##FORMAT=<ID=LOG2,Number=1,Type=Float,Description="Level of the segment, as a log2 ratio">
##FORMAT=<ID=NP,Number=1,Type=Integer,Description="Probes in the segment">
##FORMAT=<ID=CONF,Number=1,Type=Float,Description="Confidence in the copy number, from 0 to 1">
##FORMAT=<ID=MCN,Number=1,Type=Integer,Description="Minor copy number">
##FORMAT=<ID=CF,Number=1,Type=Float,Description="Fraction of all cells that have the variant">
"""  # noqa: E501
FIXED_COLUMNS = ["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT"]
# The column and the number format of each FORMAT key after GT.
FORMAT_FIELDS = {
    "CN": ("copy_number", "d"),
    "LOG2": ("log2", ".4f"),
    "NP": ("probes", "d"),
    "CONF": ("confidence", ".4f"),
}
ALLELIC_FORMAT_FIELDS = {"MCN": ("minor_copy_number", ".0f"), "CF": ("cell_fraction", ".4f")}
SV_TYPES = {-1: "DEL", 0: "CNV", 1: "DUP"}  # by the sign of the change in copy number
MAX_QUALITY = 99  # Phred scale; the conventional cap
# A distance between probes of over this many median spacings is a gap in the coverage. Probes at
# random positions have one such distance in a thousand.
MAX_PROBE_SPACINGS = 10
# A sample whose own calls of a variant's type cover this fraction of it may be a carrier. It is
# the conventional overlap at which two copy-number variants match.
MIN_MATCHING_OVERLAP = 0.5

_Segment = dict[str, Any]  # a row of the `.tsv` output, with "expected" and "sv_type"


class _Variant(NamedTuple):
    """The key on which samples share a record: a normalised name, and a 0-based, half-open span."""

    chromosome: str
    start: int
    end: int
    sv_type: str


def summarise_vcf_probes(calls: Calls) -> dict[str, np.ndarray]:
    """Compute the (segments,) columns that a VCF needs from the probes of `calls`.

    Returns:
        "covered_start" and "covered_end", 1-based: how far the probes continue without a gap
        beyond each end of a segment. With a posterior, also "normal_probability".
    """
    if not len(calls):
        return {}
    profile, first_probes = calls.profile, calls.bounds[:-1]
    spacing = np.diff(profile.start)
    max_distance = (
        MAX_PROBE_SPACINGS * np.median(spacing[spacing > 0]) if spacing.max(initial=0) else 0
    )
    gaps = np.flatnonzero(profile.start[1:] - profile.end[:-1] > max_distance) + 1
    run_bounds = np.union1d(profile.offsets, gaps)
    first_run = run_bounds.searchsorted(first_probes, "right") - 1
    last_run = run_bounds.searchsorted(calls.bounds[1:]) - 1
    columns = {
        "covered_start": profile.start[run_bounds[first_run]] + 1,
        "covered_end": np.maximum.reduceat(profile.end, run_bounds[:-1])[last_run],
    }
    if calls.posterior is not None:
        # A segment has no variant only if every probe is normal, so the least marginal is an
        # upper bound on that probability.
        normal_state = abs(calls.normal_copy_number[:, None] - np.array(calls.states)).argmin(1)
        marginals = calls.posterior[np.arange(len(profile)), calls.expand_to_probes(normal_state)]
        columns["normal_probability"] = np.minimum.reduceat(marginals, first_probes)
    return columns


def list_vcf_notes(samples: list[SampleSegments]) -> list[str]:
    """Return a note if the VCF of `samples` will have no contig lengths."""
    if any(sample.contig_lengths for sample in samples):
        return []
    message = "The VCF has no contig lengths, which Truvari requires; they come from "
    return [Diagnostic(message, Option("build"), ", such as hg38.")]


def write_vcf(samples: list[SampleSegments], file: TextIO) -> None:
    """Write the variants of `samples` to `file`, sorted by chromosome and position."""
    chromosomes = {name for sample in samples for name in sample.columns["chromosome"]}
    # Samples from different files may spell a chromosome differently.
    contigs = {
        normalise_chromosome_name(name): sanitise_identifier(name)
        for name in sorted(chromosomes, key=get_chromosome_sort_key)
    }
    carriers = _find_carriers(samples)
    variants = sorted(carriers, key=lambda row: (get_chromosome_sort_key(row.chromosome), row))
    has_alleles = any("minor_copy_number" in sample.columns for sample in samples)
    fields = FORMAT_FIELDS | ALLELIC_FORMAT_FIELDS if has_alleles else FORMAT_FIELDS
    intervals = Intervals.from_rows(variants)
    sv_types = np.array([variant.sv_type for variant in variants], str)
    cell_matrix = np.stack(  # (variants, samples)
        [_format_non_carrier(sample, intervals, sv_types) for sample in samples], axis=1
    )
    _write_header(samples, _format_contigs(samples, contigs, set(intervals.chromosome)), file)
    for variant, cells in zip(variants, cell_matrix, strict=True):
        for sample_index, segment in carriers[variant].items():
            cells[sample_index] = _format_carrier(segment, fields)
        site = _format_site(variant, list(carriers[variant].values()))
        record = [contigs[variant.chromosome], *site, ":".join(["GT", *fields]), *cells]
        file.write("\t".join(record) + "\n")


def _format_contigs(
    samples: list[SampleSegments], contigs: dict[str, str], variant_keys: set[str]
) -> Iterator[str]:
    """Yield the header line of each of `contigs`, which maps normalised names to written ones."""
    lengths: dict[str, int] = {}
    for sample in samples:
        for name, length in sample.contig_lengths.items():
            key = normalise_chromosome_name(name)
            lengths[key] = max(length, lengths.get(key, 0))
    for key, contig in contigs.items():
        if key in lengths:
            yield f"##contig=<ID={contig},length={lengths[key]}>\n"
        elif key in variant_keys or not lengths:  # Truvari rejects even an unused one of no length
            yield f"##contig=<ID={contig}>\n"


def _write_header(samples: list[SampleSegments], contig_lines: Iterator[str], file: TextIO) -> None:
    file.write("##fileformat=VCFv4.2\n##source=crfcnv\n")
    builds = {sample.build for sample in samples}
    if len(builds) == 1 and (build := builds.pop()):
        file.write(f"##reference={sanitise_identifier(build)}\n")
    file.writelines(contig_lines)
    file.write(HEADER_DEFINITIONS)
    for sample in samples:
        sample_id = sanitise_identifier(sample.name)
        file.write(f'##SAMPLE=<ID={sample_id},Description="{sample.format_status()}">\n')
    sample_columns = [escape_formula(sample.name) for sample in samples]
    file.write("\t".join(FIXED_COLUMNS + sample_columns) + "\n")


def _get_sv_types(sample: SampleSegments) -> np.ndarray:
    """Return the (segments,) SVTYPE of each variant, and "" for the other segments."""
    sv_types = np.array([SV_TYPES[sign] for sign in np.sign(sample.change).tolist()], str)
    return np.where(sample.variant_mask, sv_types, "")


def _find_carriers(samples: list[SampleSegments]) -> dict[_Variant, dict[int, _Segment]]:
    """Return, for each variant, the segment of each carrier by sample index."""
    carriers: dict[_Variant, dict[int, _Segment]] = {}
    for sample_index, sample in enumerate(samples):
        chromosome, start, end = sample.intervals
        has_previous = np.append(False, chromosome[1:] == chromosome[:-1])[: len(sample)]
        columns = {
            # For a method without intervals, a breakpoint lies anywhere between two segments.
            "start_low": np.where(has_previous, np.roll(end, 1), start) + 1,
            "end_high": np.where(np.roll(has_previous, -1), np.roll(start, -1), end),
            **sample.columns,
            "expected": sample.normal_copy_number,
            "sv_type": _get_sv_types(sample),
        }
        variant_columns = (column[sample.variant_mask].tolist() for column in columns.values())
        for values in zip(*variant_columns, strict=True):
            segment = dict(zip(columns, values, strict=True))
            key = normalise_chromosome_name(segment["chromosome"])
            variant = _Variant(key, segment["start"] - 1, segment["end"], segment["sv_type"])
            carriers.setdefault(variant, {})[sample_index] = segment
    return carriers


def _format_site(variant: _Variant, segments: list[_Segment]) -> list[str]:
    """Return the columns from POS to INFO."""
    _, start, end, sv_type = variant
    position = max(start, 1)  # the base before the variant, if there is one
    info = [
        "IMPRECISE",
        f"SVTYPE={sv_type}",
        f"END={end}",
        f"SVLEN={position - end if sv_type == 'DEL' else end - position}",
        f"CIPOS={_format_breakpoint_interval(segments, 'start', position)}",
        f"CIEND={_format_breakpoint_interval(segments, 'end', end)}",
    ]
    if sv_type == "CNV":
        info.append("LOH")
    if genes := next((segment["genes"] for segment in segments if segment.get("genes")), None):
        # VCF 4.2 has no escape sequence for the delimiters of INFO.
        names = (re.sub("[;=%]", "_", sanitise_identifier(name)) for name in genes.split(","))
        info.append(f"GENES={','.join(names)}")
    quality = _format_quality(segments)
    return [str(position), ".", "N", f"<{sv_type}>", quality, "PASS", ";".join(info)]


def _format_breakpoint_interval(segments: list[_Segment], side: str, vcf_position: int) -> str:
    """Return the widest offsets of the carriers' intervals around their `side`, start or end.

    An interval stops at a gap in the probes: readers widen a variant by it, and would annotate a
    region that was never measured.
    """
    offsets = [0]
    for segment in segments:
        lowest = min(segment["covered_start"], segment["start"])
        highest = max(segment["covered_end"], segment["end"])
        bounds = [segment.get(f"{side}_{key}", segment[side]) for key in ("low", "high")]
        offsets += (np.array(bounds).clip(lowest, highest) - segment[side]).tolist()
    return f"{int(max(min(offsets), 1 - vcf_position))},{int(max(offsets))}"


def _format_quality(segments: list[_Segment]) -> str:
    """Return -10 log10 P(no carrier has the variant), or "." if the method has no probabilities."""
    probabilities = [
        # The called state excludes the normal one, so its confidence is also a bound.
        np.fmin(segment.get("normal_probability", np.nan), 1 - segment.get("confidence", np.nan))
        for segment in segments
    ]
    if np.isnan(probabilities).all():
        return "."
    probability = max(np.nanprod(probabilities), 10 ** (-MAX_QUALITY / 10))
    return f"{abs(10 * np.log10(probability)):.1f}"


def _format_carrier(segment: _Segment, fields: dict[str, tuple[str, str]]) -> str:
    copy_number, normal_copy_number = segment["copy_number"], segment["expected"]
    if normal_copy_number < 2:
        cells = ["1"]
    elif copy_number >= normal_copy_number:
        cells = ["./1"]  # a total copy number does not phase a gain
    else:
        cells = ["0/1" if copy_number else "1/1"]
    for column, number_format in fields.values():
        value = segment.get(column, np.nan)
        cells.append("." if np.isnan(value) else format(value, number_format))
    return ":".join(cells)


def _format_non_carrier(
    sample: SampleSegments, variants: Intervals, sv_types: np.ndarray
) -> np.ndarray:
    """Return the (variants,) GT:CN of a sample, where it does not have exactly that variant.

    GT is 0/0, even on a haploid chromosome, since AnnotSV takes every other value as a carrier. It
    is unknown where the sample has no segment, or has a similar variant. CN is omitted unless the
    sample's segments there agree.
    """
    variant_count = len(sv_types)
    index, segment_index, length = IntervalIndex(sample.intervals).find_overlaps(variants)
    is_same_type = _get_sv_types(sample)[segment_index] == sv_types[index]
    matching_length = np.bincount(index, length * is_same_type, variant_count)
    is_reference = matching_length < MIN_MATCHING_OVERLAP * np.bincount(
        index, length, variant_count
    )
    copy_number = sample.columns["copy_number"][segment_index]
    lowest, highest = np.full(variant_count, np.inf), np.full(variant_count, -np.inf)
    np.minimum.at(lowest, index, copy_number)
    np.maximum.at(highest, index, copy_number)
    # Cells share a few strings, since a cohort has millions of them.
    codes = np.where(lowest == highest, lowest, -1).astype(int)
    unique_codes, code_indices = np.unique(codes, return_inverse=True)
    suffixes = ["" if code < 0 else f":{code}" for code in unique_codes]
    cells = np.array(
        [[genotype + suffix for suffix in suffixes] for genotype in ("./.", "0/0")], object
    )
    return cells[is_reference.astype(int), code_indices]
