"""The pseudoautosomal regions (PAR1 and PAR2) of the human X, diploid in both sexes."""

import numpy as np

from crfcnv_core.genome.assemblies import X_LAYOUTS, XLayout
from crfcnv_core.preprocessing.dropouts import BACKGROUND_LOG2
from crfcnv_core.preprocessing.sex_levels import SexLevels
from crfcnv_core.preprocessing.sex_model import SexShifts
from crfcnv_core.profile import Profile
from crfcnv_core.runs import compute_median

PAR_CHROMOSOME = "XY"  # PLINK's name for the pseudoautosomal regions
# Without a build, X is taken as human if it reaches this position and fits a build. Set by hand.
MIN_HUMAN_X_LAST_PROBE = 100e6
DIVIDED_READS_NOTE = (
    "PAR1 has the log2 ratio of the rest of X, which is interpreted as reads divided between X and "
    "Y, not as a loss. Include Y in the input to distinguish the two."
)
# Evidence required for a split, in median differences of adjacent probes. Set by hand: with less,
# noise splits a region from a slightly shifted X.
SPLIT_PENALTY = 3.5


def find_sex_specific_probes(
    profile: Profile, levels: SexLevels, shifts: SexShifts
) -> tuple[slice, tuple[str, ...]]:
    """Find the part of X between its pseudoautosomal regions.

    The regions are split off where they differ from the rest of X in copy number or in log2
    ratio. One that is shifted like the rest stays in X, since some pipelines divide its reads
    between X and Y, unless a male's Y shows that this pipeline does not.

    Args:
        profile: A sample with probes on X. Without a build, every human one that fits is tried.
        levels: Its measurements.
        shifts: Its sex, and the log2 ratio of its unaltered X.

    Returns:
        The slice of the profile's probes, and notes for the user.
    """
    assert levels.x is not None
    probes = levels.x.probes
    start, end = profile.start[probes], profile.end[probes]
    layouts = _select_layouts(profile.build, start[-1])
    if not layouts or not (shifts.x or shifts.sex == "male"):
        return probes, ()
    # The candidate boundaries, by build and by the side that takes a bin across the boundary.
    par1_ends, par2_starts, _ = np.array(layouts).T
    last_base = np.maximum.accumulate(end) - 1
    par1_stops = np.sort([last_base.searchsorted(par1_ends), start.searchsorted(par1_ends)], None)
    par2_firsts = np.sort(
        [start.searchsorted(par2_starts), last_base.searchsorted(par2_starts)], None
    )

    log2 = profile.log2[probes] - levels.centre
    # diploid_gain[i] is the absolute deviation saved by treating the first i probes as diploid.
    diploid_gain = np.append(0, np.cumsum(abs(log2 - shifts.x) - abs(log2)))
    noise = compute_median(abs(np.diff(log2, prepend=shifts.x)))
    split_penalty = SPLIT_PENALTY * noise if shifts.x else 0.0
    # Ties go to the shortest regions, which every build shares.
    par1_stop = par1_stops[diploid_gain[par1_stops].argmax()]
    par2_first = par2_firsts[::-1][diploid_gain[par2_firsts[::-1]].argmin()]
    if diploid_gain[-1] - diploid_gain[par2_first] < split_penalty:
        par2_first = len(log2)
    notes: tuple[str, ...] = ()
    if diploid_gain[par1_stop] < split_penalty:
        if shifts.sex != "male" or _has_y_par1_reads(profile, levels, par1_ends.min()):
            par1_stop = 0
        elif levels.y is None and par2_first == len(log2):
            notes = (DIVIDED_READS_NOTE,) if diploid_gain[par1_stop] < -split_penalty else ()
            par1_stop = 0
    return slice(probes.start + int(par1_stop), probes.start + int(par2_first)), notes


def _select_layouts(build: str | None, last_probe_start: int) -> list[XLayout]:
    if build:
        return [X_LAYOUTS[build]] if build in X_LAYOUTS else []
    if last_probe_start < MIN_HUMAN_X_LAST_PROBE:
        return []
    return [layout for layout in X_LAYOUTS.values() if last_probe_start < layout.length]


def _has_y_par1_reads(profile: Profile, levels: SexLevels, par1_end: int) -> bool:
    """Return whether most of the bins in Y's copy of PAR1 have reads, so it was not masked."""
    if levels.y is None:
        return False
    probes = levels.y.probes
    log2 = profile.log2[probes][profile.end[probes] <= par1_end]
    return len(log2) > 0 and compute_median(log2) - levels.centre > BACKGROUND_LOG2
