"""Held-out label error on the neuroblastomas: `python -m benchmarks.breakpoint_labels`.

Both methods are trained on four of five folds by tumour, and scored on the fifth. The peer is
optimal partitioning from ruptures, with one tuned penalty in proportion to the number of probes.
"""

import os
from collections.abc import Sequence
from itertools import compress
from pathlib import Path

import crfcnv
import numpy as np
import ruptures

from benchmarks.tables import format_table
from crfcnv_core.calls import Calls
from crfcnv_core.evaluation.metrics import score_calls
from crfcnv_core.evaluation.training import train_model
from crfcnv_core.methods import create_caller
from crfcnv_core.profile import Profile

FOLD_COUNT = 5
PENALTIES_PER_PROBE = np.geomspace(0.002, 0.016, 10)


def segment_with_ruptures(profile: Profile, penalty_per_probe: float) -> Calls:
    """Return the least-squares segments of each chromosome, with arbitrary copy numbers."""
    parity = np.empty(len(profile), np.int8)
    for _, probes in profile.iter_chromosomes():
        values = profile.log2[probes]
        detector = ruptures.KernelCPD("linear", min_size=1).fit(values)
        ends = detector.predict(pen=penalty_per_probe * len(values))
        parity[probes] = np.repeat(np.arange(len(ends)) % 2, np.diff(ends, prepend=0))
    return Calls.from_path(profile, "ruptures", parity)


def count_ruptures_errors(profiles: Sequence[Profile], folds: np.ndarray) -> int:
    """Return the held-out label errors, given the (samples,) fold of each of `profiles`."""
    errors = np.array(
        [
            [
                score_calls([segment_with_ruptures(profile, penalty)]).label_error_count
                for penalty in PENALTIES_PER_PROBE
            ]
            for profile in profiles
        ]
    )
    return sum(
        errors[folds == fold, errors[folds != fold].sum(axis=0).argmin()].sum()
        for fold in range(FOLD_COUNT)
    )


def count_crf_errors(profiles: Sequence[Profile], folds: np.ndarray) -> int:
    """Return the held-out label errors of `crfcnv train`, which searches u and σ² in each fold."""
    profiles = [profile.attach_cache() for profile in profiles]
    error_count = 0
    for fold in range(FOLD_COUNT):
        model = train_model(create_caller("crf"), list(compress(profiles, folds != fold))).model
        held_out = map(model.call, compress(profiles, folds == fold))
        error_count += score_calls(held_out).label_error_count
    return error_count


def main() -> None:
    """Print the table as Markdown."""
    directory = Path(os.environ["CRFCNV_DATA"], "neuroblastoma")
    rows = []
    for name in ("systematic", "detailed"):
        profiles = crfcnv.read(
            directory / "profiles.tsv.gz", labels=directory / f"labels-{name}.tsv"
        )
        folds = np.arange(len(profiles)) % FOLD_COUNT
        label_count = sum(len(profile.breakpoint_labels) for profile in profiles)
        counts = count_ruptures_errors(profiles, folds), count_crf_errors(profiles, folds)
        rows.append([name, *(f"{count / label_count:.2%}" for count in counts)])
    print(format_table("Label error", ["Labels", "ruptures", "crf"], rows))


if __name__ == "__main__":
    main()
