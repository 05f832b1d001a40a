"""Combines the genes of a gene track with those that a sample's file names."""

from collections.abc import Sequence

from crfcnv_core.genome.annotation import Gene, extract_genes, parse_gene_names
from crfcnv_core.genome.chromosomes import normalise_chromosome_name
from crfcnv_core.profile import Profile


def collect_genes(profile: Profile, gene_track: Sequence[Gene]) -> list[Gene]:
    """Return the genes of `gene_track`, then the other genes that the probes of `profile` name.

    The track's span takes precedence, since probes may cover only part of a gene. Placeholder
    names, such as `Antitarget`, are omitted from both sources.
    """
    track_genes = [gene for gene in gene_track if parse_gene_names([gene.name])]
    track_keys = set(map(_get_gene_key, track_genes))
    file_genes = [gene for gene in extract_genes(profile) if _get_gene_key(gene) not in track_keys]
    return track_genes + file_genes


def _get_gene_key(gene: Gene) -> tuple[str, str]:
    return normalise_chromosome_name(gene.chromosome), gene.name.upper()
