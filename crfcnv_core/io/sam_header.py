"""The sequence dictionary in a SAM-style header, such as GATK writes above its tables."""

import re
from collections.abc import Iterable

from crfcnv_core.genome.chromosomes import normalise_chromosome_name
from crfcnv_core.genome.reference_tables import match_contig_lengths

SEQUENCE_PATTERN = re.compile(r"(?m)^@SQ(?=.*\tSN:(\S+))(?=.*\tLN:([1-9]\d{0,11})\b)")


def parse_contig_lengths(header: str, contigs: Iterable[str]) -> dict[str, int]:
    """Return the length in bases of each of `contigs` that `header` lists, in any spelling."""
    records = SEQUENCE_PATTERN.findall(header)
    lengths = {normalise_chromosome_name(name): int(length) for name, length in records}
    return match_contig_lengths(lengths, contigs)
