"""The genes of many samples, and their gene-by-sample matrix."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from crfcnv_core.annotation.annotator import Annotator
from crfcnv_core.annotation.tables import (
    STATUSES,
    classify_segments,
    select_gene_overlaps,
    sort_genes,
)
from crfcnv_core.cohort.segments import CohortSegments
from crfcnv_core.diagnostics import InputError, Option
from crfcnv_core.genome.annotation import Gene
from crfcnv_core.genome.overlaps import Intervals
from crfcnv_core.io.segments import SampleSegments
from crfcnv_core.profile import Profile
from crfcnv_core.states import NEUTRAL

# cBioPortal's discrete copy number of each status.
STATUS_CODES = {
    "homozygously deleted": -2,
    "lost": -1,
    "neutral": 0,
    "gained": 1,
    "amplified": 2,
    "LOH": 0,
}


def collect_genes_by_build(
    profiles: Iterable[Profile], annotator: Annotator
) -> dict[str | None, list[Gene]]:
    """Return, for each build of `profiles`, every gene that `annotator` lists for any of them."""
    genes_by_build: dict[str | None, list[Gene]] = {}
    for profile in profiles:
        if profile.build not in genes_by_build or profile.gene is not None:
            genes = genes_by_build.setdefault(profile.build, [])
            add_new_genes(genes, annotator.list_genes(profile)[0])
    return genes_by_build


def add_new_genes(genes: list[Gene], candidates: Iterable[Gene]) -> None:
    """Append to `genes` those of `candidates` whose names it lacks."""
    known_names = {gene.name for gene in genes}
    genes += [gene for gene in candidates if gene.name not in known_names]


def build_gene_matrix(
    cohort: CohortSegments, genes: Sequence[Gene]
) -> tuple[np.ndarray, np.ndarray]:
    """Code the status of each gene in each sample, as the gene table gives it.

    Returns:
        The (genes,) unique names in genome order, and the (genes, samples) values of STATUS_CODES,
        or NaN where no segment covers a gene. Genes that no sample covers are left out.

    Raises:
        InputError: There are no genes, or the cohort covers none of them.
    """
    if not genes:
        raise InputError(
            "The gene matrix cannot be made, since no genes are known; give a BED or GTF file as ",
            Option("genes"),
            ", or hg19 or hg38 as ",
            Option("build"),
            ".",
        )
    genes = sort_genes(genes)
    names, intervals = np.array([gene.name for gene in genes], object), Intervals.from_rows(genes)
    codes = np.array([STATUS_CODES[status] for status in STATUSES])
    matrix = np.full((len(genes), len(cohort.sample_names)), np.nan, np.float32)
    for column, sample in zip(matrix.T, _iter_samples(cohort), strict=True):
        (gene_index, segment_index, _), rows = select_gene_overlaps(sample, intervals)
        column[gene_index[rows]] = codes[classify_segments(sample)[segment_index[rows]]]
    covered = np.flatnonzero(np.isfinite(matrix).any(axis=1))
    if not len(covered):
        raise InputError(f"No segment overlaps any of the {len(genes):,} genes; check their build.")
    _, first_indices = np.unique(names[covered], return_index=True)
    rows = covered[np.sort(first_indices)]
    return names[rows], matrix[rows]


def _iter_samples(cohort: CohortSegments) -> Iterator[SampleSegments]:
    """Where a segment has no copy number, its level stands for one."""
    bounds = cohort.rows["sample_index"].searchsorted(np.arange(1, len(cohort.sample_names)))
    for name, rows in zip(cohort.sample_names, np.split(cohort.rows, bounds), strict=True):
        level = rows["level"].astype(int)
        copy_number = np.where(np.isnan(rows["copy_number"]), level, rows["copy_number"]).astype(
            int
        )
        columns = {
            "chromosome": np.array(cohort.chromosomes, object)[rows["chromosome_index"]],
            "start": rows["start"] + 1,
            "end": rows["end"],
            "log2": rows["log2"],
            "copy_number": copy_number,
        }
        baseline = copy_number - level + NEUTRAL
        yield SampleSegments(name, "", cohort.build, columns, baseline, level != NEUTRAL)
