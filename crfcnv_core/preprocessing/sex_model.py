"""The sex of a sample, and the log2 ratios of its unaltered X and Y.

Those ratios depend on the sexes of both the sample and its reference. A "mismatch" is a reference
of the other sex, or of both sexes. It shifts X by up to one log2 unit: down in a male, and up in a
female. Arrays compress that shift, so its size is measured and only its direction is predicted.
"""

from typing import NamedTuple

import numpy as np

from crfcnv_core.diagnostics import Diagnostic, Option
from crfcnv_core.genome.chromosomes import Sex
from crfcnv_core.preprocessing.sex_levels import LEVEL_TOLERANCE, Level, SexLevels
from crfcnv_core.profile import Profile
from crfcnv_core.runs import compute_median
from crfcnv_core.states import compute_expected_log2

# The shift of X under a mismatch on an uncompressed platform: log2(2 / 1).
FULL_X_SHIFT = 1.0
# The same for a female against a reference of both sexes: log2(2 / 1.5).
MIXED_X_SHIFT = 0.415
# The direction of the shift, by the sex of the sample.
X_SHIFT_SIGN = {"female": 1, "male": -1, "unknown": 0}

# The remaining constants were set by hand. Levels are in log2 relative to the autosomal centre.
# The smallest mismatch: a female on a SNP array with a mixed-sex baseline lies near 0.24.
MIN_X_SHIFT = 0.15
# Below this, Y is absent from the sample; above its negative, from the reference.
ABSENT_Y_LOG2 = -2.5
# An array's background lifts an absent Y to as much as this...
MAX_BACKGROUND_Y_LOG2 = -0.5
# ...but has at least this many times the noise of the autosomes.
MIN_BACKGROUND_NOISE_RATIO = 2.5
# Below this fraction of altered cells, a somatic change of X is smaller than a mismatch.
MAX_IMPURE_FRACTION = 0.85
# A shift of X within this multiple of the sample's one-copy step can be somatic.
MAX_SOMATIC_STEP_RATIO = 1.25
# The smallest mismatch, as a fraction of the step of a one-copy loss in the same sample.
MIN_MISMATCH_STEP_RATIO = 0.5
# Fewest probes from which the level of PAR1 is measured.
MIN_PAR1_PROBES = 4

STATE_SEXES_ADVICE = (
    " If that is wrong, set ",
    Option("sex"),
    " and ",
    Option("reference_sex"),
    ".",
)


class SexShifts(NamedTuple):
    """A sample's sex, and the log2 ratios of its unaltered X and Y relative to the centre."""

    sex: Sex
    x: float
    y: float
    notes: tuple[str, ...]


def infer_sex_shifts(
    profile: Profile, levels: SexLevels, sex: Sex, reference_sex: Sex
) -> SexShifts:
    """Complete the known sexes from the levels of X and Y, and derive their unaltered ratios.

    Args:
        profile: The sample.
        levels: Its measurements.
        sex: The sex that was stated or that read depth showed.
        reference_sex: The stated sex of the reference.
    """
    has_reference = profile.reference_sex != "none"
    if profile.reference_sex == "none":
        reference_sex = "female"  # without a reference, X is relative to two copies
    elif profile.reference_sex == "matched":
        return SexShifts(sex, 0.0, 0.0, ())
    elif reference_sex == "unknown":
        reference_sex = profile.reference_sex
    y_level = levels.y.median if levels.y else 0.0
    if y_level > -ABSENT_Y_LOG2 and sex != "female" and reference_sex != "male":
        sex, reference_sex = "male", "female"

    are_sexes_known = "unknown" not in (sex, reference_sex)
    if are_sexes_known:
        is_mismatch = sex != reference_sex
        x_level = _select_x_level(levels.x, X_SHIFT_SIGN[sex] * is_mismatch, is_certain=True)
    else:
        is_y_absent = y_level < ABSENT_Y_LOG2
        direction = 1 if is_y_absent else -1 if abs(y_level) > LEVEL_TOLERANCE else 0
        x_level = _select_x_level(levels.x, direction, is_certain=False)
        sex, is_mismatch = _infer_sex(levels, x_level, sex, reference_sex)
    # A SNP array's baseline is of both sexes whatever the user states, and scatters X's probes.
    if sex == "female" and has_reference and levels.x and levels.x.is_noisy:
        is_mismatch |= MIN_X_SHIFT <= x_level <= MIXED_X_SHIFT

    sign = X_SHIFT_SIGN[sex] * is_mismatch
    is_explained = sign * x_level >= _compute_min_mismatch(profile, levels)
    magnitude = min(abs(x_level), FULL_X_SHIFT + LEVEL_TOLERANCE) if is_explained else FULL_X_SHIFT
    y_shift = _compute_y_shift(y_level, sign * magnitude, has_reference) if sex == "male" else 0.0

    interpretation = None
    if is_explained:
        against_reference = " against a reference of the other sex, or of both" * has_reference
        interpretation = f"a {sex} sample{against_reference}, not as a variant"
    elif not are_sexes_known and abs(x_level) >= MIN_X_SHIFT:
        interpretation = "a variant, not as a sex mismatch"
    elif not are_sexes_known and levels.x and levels.x.high - levels.x.low > LEVEL_TOLERANCE:
        interpretation = "the unaltered part of X, with no sex mismatch"
    elif levels.x and sex == "male" and reference_sex == "unknown":
        interpretation = "one copy against a male reference, not as two against a female one"
    notes: tuple[str, ...] = ()
    if interpretation:
        text = f"X has a log2 ratio of {x_level:+.2f}, which is interpreted as {interpretation}."
        notes = (Diagnostic(text, *(() if are_sexes_known else STATE_SEXES_ADVICE)),)
    return SexShifts(sex, sign * magnitude, y_shift, notes)


def correct_for_mosaic_loss(shifts: SexShifts, par1_log2: np.ndarray) -> SexShifts:
    """Distinguish a female's loss of X in some cells from a compressed mismatch.

    Both leave X short of the full shift, but only the loss lowers PAR1, and by as much.

    Args:
        shifts: The result of `infer_sex_shifts`.
        par1_log2: (probes,) log2 ratios of PAR1, relative to the centre.
    """
    if not 0 < shifts.x < FULL_X_SHIFT - LEVEL_TOLERANCE or len(par1_log2) < MIN_PAR1_PROBES:
        return shifts
    par1_level = float(compute_median(par1_log2))
    full_shift = shifts.x - par1_level
    if par1_level > -MIN_X_SHIFT or abs(full_shift - FULL_X_SHIFT) > LEVEL_TOLERANCE:
        return shifts
    note = (
        f"X has a log2 ratio of {shifts.x:+.2f} and PAR1 of {par1_level:+.2f}, which is "
        "interpreted as a female's loss of X in some cells, against a male reference."
    )
    return shifts._replace(x=full_shift, notes=(note,))


def _select_x_level(x: Level | None, direction: int, is_certain: bool) -> float:
    """Return the level of the unaltered part of X, given the `direction` of a likely mismatch."""
    if x is None or x.high - x.low <= LEVEL_TOLERANCE:
        return x.median if x else 0.0
    expected = direction * FULL_X_SHIFT
    nearest = min(x.low, x.high, key=lambda level: abs(level - expected))
    if direction and (is_certain or abs(nearest - expected) < LEVEL_TOLERANCE):
        return nearest
    return 0.0 if x.low - MIN_X_SHIFT < 0 < x.high + MIN_X_SHIFT else x.median


def _infer_sex(levels: SexLevels, x_level: float, sex: Sex, reference_sex: Sex) -> tuple[Sex, bool]:
    """Return the sample's sex and whether it is a mismatch, when either sex is unknown."""
    y = levels.y
    is_y_absent = y is not None and y.median < ABSENT_Y_LOG2
    is_y_background = is_y_absent or (
        y is not None
        and y.median < MAX_BACKGROUND_Y_LOG2
        and y.noise_ratio > MIN_BACKGROUND_NOISE_RATIO
    )
    if abs(x_level) < MIN_X_SHIFT:
        if sex == reference_sex and is_y_background:
            return "female", False
        return (reference_sex if sex == "unknown" else sex), False
    if sex == "unknown" and is_y_absent:
        sex = "female"
    if sex == "unknown" and y and not is_y_background and 0 < x_level < MIXED_X_SHIFT:
        return sex, False  # against a baseline of both sexes, a female would have no Y

    # Normal cells share a mismatch but not a somatic change, so a mismatch shifts X further.
    step = compute_expected_log2(np.array(3 if x_level > 0 else 1), levels.cell_fraction)
    is_y_shifted = y is not None and not is_y_absent and abs(y.median) > LEVEL_TOLERANCE
    is_somatic = (
        levels.cell_fraction < MAX_IMPURE_FRACTION
        and abs(x_level) < MAX_SOMATIC_STEP_RATIO * abs(step)
        and not is_y_shifted
    )
    implied_sex: Sex = "male" if x_level < 0 else "female"
    if not is_somatic and sex in {"unknown", implied_sex} and reference_sex != implied_sex:
        return implied_sex, True
    return sex, False


def _compute_min_mismatch(profile: Profile, levels: SexLevels) -> float:
    """Return the smallest shift of X that a mismatch explains without a variant."""
    if profile.reference_sex in {"male", "female"}:  # read depth, which is not compressed
        return FULL_X_SHIFT - LEVEL_TOLERANCE
    loss_step = -float(compute_expected_log2(np.array(1), levels.cell_fraction))
    return max(MIN_X_SHIFT, MIN_MISMATCH_STEP_RATIO * loss_step)


def _compute_y_shift(y_level: float, x_shift: float, has_reference: bool) -> float:
    """Return the log2 ratio of a male's single Y, given that of his single X."""
    if not has_reference:
        return -FULL_X_SHIFT
    if not x_shift:
        return 0.0
    # A female reference has no Y, so pipelines divide by two copies, by one, or by background.
    # Only the ratios that none of these gives to one copy are variants.
    if y_level < -FULL_X_SHIFT - LEVEL_TOLERANCE:
        return -FULL_X_SHIFT
    is_uncompressed = -x_shift > FULL_X_SHIFT - LEVEL_TOLERANCE
    return 0.0 if is_uncompressed and abs(y_level - FULL_X_SHIFT) < LEVEL_TOLERANCE else y_level
