"""Inference of a column's role from its header, ignoring case, spaces and punctuation."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

# Space-separated headers for each role, in order of preference.
ALLELE_HEADERS = {
    "baf": "baf ballelefreq ballelefrequency",
    "germline_genotype": "germlinegenotype",
    "ref_count": "refcount",
    "alt_count": "altcount",
    "normal_ref_count": "normalrefcount",
    "normal_alt_count": "normalaltcount",
}
ROLE_HEADERS = {
    "sample": "sample sampleid samplename subject subjectid patient patientid individual cellline "
    "case caseid specimen specimenid",
    "chromosome": "chromosome chrom chr contig seqnames seqname chromosomename chrname chromname "
    "chrid scaffold chrs space",
    "start": "start chromstart startpos startposition chrstart binstart locstart begin from",
    "end": "end chromend endpos endposition chrend binend locend stop chrstop to",
    "position": "position pos physicalposition chrposition genomicposition chromosomeposition "
    "chromosomalposition maploc mapinfo bp basepair coordinate location midpoint",
    "locus": "systematicname locus region interval",
    "weight": "weight weights",
    "copy_number": "copynumber cn truth truecopynumber truecn totalcn",
    "gene": "gene genes genename genesymbol symbol",
    "gc": "gc gccontent gcfraction gcpercent percentgc pctgc",
    "mappability": "mappability map",
    "build": "build genomebuild assembly genome",
    "use": "use valid",
    "blacklist": "blacklist",
    "on_target": "ontarget",
    **ALLELE_HEADERS,
}
# The role of a value column is its scale. "auto" means that the header implies none.
SCALE_HEADERS = {
    "log2": "log2 log2ratio log2ratios log2copyratio log2r logr logrratio lrr logratio "
    "log2foldchange log2fc logfc ratiocorrected log2value",
    "log10": "log10 log10ratio",
    "copies": "linearcopyratio",
    "auto": "ratio copyratio value datavalue signal",
    "depth": "depth meandepth readdepth coverage meancoverage cov",
    "counts": "count counts readcount readcounts reads",
}
# Headers of columns that may be numeric but never hold a sample's values.
METADATA_HEADER = re.compile(
    r"|unnamed\d*|x|index|indexlevel\d|row|rowid|id|no|number|order|posorder|names?|feature|"
    r"(probe|clone|snp|bin|marker|bac)(id|name|setid)?|strand|width|length|size|bases|residual|"
    r"rmask|spread|score|band|cytoband|arm|flag|notes?|comments?|.*(baf|ballelefreq|gtype)|"
    r"(adj)?[pq]val(ue)?|padj|fdr|zscore|(exon|gene|target)(id|no|num|number|index)|exon|"
    r"improperpairs|.*weightedlog2ratio.*|(normal)?(ref|alt)count|minorcopynumber"
)
# Headers that occur only in tables of segments.
SEGMENT_HEADERS = {
    "probes",
    "nummark",
    "numprobes",
    "nummarkers",
    "segmean",
    "segmentmean",
    "numpointscopyratio",
}
BASES_PER_UNIT = {"bp": 1, "kb": 1_000, "mb": 1_000_000}
UNIT_SUFFIX = re.compile(f"(in)?({'|'.join(BASES_PER_UNIT)})$")


class _HeaderMatch(NamedTuple):
    role: str
    rank: int  # 0 for the role's preferred header


_HEADER_MATCHES = {
    header: _HeaderMatch(role, rank)
    for role, headers in (ROLE_HEADERS | SCALE_HEADERS).items()
    for rank, header in enumerate(headers.split())
}


@lru_cache(maxsize=1 << 16)  # each header is normalised by many steps
def normalise_header(name: str) -> str:
    """Return `name` in lower case, with only its letters and digits."""
    return re.sub(r"[\W_]", "", name.lower().replace("₂", "2"))


def infer_column_role(name: str) -> str | None:
    """Return the role or scale that the header `name` implies, or None."""
    match = _match_header(name)
    return match.role if match else None


def find_column_roles(header: list[str]) -> dict[str, int]:
    """Return the index in `header` of the preferred column for each role and scale present."""
    matches = [
        (match, index) for index, name in enumerate(header) if (match := _match_header(name))
    ]
    return {match.role: index for match, index in sorted(matches, reverse=True)}


def get_bases_per_unit(name: str) -> int:
    """Return the unit, in bases, of a coordinate column whose header may end in kb or Mb."""
    return BASES_PER_UNIT.get(normalise_header(name)[-2:], 1)


def split_sample_prefix(name: str) -> Iterator[tuple[str, str]]:
    """Yield each way to read the header `name` as a sample name and a normalised header."""
    if match := re.fullmatch(r"([^(]+)\((.+)\)", name):  # as in `Log2Ratio (NA12878.cychp)`
        yield match[2], normalise_header(match[1])
    for separator in re.finditer(r"(?<=.)[\s._:]+", name):
        yield name[: separator.start()], normalise_header(name[separator.end() :])


def split_sample_and_scale(name: str) -> tuple[str, str] | None:
    """Parse a header such as `NA12878.Log R Ratio`, `tumour_depth` or `log2(T/N)`.

    Returns:
        The sample name and the scale, or None if `name` does not give both.
    """
    if is_metadata_column(name):
        return None
    if re.match(r"(?i)log2\s*\(", name):
        return name, "log2"
    for sample, key in split_sample_prefix(name):
        match = _HEADER_MATCHES.get(key)
        if match and match.role in SCALE_HEADERS:
            return sample, match.role
    return None


def is_metadata_column(name: str) -> bool:
    """Return whether the header `name` is empty or denotes an identifier, flag or statistic."""
    return bool(METADATA_HEADER.fullmatch(normalise_header(name)))


def is_known_column(name: str) -> bool:
    """Return whether the cell `name` is a recognised header."""
    if not name.strip("0123456789.-"):  # fast path: most cells are numbers
        return False
    key = normalise_header(name)
    if _match_header(name) or key in SEGMENT_HEADERS:
        return True
    return len(key) > 1 and bool(METADATA_HEADER.fullmatch(key))  # "X" is also a chromosome


def _match_header(name: str) -> _HeaderMatch | None:
    key = normalise_header(name)
    unitless_match = _HEADER_MATCHES.get(UNIT_SUFFIX.sub("", key))
    if unitless_match and unitless_match.role in {"position", "start", "end"}:
        return unitless_match
    return _HEADER_MATCHES.get(key)
