"""Planted events in place of ground truth: the samples and runs that estimate a run's scores.

Only a method that cannot call untrained ever calls a user's sample with a model that planted
events trained. That run is a SpikeInTrainedRun, and its calls carry a note.
"""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from crfcnv_core.caller import Caller
from crfcnv_core.calls import Calls
from crfcnv_core.crf.base import LinearCRF
from crfcnv_core.evaluation.background import MIN_PROBE_COUNT, Background
from crfcnv_core.evaluation.cross_validation import MIN_GROUP_COUNT, Fold
from crfcnv_core.evaluation.detection_map import DetectionCell, iter_detection_cells
from crfcnv_core.evaluation.spike_ins import MIN_SAMPLE_COUNT, plant_events
from crfcnv_core.methods import METHODS, create_caller
from crfcnv_core.profile import Profile
from crfcnv_core.project.cache import ResultCache
from crfcnv_core.project.curation import Curation
from crfcnv_core.project.dataset import Dataset
from crfcnv_core.project.run import Run

SPIKE_IN_SCHEME = "rotation"
SPIKE_IN_FOLD_COUNT = MIN_GROUP_COUNT
# Probes in each planted sample, so that the grid takes the same time on any upload. Set by hand.
MAX_SPIKE_IN_PROBES = 5000
SPIKE_IN_TRAINING_NOTE = "The paper's CRF was trained on planted events, not on ground truth."


@dataclass(frozen=True, eq=False, kw_only=True)
class SpikeInDataset(Dataset):
    """Planted samples, whose results count towards the cache of the `source` data set."""

    source: Dataset

    @cached_property
    def cache(self) -> ResultCache:
        """The cache of `source`."""
        return self.source.cache


@dataclass(frozen=True)
class SpikeIns:
    """The planted samples of one data set. They are made on first use, so the methods block.

    Attributes:
        calibration_run: The untrained default method, with the user's per-sample calibration.
    """

    calibration_run: Run

    @classmethod
    def from_curation(cls, dataset: Dataset, scheme: str, curation: Curation) -> Self:
        """Return the planted samples of `dataset`, calibrated by the overrides of `curation`."""
        overrides = Curation(overrides=curation.overrides)
        run = Run.from_curation(dataset, create_caller(), scheme, overrides)
        # Without folds this is the run on screen, whose calls are already cached.
        return cls(replace(run, is_pretrained=bool(run.folds)))

    def get_dataset(self) -> Dataset:
        """Return the planted samples."""
        return self.calibration_run.dataset.cache.get_or_compute(SpikeIns._create_dataset, self)

    def create_run(self, run: Run) -> Run:
        """Return the method of `run` on the planted samples.

        A CRF is cross-validated on them, as in its grid. Another method, or a loaded model, is not
        trained, so that its scores are those of the model that calls the user's samples.
        """
        is_pretrained = run.is_pretrained or not isinstance(run.caller, LinearCRF)
        return Run(self.get_dataset(), run.caller, SPIKE_IN_SCHEME, is_pretrained)

    def select_scored_run(self, run: Run) -> Run:
        """Return `run` if its data has ground truth, or else `create_run(run)`."""
        return run if run.dataset.has_labels else self.create_run(run)

    def iter_detection_cells(
        self, run: Run, profile: Profile, seed: int = 0
    ) -> Iterator[DetectionCell]:
        """Yield the detection map of the model with which `run` calls `profile`."""
        background = self._create_background(profile)
        yield from iter_detection_cells(run.get_model(profile).call, background, seed)

    def _create_background(self, profile: Profile) -> Background:
        return Background.from_calls(self.calibration_run.get_calls(profile))

    def _create_dataset(self) -> Dataset:
        source = self.calibration_run.dataset
        profiles = [profile for profile in source.profiles if len(profile) >= MIN_PROBE_COUNT]
        profiles = profiles or list(source.profiles)  # so that the error names a sample
        indices = np.linspace(0, len(profiles) - 1, min(len(profiles), MIN_SAMPLE_COUNT), dtype=int)
        backgrounds = [self._create_background(profiles[index]) for index in indices]
        planted = plant_events(backgrounds, max_probes=MAX_SPIKE_IN_PROBES)
        return SpikeInDataset(source.title, tuple(planted), source=source)


@dataclass(frozen=True, kw_only=True)
class SpikeInTrainedRun(Run):
    """A run of a method that needs labels on data that has too few: `spike_ins` train it."""

    spike_ins: SpikeIns

    def get_input_key(self, profile: Profile) -> tuple[Hashable, ...]:
        """Return the inputs of a Run, then those of the planted samples."""
        overrides = self.spike_ins.calibration_run.overrides
        return *super().get_input_key(profile), self.dataset.profiles, overrides

    def _get_fold_model(self, fold: Fold | None) -> Caller:
        run = self.spike_ins.create_run(self)
        return run.get_model(run.dataset.profiles[0])

    def _call_with_fold(self, fold: Fold | None, profile: Profile) -> Calls:
        calls = super()._call_with_fold(fold, profile)
        return replace(calls, notes=(SPIKE_IN_TRAINING_NOTE, *calls.notes))


def create_trained_run(dataset: Dataset, caller: Caller, scheme: str, curation: Curation) -> Run:
    """Return `Run.from_curation`; or a SpikeInTrainedRun, if that run would have no model."""
    run = Run.from_curation(dataset, caller, scheme, curation)
    if not METHODS[caller.name].needs_labels or run.is_pretrained or run.folds:
        return run
    spike_ins = SpikeIns.from_curation(dataset, scheme, curation)
    return SpikeInTrainedRun(**vars(replace(run, training_labels=())), spike_ins=spike_ins)
