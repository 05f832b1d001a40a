"""The tables that bioframe ships for each genome build, and the contig lengths in them."""

import csv
from collections.abc import Iterable, Mapping
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from crfcnv_core.genome.assemblies import normalise_build_name
from crfcnv_core.genome.chromosomes import normalise_chromosome_name


def find_contig_lengths(build: str | None, contigs: Iterable[str]) -> dict[str, int]:
    """Return the length in bases of each of `contigs` that `build` has, in any spelling."""
    return match_contig_lengths(_load_contig_lengths(build), contigs)


def match_contig_lengths(lengths: Mapping[str, int], contigs: Iterable[str]) -> dict[str, int]:
    """Key `lengths`, whose names are normalised, by those of `contigs` that it has."""
    keys = {contig: normalise_chromosome_name(contig) for contig in contigs} if lengths else {}
    return {contig: lengths[key] for contig, key in keys.items() if key in lengths}


@cache
def _load_contig_lengths(build: str | None) -> dict[str, int]:
    return {
        normalise_chromosome_name(name): int(row["length"])
        for row in read_build_table(build, "seqinfo")
        for name in (row["name"], *row["aliases"].split(","))
    }


def read_build_table(build: str | None, kind: str) -> list[dict[str, str]]:
    """Return the rows of the "seqinfo" or "cytoband" table of `build`: none if it is absent.

    The file is read directly, since importing bioframe takes longer than calling most samples.
    """
    if not build:
        return []
    spec = find_spec("bioframe")
    assert spec and spec.origin
    paths = {path.name.lower(): path for path in Path(spec.origin).parent.glob("io/data/*.tsv")}
    path = paths.get(f"{normalise_build_name(build)}.{kind}.tsv".lower())
    return list(csv.DictReader(path.read_text().splitlines(), delimiter="\t")) if path else []
