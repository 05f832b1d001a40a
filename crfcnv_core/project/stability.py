"""How stable each call is: whether the other cells of a CRF's grid make it too."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np
from msgspec import structs

from crfcnv_core.calls import Calls
from crfcnv_core.crf.base import LinearCRF
from crfcnv_core.diagnostics import InputError
from crfcnv_core.evaluation.comparison import GRID_SWEEPS
from crfcnv_core.evaluation.detection_map import get_directions
from crfcnv_core.profile import Profile
from crfcnv_core.project.run import Run
from crfcnv_core.project.spike_ins import SpikeInTrainedRun
from crfcnv_core.runs import find_run_bounds

# A cell supports a call if more than this fraction of its probes has the call's direction.
MIN_SUPPORT_FRACTION = 0.5


class CellCalls(NamedTuple):
    """The calls of one grid cell on one sample, reduced to runs of one direction.

    Attributes:
        u: The cell's dependence length.
        sigma2: Its penalty variance.
        bounds: (runs + 1,) probe indices.
        directions: (runs,) values of `get_directions`.
    """

    u: int
    sigma2: float
    bounds: np.ndarray
    directions: np.ndarray

    def is_supporting(self, start: int, stop: int, direction: int) -> bool:
        """Return whether most of the probes `start:stop` are called in `direction`."""
        overlaps = np.diff(self.bounds.clip(start, stop))
        supported_count = overlaps[self.directions == direction].sum()
        return bool(supported_count > MIN_SUPPORT_FRACTION * (stop - start))


def list_grid_cells(run: Run) -> list[tuple[int, float]]:
    """Return every u with every fifth σ²; or with the run's own σ², if nothing trains it.

    Raises:
        InputError: The method is not a CRF, or is a trained model, whose u and σ² are fixed.
    """
    if not isinstance(run.caller, LinearCRF) or run.is_pretrained:
        subject = "A trained model" if run.is_pretrained else run.caller.name
        raise InputError(f"{subject} has no grid of u and σ²: choose crf or paper-crf.")
    is_trained = run.folds or run.training_labels or isinstance(run, SpikeInTrainedRun)
    sigma2_values = sorted(GRID_SWEEPS["sigma2"]) if is_trained else [run.caller.sigma2]
    return list(product(map(int, GRID_SWEEPS["u"]), sigma2_values))


def iter_cell_calls(run: Run, profile: Profile) -> Iterator[CellCalls]:
    """Call `profile` at each of `list_grid_cells`, without the user's constraints or reviews."""
    for u, sigma2 in list_grid_cells(run):
        caller = structs.replace(run.caller, u=u, sigma2=sigma2)
        cell_run = replace(run, caller=caller, labels=(), reviews=())
        yield run.dataset.cache.get_or_compute(_call_cell, cell_run, profile)


def compute_stability(run: Run, calls: Calls) -> np.ndarray:
    """Return the (segments,) fraction of the grid's cells that support each of `run`'s `calls`."""
    profile = run.dataset.profiles_by_name[calls.profile.name]
    directions = get_directions(calls)[calls.bounds[:-1]]
    segments = list(zip(calls.bounds[:-1], calls.bounds[1:], directions, strict=True))
    support = [
        [cell.is_supporting(*segment) for segment in segments]
        for cell in iter_cell_calls(run, profile)
    ]
    return np.mean(support, axis=0)


def _call_cell(run: Run, profile: Profile) -> CellCalls:
    assert isinstance(run.caller, LinearCRF)
    directions = get_directions(run.get_calls(profile))
    bounds = find_run_bounds(directions, profile.offsets)
    return CellCalls(run.caller.u, run.caller.sigma2, bounds, directions[bounds[:-1]])
