"""The supported input formats, and their detection."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from crfcnv_core.io.columns import normalise_header
from crfcnv_core.io.table import Table
from crfcnv_core.io.wig import WIGGLE_PREAMBLE

INTERVAL_ROLES = ("chromosome", "start", "end")


@dataclass(frozen=True)
class InputFormat:
    """How a format is recognised, and what it specifies about a table.

    Attributes:
        title: Name for messages.
        suffix_pattern: Regular expression for the file suffixes that identify the format.
        signature: Space-separated regular expressions, each of which matches a normalised header.
        predicate: Identifies a format that has neither a suffix nor a signature of its own.
        coordinate_base: Number of a chromosome's first base, 0 or 1; None if unspecified.
        scale: Scale of the values, which overrides that implied by their header.
        value_headers: The scale of each normalised header that may hold the values, in order of
            preference. A sample's name may precede the header.
        value_index: Index of the only value column, if its header does not identify it.
        column_order: Roles of the leading columns, if their headers do not give them.
        flag_headers: Space-separated normalised headers of columns that are 0 for usable probes.
        saturation_headers: The same for each channel's saturation flag.
        has_sample_headers: Whether a value column's header names its sample even if it is alone.
        has_bin_starts: Whether a row's only position is the start of a fixed-width bin.
        has_replicates: Whether probes with the same coordinates are replicates.
        has_logged_depth: Whether depth that is not in whole numbers is on the log2 scale.
        is_corrected: Whether the values already account for the depth and GC columns.
        is_track: Whether equal bins may be merged into one row, and empty bins omitted.
    """

    title: str
    suffix_pattern: str = ""
    signature: str = ""
    predicate: Callable[[Table], bool] | None = None
    coordinate_base: int | None = None
    scale: str | None = None
    value_headers: Mapping[str, str] = field(default_factory=dict)
    value_index: int | None = None
    column_order: tuple[str, ...] = ()
    flag_headers: str = ""
    saturation_headers: str = ""
    has_sample_headers: bool = False
    has_bin_starts: bool = False
    has_replicates: bool = False
    has_logged_depth: bool = False
    is_corrected: bool = False
    is_track: bool = False

    def matches_file(self, file_name: str, header_keys: set[str]) -> bool:
        """Return whether `file_name` or the normalised `header_keys` identify this format."""
        if self.suffix_pattern and re.search(rf"\.({self.suffix_pattern})$", file_name, re.I):
            return True
        header_lines = "\n".join(header_keys)
        patterns = self.signature.split()
        return bool(patterns) and all(re.search(f"(?m)^({p})$", header_lines) for p in patterns)


def _parse_integer_cells(table: Table, *column_indices: int) -> list[list[int]]:
    """Return the cells of the preview rows that hold an integer in each of the columns."""
    rows = ([row[index] for index in column_indices] for row in table.preview_rows)
    return [
        list(map(int, row)) for row in rows if all(re.fullmatch(r"\d{1,18}", cell) for cell in row)
    ]


def _is_bedtools_coverage(table: Table) -> bool:
    """It appends the read count, covered bases, interval width and covered fraction to BED."""
    if table.has_header or len(table.header) < len(INTERVAL_ROLES) + 4:
        return False
    rows = _parse_integer_cells(table, 1, 2, -2)
    return bool(rows) and all(end - start == width for start, end, width in rows)


def _has_no_end_column(table: Table) -> bool:
    """Detect samtools depth, whose third column is mostly below the position."""
    if table.has_header or len(table.header) <= len(INTERVAL_ROLES):
        return not table.has_header
    rows = _parse_integer_cells(table, 1, 2)
    return 2 * sum(third < position for position, third in rows) > len(rows)


GENERIC_TABLE = InputFormat("a table")
BED = InputFormat("a BED table", suffix_pattern="bed", signature="chromstart", coordinate_base=0)
BEDGRAPH = InputFormat(
    "a bedGraph track",
    suffix_pattern="bedgraph|bdg|bg",
    predicate=lambda table: "type=bedgraph" in table.preamble.lower(),
    coordinate_base=0,
    is_track=True,
)
ICHORCNA_BINS = InputFormat(
    "ichorCNA bins",
    signature="chr start end .+event .+logr",
    coordinate_base=1,
    value_headers={"logr": "log2"},
    has_sample_headers=True,
    is_corrected=True,
)
# The first match is used.
INPUT_FORMATS = (
    InputFormat(
        "a wiggle track",
        predicate=lambda table: table.preamble == WIGGLE_PREAMBLE,
        coordinate_base=1,
        is_track=True,
    ),
    InputFormat(
        "CNVkit coverage",
        suffix_pattern="cnn",
        coordinate_base=0,
        value_headers={"depth": "depth", "log2": "log2-depth"},
    ),
    InputFormat(
        "CNVkit bins",
        suffix_pattern="cnr",
        signature="chromosome start end gene log2 weight",
        coordinate_base=0,
        value_headers={"log2": "log2"},
        is_corrected=True,
    ),
    InputFormat("GATK copy ratios", signature="contig start end log2copyratio", coordinate_base=1),
    InputFormat(
        "GATK linear copy ratios", signature="contig start end linearcopyratio", coordinate_base=1
    ),
    InputFormat("GATK read counts", signature="contig start end count", coordinate_base=1),
    InputFormat(
        "GATK or PureCN target coverage",
        signature="target totalcoverage|averagecoverage",
        coordinate_base=1,
        value_headers={"meancvg": "depth", "averagecoverage": "depth", "totalcoverage": "counts"},
        has_sample_headers=True,
    ),
    InputFormat(
        "Picard target coverage",
        signature="chrom start end meancoverage normalizedcoverage",
        coordinate_base=1,
        value_headers={"meancoverage": "depth"},
    ),
    InputFormat(
        "DRAGEN targets",
        signature="contig start stop name",
        coordinate_base=0,
        has_sample_headers=True,
    ),
    InputFormat(
        "COBALT ratios",
        signature="chromosome position tumorgcratio",
        coordinate_base=1,
        value_headers={"tumorgcratio": "ratio"},
        has_bin_starts=True,
        is_corrected=True,
    ),
    InputFormat(
        "Control-FREEC ratios",
        signature="chromosome start ratio medianratio",
        coordinate_base=1,
        value_headers={"ratio": "ratio"},
        has_bin_starts=True,
        is_corrected=True,
    ),
    InputFormat(
        "VarScan copy ratios",
        signature="chrom chrstart chrstop normaldepth tumordepth",
        coordinate_base=1,
        value_headers={"adjustedlogratio": "log2", "log2ratio": "log2"},
    ),
    InputFormat(
        "WisecondorX bins",
        signature="chr start end id ratio zscore",
        coordinate_base=1,
        value_headers={"ratio": "log2"},
        is_corrected=True,
    ),
    ICHORCNA_BINS,
    InputFormat(
        "ichorCNA corrected depth",
        signature="chr start end log2tnratiocorrected",
        coordinate_base=1,
        value_headers={"log2tnratiocorrected": "log2"},
        is_corrected=True,
    ),
    InputFormat(
        "QDNAseq bins",
        signature="feature chromosome start end",
        coordinate_base=1,
        has_sample_headers=True,
        has_logged_depth=True,
    ),
    InputFormat("ASCAT log ratios", signature="chrs pos", has_sample_headers=True),
    InputFormat(
        "a deepTools summary",
        predicate=lambda table: table.header[:1] == ["#'chr'"],
        coordinate_base=0,
        has_sample_headers=True,
    ),
    InputFormat(
        "an IGV .igv file",
        suffix_pattern="igv",
        coordinate_base=0,
        column_order=(*INTERVAL_ROLES, "probe"),
        has_sample_headers=True,
    ),
    InputFormat(
        "an IGV .cn file",
        suffix_pattern="cn",
        signature="snp chromosome physicalposition",
        coordinate_base=0,
        column_order=("probe", "chromosome", "position"),
        has_sample_headers=True,
    ),
    InputFormat(
        "mosdepth regions",
        suffix_pattern=r"regions\.bed",
        coordinate_base=0,
        scale="depth",
        value_index=-1,
    ),
    InputFormat(
        "Agilent Feature Extraction",
        signature="featurenum systematicname logratio",
        coordinate_base=1,
        scale="log10",
        flag_headers="controltype gisfeatnonunifol risfeatnonunifol",
        saturation_headers="gissaturated rissaturated",
        has_replicates=True,
    ),
    InputFormat(
        "Affymetrix copy-number data",
        signature="probeset(name|id)? chromosome .*log2ratio.*",
        coordinate_base=1,
        has_sample_headers=True,
    ),
    InputFormat(
        "SNP-array signal",
        signature="(snp)?name chr position|.+logrratio",
        coordinate_base=1,
        has_sample_headers=True,
    ),
    InputFormat(
        "bedtools coverage",
        predicate=_is_bedtools_coverage,
        coordinate_base=0,
        scale="counts",
        value_index=-4,
    ),
    BEDGRAPH,
    BED,
    InputFormat(
        "a table with no header",
        predicate=_has_no_end_column,
        coordinate_base=1,
        column_order=("chromosome", "position"),
    ),
)


def detect_format(file_name: str, table: Table) -> InputFormat:
    """Return the format of `table`. `file_name` must have no compression suffix."""
    header_keys = set(map(normalise_header, table.header))
    for file_format in INPUT_FORMATS:
        predicate = file_format.predicate
        if file_format.matches_file(file_name, header_keys) or (predicate and predicate(table)):
            return file_format
    return GENERIC_TABLE if table.has_header else BED
