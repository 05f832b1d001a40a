"""Canonical spellings of missing values, chromosome names and copy numbers."""

import re
from collections.abc import Callable

import numpy as np

from crfcnv_core.genome.annotation import MISSING_TEXT
from crfcnv_core.genome.assemblies import HUMAN_BUILDS
from crfcnv_core.genome.chromosomes import (
    AFFYMETRIX_CODES,
    HUMAN_NUMERIC_CODES,
    is_accession,
    normalise_chromosome_name,
)

COPY_NUMBER_TERMS = {
    **dict.fromkeys(["homdel", "deep loss", "deep deletion", "homozygous deletion"], 0),
    **dict.fromkeys(["loss", "del", "deletion", "hetd", "monosomy"], 1),
    **dict.fromkeys(["neutral", "neut", "normal", "diploid"], 2),
    **dict.fromkeys(["gain", "dup", "duplication", "trisomy"], 3),
    **dict.fromkeys(["amp", "amplification"], 4),
}
# In bases. Neither XY nor MT has a probe here, unlike chromosomes 25 and 26 of other species.
NON_PSEUDOAUTOSOMAL_RANGE = (10**7, 5 * 10**7)


def is_missing(cell: str) -> bool:
    """Return whether `cell` is empty or a missing-value marker such as NA."""
    return cell.strip().lower() in MISSING_TEXT


def parse_copy_number(cell: str) -> float | None:
    """Parse a label such as `3`, `CN3` or `gain`.

    Returns:
        The copy number; NaN if `cell` is missing; None if it is not a copy number.
    """
    text = cell.strip().lower()
    if match := re.fullmatch(r"(?:cn[ =]?)?\+?(\d{1,6})(?:[.,]0*)?", text):
        return float(match[1])
    return np.nan if text in MISSING_TEXT else COPY_NUMBER_TERMS.get(text)


def canonicalise_chromosome_names(
    names: list[str], build: str | None, get_positions: Callable[[int], np.ndarray]
) -> tuple[list[str], list[str]]:
    """Choose one spelling for each chromosome of a file.

    Args:
        names: The distinct chromosome names, as written.
        build: Genome build. If it is human or None, numbers from 23 may be codes for X and Y.
        get_positions: Returns the positions on the chromosome with the given index in `names`.

    Returns:
        The canonical spelling of each name ("" for unmapped probes), and notes for the user.
    """
    keys = [_normalise_integer(normalise_chromosome_name(name)) for name in names]
    notes = []
    codes = _choose_numeric_codes(keys, build, get_positions)
    if used_codes := sorted(codes.keys() & keys):
        keys = [codes.get(key, key) for key in keys]
        listing = ", ".join(f"{code} as {codes[code]}" for code in used_codes)
        notes.append(f"Took chromosome {listing}; for another species, name its build.")
    spellings = {"0": ""}
    # Sorting makes the choice between two spellings independent of row order.
    for name, key in sorted(zip(names, keys, strict=True), reverse=True):
        spellings.setdefault(key, _choose_spelling(name, key))
    return [spellings[key] for key in keys], notes


def _normalise_integer(key: str) -> str:
    """Convert 01, 1.0 and 1.000E+00 to 1, and leave other text unchanged."""
    if re.fullmatch(r"\d{1,9}(\.0+)?|\d\.\d+E\+?0?[01]", key):
        return f"{float(key):.0f}"
    return key


def _choose_numeric_codes(
    keys: list[str], build: str | None, get_positions: Callable[[int], np.ndarray]
) -> dict[str, str]:
    """Return PLINK's codes, those of Affymetrix (which skips 23), or none."""
    may_be_human = build is None or build in HUMAN_BUILDS.values()
    max_number = max((int(key) for key in keys if key.isdecimal()), default=0)
    if not may_be_human or "X" in keys or max_number > 22 + len(HUMAN_NUMERIC_CODES):
        return {}
    if "23" not in keys and "24" in keys and len(keys) > 1:
        return AFFYMETRIX_CODES
    low, high = NON_PSEUDOAUTOSOMAL_RANGE
    positions = (get_positions(index) for index, key in enumerate(keys) if key in {"25", "26"})
    has_long_autosome = any(((low < values) & (values < high)).any() for values in positions)
    is_incomplete = max_number > 24 and "23" not in keys
    return {} if has_long_autosome or is_incomplete else HUMAN_NUMERIC_CODES


def _choose_spelling(name: str, key: str) -> str:
    if is_missing(name) or name.startswith("#"):
        return ""
    # Plant genomes use Chr1 and Chr01, which must still match the user's other files.
    is_valid_as_written = name[:3] in {"Chr", "chr"} and name[3:].lstrip("0") == key
    is_standard_chromosome = key.isdecimal() or key in {"X", "Y", "XY", "M", "MT"}
    if is_valid_as_written or not is_standard_chromosome or is_accession(name):
        return name
    return f"chr{key}" if name.lower().startswith("chr") else key
