"""The Python interface to estimates that need no labels: spike-ins, detection and stability."""

from collections.abc import Sequence
from typing import Unpack

import numpy as np
import pandas as pd

from crfcnv.api import call
from crfcnv.results import Result, Samples
from crfcnv.settings import Settings
from crfcnv.sources import Data, read_samples
from crfcnv_core.caller import Caller
from crfcnv_core.evaluation.background import Background
from crfcnv_core.evaluation.spike_ins import plant_events
from crfcnv_core.io.atomic import PathLike
from crfcnv_core.methods import DEFAULT_METHOD
from crfcnv_core.preprocessing.pipeline import ReadOptions
from crfcnv_core.project.curation import Curation
from crfcnv_core.project.dataset import Dataset
from crfcnv_core.project.pipeline import select_caller
from crfcnv_core.project.spike_ins import SpikeIns, create_trained_run
from crfcnv_core.project.stability import compute_stability


def spike_in(
    data: Data,
    seed: int = 0,
    *,
    max_probes: int | None = None,
    centre: float | None = None,
    purity: float | None = None,
) -> Samples:
    """Plant known events in the samples' own noise, at their own calibration.

    Args:
        data: The samples. Any labels are ignored.
        seed: Seed of the random draws.
        max_probes: Reduce each longer sample to an excerpt of this many probes.
        centre: Log2 ratio of two copies; estimated for each sample unless given.
        purity: Fraction of the cells with the events; estimated for each sample unless given.

    Returns:
        Labelled samples: one for each of `data`, repeated with other events until there are 15.
    """
    samples = read_samples(data, ReadOptions(ignore_labels=True))
    backgrounds = list(map(Background.from_calls, call(samples, centre=centre, purity=purity)))
    return Samples(plant_events(backgrounds, seed, max_probes), samples.files)


def measure_detection(  # type: ignore[misc]  # `seed` hides the setting of CBS
    data: Data,
    methods: Sequence[str] | str | None = None,
    *,
    model: Caller | PathLike | None = None,
    seed: int = 0,
    **settings: Unpack[Settings],
) -> pd.DataFrame:
    """Estimate which one-copy events each method would find in each sample.

    Args:
        data: The samples. Any labels are ignored.
        methods: Keys of METHODS; by default the model's method, or else crf.
        model: A model from `train`, or the path of a saved one.
        seed: Seed of the random draws.
        **settings: The settings of every one of `methods`: see `crfcnv.settings.Settings`.

    Returns:
        A row for each sample, method, event length and cell fraction, with its `sensitivity`.
    """
    dataset = Dataset("", tuple(read_samples(data, ReadOptions(ignore_labels=True))))
    names = [methods] if methods is None or isinstance(methods, str) else methods
    callers = [select_caller(name, model, settings) for name in names]
    spike_ins = SpikeIns.from_curation(dataset, dataset.default_scheme, Curation())
    rows = []
    for caller in callers:
        curation = Curation(model=None if model is None else caller)
        run = create_trained_run(dataset, caller, dataset.default_scheme, curation)
        for profile in dataset.profiles:
            identity = {"sample": profile.name, "method": caller.name}
            rows += [
                identity | cell._asdict() | {"sensitivity": cell.sensitivity}
                for cell in spike_ins.iter_detection_cells(run, profile, seed)
            ]
    return pd.DataFrame(rows)


def measure_stability(
    data: Data, method: str = DEFAULT_METHOD, **settings: Unpack[Settings]
) -> pd.DataFrame:
    """Call the samples as the dashboard does, and again across the grid of u and σ².

    Args:
        data: The samples. Their labels train the CRF; without any, planted events train paper-crf.
        method: crf or paper-crf.
        **settings: The method's settings: see `crfcnv.settings.Settings`.

    Returns:
        The variants, with `stability`: the fraction of the grid that calls the same direction.
    """
    dataset = Dataset("", tuple(read_samples(data, ReadOptions())))
    caller = select_caller(method, None, settings)
    if "states" not in settings:
        caller = dataset.apply_state_count(caller, dataset.default_state_count)
    run = create_trained_run(dataset, caller, dataset.default_scheme, Curation())
    result = Result(map(run.get_calls, dataset.profiles))
    fractions = [compute_stability(run, calls)[calls.variant_mask] for calls in result]
    return result.variants().assign(stability=np.concatenate(fractions))
