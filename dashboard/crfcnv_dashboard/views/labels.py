"""The Labels panel: the user's labels, retraining, undo, and loading of labels or a model."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from crfcnv_core.caller import Caller
from crfcnv_core.diagnostics import InputError, format_count
from crfcnv_core.genome.chromosomes import normalise_chromosome_name
from crfcnv_core.genome.regions import Region
from crfcnv_core.io.labels import Label, read_labels
from crfcnv_core.io.models import load_model
from crfcnv_core.io.source import Upload
from crfcnv_core.methods import METHODS
from crfcnv_core.preprocessing.labelling import LabelMatcher
from crfcnv_core.profile import Profile
from crfcnv_core.project.curation import Curation
from crfcnv_core.project.retraining import (
    CallChange,
    RetrainingPreview,
    list_unused_labels,
    preview_retraining,
)
from crfcnv_core.project.run import Run
from crfcnv_dashboard.messages import describe_label
from crfcnv_dashboard.state import Store
from crfcnv_dashboard.views.controls import FilePicker, create_button
from crfcnv_dashboard.views.table import (
    Column,
    TablePanel,
    create_number_column,
    create_text_column,
)


class LabelsPanel(TablePanel):
    """Lists the labels of the session's curation. Clicking a row selects the label's region.

    While retraining is previewed, it lists the calls that would change instead.
    """

    def __init__(self, store: Store) -> None:
        retrain_button = create_button("Retrain", self._preview_retraining, variant="contained")
        self._apply_button = create_button("Apply", self._apply_retraining, variant="contained")
        self._cancel_button = create_button("Cancel", self._show_curation)
        undo_button = create_button("Undo", store.undo_edit)
        delete_button = create_button("Delete", self._delete_selected_label)
        clear_button = create_button("Clear", self._clear_labels_and_model)
        picker = FilePicker(store, "Load labels or model", self._load_file)
        tools = [retrain_button, self._apply_button, self._cancel_button]
        tools += [undo_button, delete_button, clear_button, picker]
        super().__init__(self._select_label, "label", tools)
        self._store = store
        self._preview: RetrainingPreview | None = None
        self._job = store.create_job()
        self._retrain_button = retrain_button
        self._undo_button = undo_button
        self._delete_button = delete_button
        self._clear_button = clear_button
        subscribe = partial(store.subscribe, tab="Explore", panel="Labels")
        subscribe(self._show_curation, "curation", "dataset", "runs")
        subscribe(self._highlight_selection, "curation", "history", "selection", "sample")

    def _show_curation(self) -> None:
        self._job.cancel()  # any retraining in progress uses stale labels
        curation, self._preview = self._store.curation, None
        self._apply_button.visible = self._cancel_button.visible = False
        is_trained = curation.labels == curation.training_labels and curation.model is None
        self._retrain_button.disabled = not curation.labels or is_trained
        self._clear_button.disabled = not (curation.labels or curation.model)

        def show_labels(unused: Sequence[Label]) -> None:
            self.show_columns(_build_label_columns(curation, unused), _describe_curation(curation))

        show_labels([])
        if curation.training_labels:
            self._job.run(partial(list_unused_labels, self._create_run(curation)), show_labels)

    def _find_selected_label(self) -> int:
        """Return the index of the label that spans exactly the selection, or -1."""
        store = self._store
        for index, label in enumerate(store.curation.labels):
            if label.sample == store.sample and store.selection == _locate_label(
                label, store.profile
            ):
                return index
        return -1

    def _highlight_selection(self) -> None:
        self.table.selected_row = -1 if self._preview else self._find_selected_label()
        self._delete_button.disabled = self.table.selected_row < 0
        self._undo_button.disabled = not self._store.can_undo

    def _delete_selected_label(self) -> None:
        curation, index = self._store.curation, self._find_selected_label()
        if index >= 0:
            label = curation.labels[index]
            self._store.edit_curation(
                curation.remove_label(label), f"Deleted {describe_label(label)}"
            )

    def _preview_retraining(self) -> None:
        """Train without editing the curation, so that a failure or Cancel changes nothing."""
        store = self._store
        current = store.get_project().create_run(store.crf)
        retrained = self._create_run(_retrain_curation(store.curation))
        self._retrain_button.disabled = True
        self._cancel_button.visible = True
        self.show_columns(self.table.columns, "Retraining…")
        self._job.run(
            partial(preview_retraining, current, retrained), self._show_preview, self._show_failure
        )

    def _show_failure(self, message: str) -> None:
        self._show_curation()
        self._store.show_notification(message)

    def _show_preview(self, preview: RetrainingPreview | None) -> None:
        if preview is None:
            self._show_curation()
            self._store.show_notification("The calls already agree with the new labels.")
            return
        self._preview = preview
        self._apply_button.visible = True
        self._highlight_selection()
        self.show_columns(_build_change_columns(preview.changes), _describe_preview(preview))

    def _apply_retraining(self) -> None:
        store = self._store
        store.edit_curation(_retrain_curation(store.curation), "Retrained on the labels")

    def _create_run(self, curation: Curation) -> Run:
        return replace(self._store.get_project(), curation=curation).create_run(self._store.crf)

    def _clear_labels_and_model(self) -> None:
        curation = self._store.curation._replace(labels=(), training_labels=(), model=None)
        self._store.edit_curation(curation, "Cleared the labels and the model")

    def _select_label(self, row_index: int) -> None:
        if self._preview:
            change = self._preview.changes[row_index]
            self._store.select_region(change.region, change.sample)
            return
        label = self._store.curation.labels[row_index]
        if profile := self._store.dataset.profiles_by_name.get(label.sample):
            region = _locate_label(label, profile)
            if region.chromosome in profile.chromosomes:
                self._store.select_region(region, profile.name)
                return
        self._store.show_notification(f"{label.sample} has no chromosome {label.chromosome}.")

    def _load_file(self, file: Upload) -> None:
        if file.name.lower().endswith(".json"):
            self._job.run(partial(load_model, file), partial(self._use_model, file.name))
        else:
            profiles = self._store.dataset.profiles
            self._job.run(partial(_read_matching_labels, file, profiles), self._use_labels)

    def _use_labels(self, result: tuple[list[Label], str]) -> None:
        labels, warning = result
        self._store.add_labels(labels)
        if warning:
            self._store.show_notification(warning)

    def _use_model(self, file_name: str, model: Caller) -> None:
        store = self._store
        store.edit_curation(store.curation._replace(model=model), f"Loaded the model {file_name}")
        store.set_method_enabled(model.name, True)
        store.preferred_method = model.name


def _read_matching_labels(file: Upload, profiles: Sequence[Profile]) -> tuple[list[Label], str]:
    """Return the labels of `profiles`, each under its sample's name, and a warning or ""."""
    matcher = LabelMatcher(read_labels(file))
    labels = [label for profile in profiles for label in matcher.select_labels(profile)]
    problem = matcher.describe_problem()
    if not labels:
        raise InputError(f"{file.name}: {problem or 'the file has no labels'}.")
    return labels, problem and f"{file.name}: {problem}."


def _locate_label(label: Label, profile: Profile) -> Region:
    """Return the label's region, with the profile's spelling of its chromosome if it has one."""
    spellings = {normalise_chromosome_name(name): name for name in profile.chromosomes}
    chromosome = spellings.get(normalise_chromosome_name(label.chromosome), label.chromosome)
    return Region(chromosome, label.start, label.end)


def _retrain_curation(curation: Curation) -> Curation:
    return curation._replace(training_labels=curation.labels, model=None)


def _build_change_columns(changes: Sequence[CallChange]) -> list[Column]:
    if not changes:
        return []
    samples, regions, probe_counts, old, new = zip(*changes, strict=True)
    return [
        create_text_column("Sample", samples),
        create_text_column("Region", regions),
        create_number_column("Probes", probe_counts),
        create_number_column("Copies now", old),
        create_number_column("After retraining", new),
    ]


def _describe_preview(preview: RetrainingPreview) -> str:
    sample_count = len({change.sample for change in preview.changes})
    summary = "Retraining would change no call."
    if sample_count:
        regions = format_count(len(preview.changes), "region")
        summary = f"Retraining would change {regions} in {format_count(sample_count, 'sample')}."
    if not preview.unused_labels:
        return summary
    loci = "; ".join(
        f"{label.sample} {Region(label.chromosome, label.start, label.end)}"
        for label in preview.unused_labels
    )
    return f"{summary} Left out, since the data do not support the copy number: {loci}."


def _build_label_columns(curation: Curation, unused: Sequence[Label]) -> list[Column]:
    labels = curation.labels
    if not labels:
        return []
    regions = [Region(label.chromosome, label.start, label.end) for label in labels]
    training_flags = [
        "left out" if label in unused else "yes" if label in curation.training_labels else "no"
        for label in labels
    ]
    return [
        create_text_column("Sample", [label.sample for label in labels]),
        create_text_column("Region", regions),
        create_number_column("Copies", [label.copy_number for label in labels]),
        create_text_column("Trained on", training_flags),
    ]


def _describe_curation(curation: Curation) -> str:
    if curation.model:
        return f"{METHODS[curation.model.name].title} uses your loaded model."
    if curation.training_labels:
        return "Retrained. Export has the model and the labels."
    if curation.labels:
        return "Labels constrain the CRF's calls. Retrain to learn from them."
    return "Drag over the chromosome, then pick a copy number."
