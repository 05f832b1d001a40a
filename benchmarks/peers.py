"""The other tools, each run at its best: loading and converting the data is never timed."""

import logging
import subprocess
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import NamedTuple

import numpy as np

from crfcnv_core.profile import Profile
from crfcnv_core.runs import compute_offsets

SEGMENT_SCRIPT = Path(__file__).with_name("segment.R")


class Segmentation(NamedTuple):
    """A peer's segments of one sample."""

    bounds: np.ndarray  # (segments + 1,) probe indices, as in `Calls`
    means: np.ndarray  # (segments,) log2 ratios
    seconds: float


def run_dnacopy(
    profiles: Sequence[Profile], smooth: bool = True, seed: int = 1, **options: float | str
) -> list[Segmentation]:
    """Segment each profile with DNAcopy in one R process, timed inside R.

    Args:
        profiles: The samples. Their weights are used if all have them.
        smooth: Whether to run `smooth.CNA` first.
        seed: R's random seed.
        **options: Arguments of `segment`, with `_` for `.`, as in `undo_splits`.
    """
    r_options = ", ".join(f"{key.replace('_', '.')} = {value!r}" for key, value in options.items())
    is_weighted = all(profile.weight is not None for profile in profiles)
    with TemporaryDirectory() as directory:
        input_path, output_path = Path(directory, "in.bin"), Path(directory, "out.txt")
        with input_path.open("wb") as file:
            for profile in profiles:
                columns = profile.chromosome_index, profile.log2, _get_weights(profile)
                np.concatenate([[len(profile)], *columns]).tofile(file)
        arguments = [input_path, output_path, smooth, is_weighted, seed, f"list({r_options})"]
        subprocess.run(["Rscript", SEGMENT_SCRIPT, *map(str, arguments)], check=True)
        return [_parse_segmentation(line) for line in output_path.read_text().splitlines()]


def run_cnvkit(profiles: Sequence[Profile], method: str) -> list[Segmentation]:
    """Segment each profile with CNVkit's `method`: haar, hmm, hmm-tumor or hmm-germline."""
    from cnvlib.cnary import CopyNumArray
    from cnvlib.segmentation import do_segmentation

    logging.getLogger().setLevel(logging.ERROR)  # CNVkit warns of every short chromosome
    segmentations = []
    for profile in profiles:
        columns = {
            "chromosome": profile.expand_to_probes(np.array(profile.chromosomes, object)),
            "start": profile.start,
            "end": profile.end,
            "gene": "-",
            "log2": profile.log2,
            "depth": 2**profile.log2,
            "weight": _get_weights(profile),
        }
        bins = CopyNumArray.from_columns(columns, {"sample_id": profile.name})
        start_time = perf_counter()
        segments = do_segmentation(bins, method).data
        seconds = perf_counter() - start_time
        first_probes = [
            probes.start
            + np.searchsorted(profile.start[probes], segments.start[segments.chromosome == name])
            for name, probes in profile.iter_chromosomes()
        ]
        bounds = np.union1d(np.concatenate(first_probes), profile.offsets)
        means = np.add.reduceat(profile.log2, bounds[:-1]) / np.diff(bounds)
        segmentations.append(Segmentation(bounds, means, seconds))
    return segmentations


def time_hmmlearn(
    profile: Profile, start: np.ndarray, transition: np.ndarray, means: np.ndarray, sds: np.ndarray
) -> dict[str, float]:
    """Time hmmlearn's Gaussian HMM on one sample.

    Args:
        profile: The sample; each chromosome is a sequence.
        start: (states,) initial probabilities.
        transition: (states, states) transition probabilities.
        means: (states,) emission means.
        sds: (states,) emission standard deviations.

    Returns:
        Seconds for "viterbi" and "posteriors", each by the faster of its two implementations.
    """
    from hmmlearn.hmm import GaussianHMM

    values, lengths = profile.log2[:, None], np.diff(profile.offsets)
    seconds = {"viterbi": np.inf, "posteriors": np.inf}
    for implementation in ("log", "scaling"):
        model = GaussianHMM(len(means), implementation=implementation)
        model.startprob_, model.transmat_ = start, transition
        model.means_, model.covars_ = means[:, None], sds[:, None] ** 2
        for task, run_task in (("viterbi", model.decode), ("posteriors", model.score_samples)):
            run_task(values[:10])  # warm-up
            start_time = perf_counter()
            run_task(values, lengths)
            seconds[task] = min(seconds[task], perf_counter() - start_time)
    return seconds


def time_crfsuite(
    sequences: Sequence[tuple[np.ndarray, np.ndarray]], sigma2_values: Sequence[float]
) -> float:
    """Return CRFsuite's seconds to fit (values, labels) `sequences` at each of `sigma2_values`.

    The features are the value and its square. The sequences are loaded once, no model is written,
    and nothing is validated.
    """
    import pycrfsuite

    trainer = pycrfsuite.Trainer("lbfgs", {"feature.possible_transitions": True}, verbose=False)
    for values, labels in sequences:
        features = [{"f": value, "g": value * value} for value in values.tolist()]
        trainer.append(features, list(map(str, labels)))
    trainer.set("feature.minfreq", -1e30)  # otherwise it drops features that sum to below zero
    start_time = perf_counter()
    for sigma2 in sigma2_values:
        trainer.set("c2", 1 / (2 * sigma2))
        trainer.train("")
    return perf_counter() - start_time


def _get_weights(profile: Profile) -> np.ndarray:
    return np.ones(len(profile)) if profile.weight is None else profile.weight


def _parse_segmentation(line: str) -> Segmentation:
    """Parse the seconds, segment lengths and segment means that segment.R prints."""
    values = np.array(line.split(), float)
    lengths, means = np.split(values[1:], 2)
    return Segmentation(compute_offsets(lengths.astype(int)), means, values[0])
