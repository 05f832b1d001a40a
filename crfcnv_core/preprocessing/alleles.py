"""Joining SNPs to a profile's probes, with the genotypes that a matched normal gives."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from crfcnv_core.diagnostics import InputError, Option
from crfcnv_core.genome.bins import POSITION_BITS, encode_bins, encode_positions
from crfcnv_core.genome.chromosomes import normalise_chromosome_name
from crfcnv_core.io.alleles import AlleleTable, read_allele_file
from crfcnv_core.io.escaping import format_truncated
from crfcnv_core.io.probes import ProbeTable
from crfcnv_core.io.samples import ProbeColumns
from crfcnv_core.io.source import Source, prefix_errors
from crfcnv_core.profile import Alleles, Profile

# Set by hand.

MAX_SNP_DISTANCE = 1_000_000  # bases from the nearest probe
MIN_GENOTYPE_DEPTH = 8  # reads in the normal; with fewer, the genotype is unknown
# A normal's SNP is heterozygous within this distance of 0.5, plus this many binomial SDs...
HETEROZYGOUS_RADIUS, HETEROZYGOUS_Z = 0.08, 2.5
# ...or, on an array, within this distance. Between that and the homozygous range it is unreliable.
ARRAY_HETEROZYGOUS_RADIUS = 0.2
HOMOZYGOUS_RADIUS, ARRAY_HOMOZYGOUS_RADIUS = 0.1, 0.25  # about 0 and 1
# A tumour has the allele of which its normal has two copies. It lacks it at a third of such SNPs if
# it is from another person. The check needs this many SNPs, and allows this fraction.
MIN_IDENTITY_SNPS, MAX_DISCORDANT_FRACTION = 30, 0.2
MIN_MIRRORED_SNPS = 30  # on one side of 0.5, with none on the other, show that BAFs were mirrored


def add_alleles(
    profiles: list[Profile],
    source: Source,
    table: ProbeTable,
    allele_source: Source | None,
    normal_source: Source | None,
) -> tuple[list[Profile], list[str]]:
    """Give `profiles` their alleles, from a separate file or else from their own columns.

    Args:
        profiles: The samples of one input.
        source: That input.
        table: Its probes.
        allele_source: A file of alleles. Its samples are matched by name, unless each side has one.
        normal_source: The same for their matched normals.

    Returns:
        The profiles, and notes on what was read.

    Raises:
        InputError: A file is invalid, or lacks a sample, or shares no locus with it.
    """
    notes: list[str] = []
    if allele_source is not None:
        profiles, notes = _attach_allele_file(profiles, allele_source, normal_source)
    elif normal_source is not None:
        raise InputError(Option("normal_alleles"), " needs ", Option("alleles"), ".")
    else:
        with prefix_errors(source):
            profiles = [
                attach_alleles(profile, table.chromosomes, table.samples[profile.name])
                for profile in profiles
            ]
    return profiles, notes + _describe_alleles(profiles)


def attach_alleles(profile: Profile, chromosomes: Sequence[str], columns: ProbeColumns) -> Profile:
    """Give `profile` the SNPs that lie within MAX_SNP_DISTANCE of its probes.

    Args:
        profile: The sample.
        chromosomes: The names to which "chromosome_index" refers, in any spelling.
        columns: (SNPs,) "chromosome_index", "start" and columns under the keys of ALLELE_HEADERS.

    Returns:
        The profile, unchanged if there is no such SNP.
    """
    baf, depth = _compute_fractions(columns)
    if baf is None or not len(profile):
        return profile
    genotype, is_reliable = _call_genotypes(columns, baf)
    ranks = {normalise_chromosome_name(name): i for i, name in enumerate(profile.chromosomes)}
    rank = np.array([ranks.get(normalise_chromosome_name(name), -1) for name in chromosomes])
    rank = rank[columns["chromosome_index"]]
    rows = np.flatnonzero(~np.isnan(baf) & is_reliable & (rank >= 0))
    keys = encode_positions(rank[rows], columns["start"][rows].clip(0))
    if (keys[1:] <= keys[:-1]).any():
        order = np.lexsort([baf[rows], keys])
        rows, keys = rows[order], keys[order]
    probe_index, distance = _find_nearest_probes(profile, keys)
    is_near = distance <= MAX_SNP_DISTANCE
    if not len(rows := rows[is_near]):
        return profile
    baf = baf[rows].clip(0, 1)
    if len(baf) >= MIN_MIRRORED_SNPS and (baf.min() >= 0.5 or baf.max() <= 0.5):
        baf[::2] = 1 - baf[::2]  # the model expects both bands
    position = keys[is_near] & (2**POSITION_BITS - 1)
    depth = None if depth is None else depth[rows]
    return replace(
        profile, alleles=Alleles(probe_index[is_near], position, baf, genotype[rows], depth)
    )


def _attach_allele_file(
    profiles: list[Profile], source: Source, normal_source: Source | None
) -> tuple[list[Profile], list[str]]:
    normals, attached, notes = None, [], []
    if normal_source is not None:
        with prefix_errors(normal_source):
            normals = read_allele_file(normal_source, profiles[0].build)
    with prefix_errors(source):
        table = read_allele_file(source, profiles[0].build)
    for profile in profiles:
        with prefix_errors(source):
            name, normal_name = _match_samples(table, profile.name, len(profiles))
        columns = table.samples[name]
        if normals is not None:
            with prefix_errors(normal_source):
                normal_name = _match_samples(normals, name or profile.name, len(profiles))[0]
                columns = _join_normal(table, name, normals, normal_name)
        elif normal_name is not None:
            columns = _join_normal(table, name, table, normal_name)
        if name not in {"", profile.name} or normal_name not in {None, "", name}:
            normal = f", with {normal_name} as its normal" if normal_name else ""
            notes.append(f"Took the alleles of {profile.name} from {name or 'the file'}{normal}.")
        with prefix_errors(source):
            attached.append(
                attach_alleles(replace(profile, alleles=None), table.chromosomes, columns)
            )
            if len(profile) and attached[-1].alleles is None:
                raise InputError(_explain_disjoint_loci(profile, table.chromosomes, columns))
    return attached, notes


def _describe_alleles(profiles: Sequence[Profile]) -> list[str]:
    """Return a note on the SNPs of `profiles`, or none if they have no alleles."""
    samples = [profile.alleles for profile in profiles if profile.alleles is not None]
    if not samples:
        return []
    largest = max(samples, key=lambda alleles: len(alleles.baf))
    signal = "B-allele fractions" if largest.depth is None else "allele counts"
    normal = "without" if np.isnan(largest.genotype).all() else "with"
    limit = "up to " if len(samples) > 1 else ""
    return [f"Took {signal} at {limit}{len(largest.baf):,} SNPs, {normal} a matched normal."]


def _compute_fractions(
    columns: ProbeColumns, prefix: str = ""
) -> tuple[np.ndarray | None, np.ndarray | None]:
    """Return the BAFs, and the depths if they come from counts, which are preferred."""
    ref_count, alt_count = columns.get(f"{prefix}ref_count"), columns.get(f"{prefix}alt_count")
    if ref_count is None or alt_count is None or not ((depth := ref_count + alt_count) > 0).any():
        return columns.get(f"{prefix}baf"), None
    return alt_count / np.where(depth > 0, depth, np.nan), depth


def _call_genotypes(columns: ProbeColumns, baf: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the normal's genotypes, NaN where unknown, and a mask of the reliable SNPs."""
    stated = columns.get("germline_genotype", np.full(len(baf), np.nan))
    normal_baf, depth = _compute_fractions(columns, "normal_")
    if normal_baf is None:
        return stated, np.ones(len(baf), bool)
    radius, homozygous_radius = np.array(ARRAY_HETEROZYGOUS_RADIUS), ARRAY_HOMOZYGOUS_RADIUS
    if depth is not None:
        normal_baf = np.where(depth >= MIN_GENOTYPE_DEPTH, normal_baf, np.nan)
        radius = HETEROZYGOUS_RADIUS + HETEROZYGOUS_Z * np.sqrt(0.25 / depth.clip(1))
        homozygous_radius = HOMOZYGOUS_RADIUS
    distance = abs(normal_baf - 0.5)
    called = np.select(
        [distance > 0.5 - homozygous_radius, distance <= radius], [normal_baf.round(), 0.5], np.nan
    )
    alternative_baf = baf[(called == 1) & ~np.isnan(baf)]
    discordance = (alternative_baf < 0.65).sum() / max(len(alternative_baf), 1)
    if len(alternative_baf) >= MIN_IDENTITY_SNPS and discordance > MAX_DISCORDANT_FRACTION:
        raise InputError(
            f"the sample differs from its normal at {discordance:.0%} of the SNPs where the normal "
            "is homozygous, so they are not one person's; give the sample's alleles alone."
        )
    genotype = np.where(np.isnan(stated), called, stated)
    return genotype, ~np.isnan(genotype) | np.isnan(normal_baf)


def _find_nearest_probes(profile: Profile, keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return, for sorted position `keys`, the index of the nearest probe and its distance."""
    starts = encode_positions(profile.chromosome_index, profile.start)
    before = (starts.searchsorted(keys, "right") - 1).clip(0)
    candidates = np.array([before, np.minimum(before + 1, len(starts) - 1)])
    offset = keys - starts[candidates]
    distance = np.maximum(-offset, offset + 1 - (profile.end - profile.start)[candidates]).clip(0)
    return np.where(distance[1] < distance[0], *candidates[::-1]), distance.min(axis=0)


def _match_samples(table: AlleleTable, name: str, profile_count: int) -> tuple[str, str | None]:
    """Return the names in `table` of the sample called `name` and of its normal, if it has one."""
    normal_name = table.normal_name
    candidates = [candidate for candidate in table.samples if candidate != normal_name]
    if name in table.samples:
        return name, None if name == normal_name else normal_name
    if profile_count == 1 and len(candidates) == 1:
        return candidates[0], normal_name
    if profile_count == 1 and len(table.samples) == 2 and table.is_vcf:
        normal_name, name = sorted(
            candidates, key=lambda key: _measure_imbalance(table.samples[key])
        )
        return name, normal_name
    names = ", ".join(format_truncated(candidate) for candidate in list(table.samples)[:5])
    content = "one unnamed sample" if "" in table.samples else names
    raise InputError(
        f"the file has no sample {format_truncated(name)}, but {content}; use the same names in "
        "both files."
    )


def _measure_imbalance(columns: ProbeColumns) -> float:
    """Return the mean distance of the BAFs from the nearest genotype, lower in a normal."""
    baf, _ = _compute_fractions(columns)
    distance = np.zeros(0) if baf is None else abs(baf - (2 * baf).round() / 2)
    return float(np.nansum(distance) / max(int(np.count_nonzero(~np.isnan(distance))), 1))


def _join_normal(
    table: AlleleTable, name: str, normals: AlleleTable, normal_name: str
) -> ProbeColumns:
    """Return the columns of sample `name`, with those of its normal under the prefix "normal_"."""
    columns, normal = table.samples[name], normals.samples[normal_name]
    keys, normal_keys = encode_bins(
        [table.chromosomes, normals.chromosomes],
        [columns["chromosome_index"], normal["chromosome_index"]],
        [columns["start"], normal["start"]],
    )
    if not (is_shared := np.isin(keys, normal_keys)).any():
        raise InputError("the normal's alleles share no locus with the sample's.")
    order = normal_keys.argsort()
    rows = order[normal_keys.searchsorted(keys, sorter=order).clip(max=len(order) - 1)]
    roles = normal.keys() & {"baf", "ref_count", "alt_count"}
    return columns | {
        f"normal_{role}": np.where(is_shared, normal[role][rows], np.nan) for role in roles
    }


def _explain_disjoint_loci(
    profile: Profile, chromosomes: Sequence[str], columns: ProbeColumns
) -> str:
    names = [chromosomes[index] for index in np.unique(columns["chromosome_index"])]
    profile_names = set(map(normalise_chromosome_name, profile.chromosomes))
    if names and profile_names.isdisjoint(map(normalise_chromosome_name, names)):
        return (
            f"its chromosomes, such as {format_truncated(names[0])}, are not those of "
            f"{profile.name}, such as {format_truncated(profile.chromosomes[0])}."
        )
    return (
        f"none of its SNPs with a value lies within {MAX_SNP_DISTANCE:,} bases of a probe of "
        f"{profile.name}; check that both files are of one sample and genome build."
    )
