"""A project without its data, small enough for a browser to keep, and how it is completed.

Nothing is restored until every input is back, since a part of them would give other calls.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import msgspec

from crfcnv_core.diagnostics import InputError
from crfcnv_core.io.source import MAX_FILE_BYTES, Upload
from crfcnv_core.project.codec import Decoder, Encoder, get_checksum
from crfcnv_core.project.curation import Curation
from crfcnv_core.project.dataset import Dataset
from crfcnv_core.project.loading import replace_samples
from crfcnv_core.project.project import Project
from crfcnv_core.project.record import ProjectRecord, translate_decoding_errors, validate_record
from crfcnv_core.project.sample_list import Sample, apply_label_files, reread_samples


class ProjectDraft(msgspec.Struct, frozen=True):
    """The JSON form of a project without its probes, calls and files.

    Attributes:
        title: The data set's title.
        record: The encoded ProjectRecord, without profiles.
        detached_curation: That field of the project, encoded.
        file_names: The name of each input file, by SHA-256.
        identities: The identity of each sample, by name.
        fileless_names: The samples that have no file to be read from.
        origin_name: The project file that holds the stored calls, or "".
        origin_checksums: The input files that it holds.
    """

    title: str
    record: Any
    detached_curation: Any
    file_names: dict[str, str]
    identities: dict[str, str]
    fileless_names: list[str]
    origin_name: str
    origin_checksums: set[str]

    @classmethod
    def from_project(cls, project: Project) -> Self:
        """Return the draft of `project`, without the files that could never be read."""
        encoder, dataset = Encoder(), project.dataset
        record = ProjectRecord.from_project(project)
        samples = tuple(replace(row, profile=None) for row in record.samples if row.identity)
        return cls(
            title=dataset.title,
            record=encoder.encode_value(record._replace(samples=samples)),
            detached_curation=encoder.encode_value(project.detached_curation),
            file_names=encoder.file_names,
            identities=dataset.identities,
            fileless_names=[sample.name for sample in samples if sample.file is None],
            origin_name=dataset.origin.file_name if dataset.origin else "",
            origin_checksums=set(map(get_checksum, dataset.origin.files if dataset.origin else ())),
        )


@dataclass(frozen=True)
class Recovery:
    """A draft, and the inputs that have been supplied for it so far.

    Attributes:
        draft: The project to restore.
        files: The supplied files that it needs, by SHA-256.
        source: A data set that has some of its samples, and any stored calls.
    """

    draft: ProjectDraft
    files: Mapping[str, Upload] = field(default_factory=dict)
    source: Dataset = field(default_factory=lambda: Dataset("", ()))

    def needs_file(self, file: Upload) -> bool:
        """Return whether the draft has an input with the content of `file`, under any name."""
        return get_checksum(file) in self.draft.file_names

    def shares_samples(self, project: Project) -> bool:
        """Return whether `project` has any of the draft's samples."""
        return not set(self.draft.identities.values()).isdisjoint(
            project.dataset.identities.values()
        )

    def supply_files(self, files: Iterable[Upload]) -> Self:
        """Return a copy that has those of `files` that the draft needs."""
        supplied = {get_checksum(file): file for file in files if self.needs_file(file)}
        return replace(self, files={**self.files, **supplied})

    def supply_project(self, project: Project) -> Self:
        """Return a copy that has the files, samples and stored calls of `project`."""
        if not self.shares_samples(project):
            return self
        return replace(self.supply_files(project.list_files()), source=project.dataset)

    def list_missing_inputs(self) -> list[str]:
        """Return a description of each input that is still needed."""
        draft = self.draft
        needs_origin = bool(draft.origin_name) and self.source.origin is None
        missing = [f"The project file {draft.origin_name}"] if needs_origin else []
        missing += [
            f"{name} (SHA-256 {checksum[:8]})"
            for checksum, name in draft.file_names.items()
            if checksum not in self.files
            and not (needs_origin and checksum in draft.origin_checksums)
        ]
        identities = set(self.source.identities.values())
        names = [
            name for name in draft.fileless_names if draft.identities.get(name) not in identities
        ]
        if names and not needs_origin:
            missing.append(f"A project file or a server with the samples {', '.join(names)}")
        return missing

    def restore_project(self) -> Project:
        """Return the project, once `list_missing_inputs` is empty.

        Raises:
            InputError: The draft is damaged, or one of its samples can no longer be read.
        """
        size_limit = min((file.size_limit for file in self.files.values()), default=MAX_FILE_BYTES)
        decoder = Decoder(lambda checksum: self.files[checksum].content, size_limit)
        with translate_decoding_errors("The work that this tab stored"):
            record = decoder.decode_value(self.draft.record, ProjectRecord)
            validate_record(record)
            detached = decoder.decode_value(self.draft.detached_curation, dict[str, Curation])
        samples = self._restore_samples(record.samples)
        dataset = self.source
        if tuple(samples) != dataset.list_samples():
            dataset = replace(replace_samples(dataset, samples), title=record.title)
        return replace(record.to_project(dataset), detached_curation=detached)

    def _restore_samples(self, recorded_samples: Iterable[Sample]) -> list[Sample]:
        """Reuse each of the source's samples that was read in the same way, and read the rest."""
        reusable = {_get_reading_key(sample): sample for sample in self.source.list_samples()}
        profiles = {sample.identity: sample.profile for sample in self.source.list_samples()}
        samples, unlabelled_names = [], []
        for sample in recorded_samples:
            if (key := _get_reading_key(sample)) in reusable:
                samples.append(reusable[key])
            elif sample.file is None and (profile := profiles.get(sample.identity)) is not None:
                samples.append(replace(sample, profile=replace(profile, name=sample.name)))
                unlabelled_names.append(sample.name)
            else:
                samples.append(sample)
        unread_names = {sample.name for sample in samples if sample.profile is None}
        samples = apply_label_files(reread_samples(samples, unread_names, {}), unlabelled_names)
        for sample in samples:
            if sample.profile is None:
                raise InputError(f"The sample {sample.name} cannot be restored. ", sample.error)
        return samples


def _get_reading_key(sample: Sample) -> bytes:
    inputs = (sample.name, sample.identity, sample.file, sample.options)
    return msgspec.json.encode(Encoder().encode_value(inputs))
