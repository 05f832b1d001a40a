"""Chromosome names: their canonical form, their order, and which of them are autosomes."""

import re
from functools import lru_cache
from typing import Any, Literal

import numpy as np

Sex = Literal["unknown", "female", "male"]

HUMAN_NUMERIC_CODES = {"23": "X", "24": "Y", "25": "XY", "26": "MT"}  # as in PLINK
AFFYMETRIX_CODES = {"24": "X", "25": "Y", "26": "MT"}
# Human chromosomes by unversioned accession: RefSeq's and GenBank's for GRCh37 and GRCh38, and
# RefSeq's for T2T-CHM13. Each series is consecutive.
HUMAN_ACCESSIONS = {"NC_012920": "MT", "J01415": "MT"} | {
    f"{prefix}{first_number + index:06}": name
    for prefix, first_number in [("NC_", 1), ("CM", 663), ("NC_", 60925)]
    for index, name in enumerate([*map(str, range(1, 23)), "X", "Y"])
}

# Includes the unplaced, alternative and decoy contigs of human assemblies, of arbitrary depth.
NON_AUTOSOME = re.compile(
    r"X|Y|XY|MT?|UN_.+|.+_(RANDOM|ALT|FIX|DECOY|HAP\d+)|(GL|KI)\d{6}\.\d|HLA-.+|HS37D5|EBV|"
    r"N[TW]_\d+\.\d+"
)


def normalise_chromosome_name(chromosome: str) -> str:
    """Return the key on which spellings of `chromosome` agree: no `chr` or padding, upper case.

    A human accession such as NC_000023.11 gives the key of its chromosome.
    """
    name = chromosome.strip().upper().removeprefix("CHR")
    if name.isdecimal():
        return name.lstrip("0") or "0"
    return HUMAN_ACCESSIONS.get(name.partition(".")[0], name)


def is_accession(chromosome: str) -> bool:
    """Return whether the name `chromosome` is the accession of a human chromosome."""
    return chromosome.upper().partition(".")[0] in HUMAN_ACCESSIONS


def is_autosome(chromosome: str) -> bool:
    """Return whether the name `chromosome`, in any spelling, is that of an autosome."""
    return not NON_AUTOSOME.fullmatch(normalise_chromosome_name(chromosome))


@lru_cache(maxsize=8)
def select_autosomes(chromosomes: tuple[str, ...]) -> np.ndarray:
    """Choose the chromosomes from which a sample's baseline is estimated.

    Args:
        chromosomes: All the sample's chromosome names. Among Roman numerals, X is the tenth.

    Returns:
        (chromosomes,) mask of the autosomes, or of every chromosome if there is no autosome.
    """
    names = [normalise_chromosome_name(name) for name in chromosomes]
    has_roman_numerals = "IX" in names or "XI" in names
    mask = [is_autosome(name) or (has_roman_numerals and name == "X") for name in names]
    return np.array(mask, bool) if any(mask) else np.ones(len(names), bool)


@lru_cache(maxsize=1024)  # every sample of a cohort sorts the same names
def get_chromosome_sort_key(chromosome: str) -> tuple[Any, ...]:
    """Return a key that orders the name `chromosome`: numbers, X, Y, then the rest naturally."""
    name = normalise_chromosome_name(chromosome)
    parts = [int(part) if part.isdecimal() else part for part in re.split(r"(\d+)", name)]
    group = 0 if name.isdecimal() else 1 if name in {"X", "Y"} else 2
    return group, parts, chromosome
