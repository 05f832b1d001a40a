"""Copy numbers as the states of a model, and the log2 ratio that each is expected to have."""

from typing import Annotated

import msgspec
import numpy as np

NEUTRAL = 2
UNLABELLED = -1
MAX_COPY_NUMBER = 127  # copy numbers are stored as int8

# The lowest and highest copy number at each state count. Those beyond are merged into them.
STATE_RANGES = {3: (1, 3), 4: (0, 3), 5: (0, 4), 6: (0, 5)}

# Log2 thresholds between copy numbers 0 to 5: CNVkit's four defaults, then log2(4.5 / 2).
CNVKIT_THRESHOLDS = (-1.1, -0.25, 0.2, 0.7, 1.17)

# The linear ratio of a pure homozygous deletion, which background signal keeps above zero.
BACKGROUND_RATIO = 2.0**-5

StateCount = Annotated[
    int,
    msgspec.Meta(
        ge=3, le=6, title="States", description="Fewer states merge the extreme copy numbers."
    ),
]


def merge_states(copy_number: np.ndarray, state_count: int) -> np.ndarray:
    """Clip labels or calls to the copy numbers that a model can tell apart.

    Args:
        copy_number: (n,) copy numbers, negative where unlabelled.
        state_count: A key of `STATE_RANGES`.

    Returns:
        (n,) copy numbers. Unlabelled entries are unchanged.
    """
    return np.where(copy_number < 0, copy_number, copy_number.clip(*STATE_RANGES[state_count]))


def compute_expected_log2(copy_number: np.ndarray, purity: float | np.ndarray) -> np.ndarray:
    """Return the log2 ratio of a copy number in a mixture with diploid cells.

    Args:
        copy_number: Copy numbers of the altered cells.
        purity: Fraction of the cells that are altered; broadcasts against `copy_number`.
    """
    return np.log2(np.maximum(purity * copy_number / NEUTRAL + 1 - purity, BACKGROUND_RATIO))
