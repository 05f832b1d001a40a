"""The report's rows of calls and its summary of a case, as plain text for `report.js`."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from crfcnv_core.annotation.annotator import Annotator
from crfcnv_core.annotation.tables import STATUSES, classify_segments
from crfcnv_core.calls import CalibrationQuality, Calls
from crfcnv_core.genome.annotation import parse_gene_names
from crfcnv_core.genome.regions import Region
from crfcnv_core.io.segments import SampleSegments
from crfcnv_core.methods import METHODS
from crfcnv_core.preprocessing.noise import estimate_noise_sd
from crfcnv_dashboard.figures.track_data import BASES_PER_MB

# Limits that keep a row and the summary short, set by eye. The search finds any other gene.
MAX_ROW_GENES = 10
MAX_FINDING_GENES = 4
MAX_FINDINGS = 6  # of each status
FOCAL_STATUSES = STATUSES[:2]  # listed by amplitude, and the others by length
ROW_COLUMNS = (
    *("chromosome", "start", "end", "probes", "copy_number", "minor_copy_number", "cell_fraction"),
    *("log2", "confidence", "cytoband", "iscn", "review", "comment"),
)

type Row = dict[str, Any]


def describe_case(calls_by_method: Mapping[str, Calls], annotator: Annotator) -> dict[str, Any]:
    """Describe one sample.

    Returns:
        "variants": a row for each listed call of every method. "summaries": by method, "facts"
        as (title, text) pairs, "findings" as (status, calls, omitted count), and "notes".
    """
    profile = next(iter(calls_by_method.values())).profile
    targeted_genes = set() if profile.gene is None else set(parse_gene_names(profile.gene))
    calibrated_calls = next(
        (c for c in calls_by_method.values() if isinstance(c.quality, CalibrationQuality)), None
    )
    variants: list[Row] = []
    summaries = {}
    for method, calls in calls_by_method.items():
        segments = annotator.annotate(calls)
        rows = _list_rows(calls, segments, targeted_genes)
        variants += rows
        summaries[method] = {
            "facts": _list_calibration_facts(calls, calibrated_calls)
            + _list_facts(calibrated_calls or calls, segments),
            "findings": _list_findings(rows, targeted_genes),
            "notes": list(map(str, (*calls.notes, *segments.notes))),
        }
    return {"variants": variants, "summaries": summaries}


def _list_rows(
    calls: Calls, segments: SampleSegments, targeted_genes: Collection[str]
) -> list[Row]:
    """The variants and the reviewed calls. Genes that the assay targets are named first."""
    columns = {name: segments.columns[name] for name in ROW_COLUMNS if name in segments.columns}
    columns |= {
        "status": np.array(STATUSES)[classify_segments(segments)],
        "chromosome_index": segments.align_values(calls.chromosome_index),
        "left": (columns["start"] - 1) / BASES_PER_MB,
        "right": columns["end"] / BASES_PER_MB,
        "genes": segments.get_column("genes", ""),
        "tracks": _format_overlaps(segments),
    }
    is_listed = segments.variant_mask | (segments.get_column("review", "") != "")
    rows = []
    for values in zip(*(column[is_listed].tolist() for column in columns.values()), strict=True):
        row = dict(zip(columns, values, strict=True), method=calls.method)
        genes = sorted(filter(None, row["genes"].split(",")), key=lambda g: g not in targeted_genes)
        rows.append(row | {"genes": genes[:MAX_ROW_GENES], "gene_count": len(genes)})
    return rows


def _format_overlaps(segments: SampleSegments) -> np.ndarray:
    """Return (segments,) text such as "common 75%", for the tracks that overlap each segment."""
    phrases: list[list[str]] = [[] for _ in range(len(segments))]
    for name, fractions in segments.columns.items():
        if name.startswith("overlap_"):
            for index in np.flatnonzero(fractions):
                phrases[index].append(
                    f"{name.removeprefix('overlap_')} {100 * fractions[index]:.3g}%"
                )
    return np.array(list(map(", ".join, phrases)), object)


def _list_calibration_facts(calls: Calls, calibrated_calls: Calls | None) -> list[tuple[str, str]]:
    """Purity, ploidy and sex, from `calibrated_calls` since most methods estimate none of them."""
    source = calibrated_calls or calls
    quality = source.get_quality_columns()
    purity, ploidy = quality.get("purity", "not estimated"), quality.get("ploidy", "not estimated")
    if not isinstance(purity, str):
        purity = f"{purity:.0%}"
        if np.isfinite(quality.get("purity_low", np.nan)):
            purity += f" ({quality['purity_low']:.0%} to {quality['purity_high']:.0%})"
    if not isinstance(ploidy, str):
        ploidy = f"{ploidy:.1f}"
    elif source.profile.alleles is None:
        ploidy = "not measured: no allele fractions"
    suffix = "" if source.method == calls.method else f", by {METHODS[source.method].title}"
    sex = str(quality.get("sex", source.profile.sex))
    return [(f"Purity{suffix}", purity), (f"Ploidy{suffix}", ploidy), ("Sex", sex)]


def _list_facts(calls: Calls, segments: SampleSegments) -> list[tuple[str, str]]:
    """The noise is that of `calls`, so that all methods' summaries can state the same value."""
    profile = calls.profile
    if not len(profile):
        return [("Quality", "no values, so not analysed")]
    quality = segments.get_quality_columns()
    noise = calls.get_quality_columns().get("noise") or estimate_noise_sd(profile.log2)
    missing = profile.missing_count / (len(profile) + profile.missing_count)
    return [
        ("Quality", f"noise {noise:.2f}; {len(profile):,} probes, {missing:.1%} missing"),
        ("Genome altered", f"{quality['fraction_genome_altered']:.1%}"),
        ("Build", segments.build or "not stated"),
    ]


def _list_findings(rows: list[Row], targeted_genes: Collection[str]) -> list[tuple[str, list, int]]:
    def compute_priority(row: Row) -> tuple[bool, float]:
        if row["status"] not in FOCAL_STATUSES:
            return False, row["end"] - row["start"]
        return any(gene in targeted_genes for gene in row["genes"]), abs(row["log2"])

    findings = []
    for status in STATUSES[:-1]:
        matches = [row for row in rows if row["status"] == status]
        matches.sort(key=compute_priority, reverse=True)
        listed = [
            {key: row[key] for key in ("chromosome_index", "left", "right")}
            | {"text": _format_finding(row)}
            for row in matches[:MAX_FINDINGS]
        ]
        if listed:
            findings.append((status[0].upper() + status[1:], listed, len(matches) - len(listed)))
    return findings


def _format_finding(row: Row) -> str:
    region = Region(row["chromosome"], row["start"] - 1, row["end"])
    details = [region.formatted_size]
    if row["status"] == "amplified":
        details.append(f"{row['copy_number']} copies")
    text = f"{row.get('cytoband') or region} ({', '.join(details)})"
    if row["genes"] and (row["status"] in FOCAL_STATUSES or row["gene_count"] <= MAX_FINDING_GENES):
        ellipsis = ", …" if row["gene_count"] > MAX_FINDING_GENES else ""
        text = f"{', '.join(row['genes'][:MAX_FINDING_GENES])}{ellipsis} at {text}"
    return text
