"""A project: one case's samples, settings, curation and history, as one immutable object."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

from crfcnv_core.annotation.annotator import TRACK_ROLES, Annotator, TrackRole
from crfcnv_core.caller import Caller
from crfcnv_core.evaluation.metrics import DEFAULT_TOLERANCE
from crfcnv_core.genome.annotation import Gene, Track
from crfcnv_core.io.source import Upload
from crfcnv_core.methods import DEFAULT_METHOD, METHODS, create_caller
from crfcnv_core.project.curation import Curation
from crfcnv_core.project.dataset import Dataset
from crfcnv_core.project.history import (
    History,
    append_edit,
    apply_patch,
    compute_patch,
    discard_inverses,
    find_undoable_edit,
)
from crfcnv_core.project.run import Run
from crfcnv_core.project.spike_ins import SpikeIns, create_trained_run


class Analysis(NamedTuple):
    """The settings that apply to every sample.

    Attributes:
        methods: The enabled methods, in the order of METHODS.
        preferred_method: The method whose calls are listed and exported, if it is enabled.
        crf: The CRF whose hyperparameter grid is shown.
        settings: The non-default settings of each method.
        state_count: Number of copy-number states.
        scheme: The cross-validation scheme, a key of SCHEMES.
        tolerance: For matching breakpoints, in probes.
        build: The genome build of the cytobands; None for that of each file.
    """

    methods: tuple[str, ...]
    preferred_method: str
    crf: str
    settings: dict[str, dict[str, Any]]
    state_count: int
    scheme: str
    tolerance: int = DEFAULT_TOLERANCE
    build: str | None = None

    @classmethod
    def from_dataset(cls, dataset: Dataset) -> Analysis:
        """Return the defaults for `dataset`."""
        crf = "paper-crf" if dataset.builtin_name == "coriell" else DEFAULT_METHOD
        return cls(
            dataset.default_methods,
            crf,
            crf,
            {},
            dataset.default_state_count,
            dataset.default_scheme,
        )


class TrackFile(NamedTuple):
    """A user's BED track, and whether it is reported or filters the calls."""

    file: Upload
    role: TrackRole


@dataclass(frozen=True, eq=False)
class Project:
    """Everything that determines a case's calls and how they are shown.

    Attributes:
        dataset: The samples, with their files, reading options and any stored calls.
        analysis: The methods and their settings.
        curation: Labels, calibration, the loaded model and reviews.
        history: The log of edits.
        gene_file: The gene track's file.
        genes: Its content.
        view: The dashboard's view, as the query of a link.
        detached_curation: The rows of removed samples, by identity. They return if the sample
            does, and are not saved in a project file.
        track_files: The user's other tracks.
        tracks: The content of each.
    """

    dataset: Dataset
    analysis: Analysis
    curation: Curation = field(default_factory=Curation)
    history: History = ()
    gene_file: Upload | None = None
    genes: tuple[Gene, ...] = ()
    view: Mapping[str, str] = field(default_factory=dict)
    detached_curation: Mapping[str, Curation] = field(default_factory=dict)
    track_files: tuple[TrackFile, ...] = ()
    tracks: tuple[Track, ...] = ()

    @classmethod
    def from_dataset(cls, dataset: Dataset) -> Self:
        """Return an unedited project on `dataset`, with default settings."""
        return cls(dataset, Analysis.from_dataset(dataset))

    def list_files(self) -> list[Upload]:
        """Return every input file that the project holds."""
        files = [file for sample in self.dataset.samples for file in sample.get_files().values()]
        files += [track_file.file for track_file in self.track_files]
        return list(dict.fromkeys(filter(None, (*files, self.gene_file))))

    def create_annotator(self) -> Annotator:
        """Return the annotator of the calls, with the project's genes, tracks and genome build."""
        tracks: dict[str, Any] = {role: [] for role in TRACK_ROLES}
        for (_, role), track in zip(self.track_files, self.tracks, strict=True):
            tracks[role].append(track)
        return Annotator(genes=self.genes, build=self.analysis.build, **tracks)

    def supports_method(self, method: str) -> bool:
        """Return whether `method` has the read depth or the loaded model that it needs."""
        model = self.curation.model
        has_model = model is not None and model.name == method
        return has_model or not METHODS[method].needs_depth or self.dataset.has_depth

    def create_caller(self, method: str) -> Caller:
        """Return an untrained caller of `method`, with the project's settings and state count."""
        caller = create_caller(method, **self.analysis.settings.get(method, {}))
        return self.dataset.apply_state_count(caller, self.analysis.state_count)

    def create_run(self, method: str) -> Run:
        """Return the run of `method`, with the curation that applies to it."""
        caller = self.create_caller(method)
        return create_trained_run(self.dataset, caller, self.analysis.scheme, self.curation)

    @property
    def spike_ins(self) -> SpikeIns:
        """The planted samples that estimate scores where there is no ground truth."""
        return SpikeIns.from_curation(self.dataset, self.analysis.scheme, self.curation)

    def list_methods(self) -> list[str]:
        """Return the enabled methods that the data supports, or else the default method."""
        return list(filter(self.supports_method, self.analysis.methods)) or [DEFAULT_METHOD]

    @property
    def primary_method(self) -> str:
        """The method whose calls are listed and exported: the preferred one if it is enabled."""
        methods, preferred = self.list_methods(), self.analysis.preferred_method
        return preferred if preferred in methods else methods[0]

    def create_runs(self) -> dict[str, Run]:
        """Return the run of each of `list_methods`, with the primary method first."""
        methods = dict.fromkeys((self.primary_method, *self.list_methods()))
        return {method: self.create_run(method) for method in methods}

    def log_edit(self, description: str) -> Self:
        """Return a copy whose history ends with `description`, which cannot be undone."""
        return replace(self, history=append_edit(self.history, description))

    def edit_curation(self, curation: Curation, description: str) -> Self:
        """Return a copy with `curation`, as one step with this `description` that can be undone."""
        if curation == self.curation:
            return self
        history = append_edit(self.history, description, compute_patch(curation, self.curation))
        return replace(self, curation=curation, history=history)

    def undo_edit(self) -> Self:
        """Return a copy without the latest `edit_curation` that has not been undone."""
        index = find_undoable_edit(self.history)
        if index is None:
            return self
        edit = self.history[index]
        assert edit.inverse is not None
        history = (*self.history[:index], edit._replace(inverse=None), *self.history[index + 1 :])
        undone = replace(self, curation=apply_patch(self.curation, edit.inverse), history=history)
        return undone.log_edit(f"Undid: {edit.description}")

    def replace_dataset(self, dataset: Dataset) -> Self:
        """Return a copy on `dataset`, in which each sample's curation follows its identity.

        If a sample leaves, or returns with its curation, earlier edits can no longer be undone.
        """
        old_ids, new_ids = self.dataset.identities, dataset.identities
        retained = {name: name for name in old_ids if new_ids.get(name) == old_ids[name]}
        curation = self.curation.select_samples(retained)
        detached = dict(self.detached_curation)
        for name in old_ids.keys() - retained:
            rows = self.curation.select_samples({name: ""})._replace(model=None)
            if any(rows):
                detached[old_ids[name]] = rows
        for name, identity in new_ids.items():
            if name not in retained and identity in detached:
                curation = curation.append_rows(detached.pop(identity).select_samples({"": name}))
        history = self.history
        if len(retained) < len(old_ids) or curation != self.curation:
            history = discard_inverses(history)
        return replace(
            self,
            dataset=dataset,
            analysis=self._update_defaults(dataset),
            curation=curation,
            history=history,
            detached_curation=detached,
        )

    def _update_defaults(self, dataset: Dataset) -> Analysis:
        """Give each setting that is at the old data's default the default for `dataset`."""
        old_defaults, new_defaults = map(Analysis.from_dataset, (self.dataset, dataset))
        values = zip(self.analysis, old_defaults, new_defaults, strict=True)
        return Analysis._make(new if value == old else value for value, old, new in values)
