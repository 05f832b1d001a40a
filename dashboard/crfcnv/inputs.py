"""Reading the files or the data set that a command was given."""

from argparse import Namespace
from collections.abc import Iterator
from dataclasses import fields

from crfcnv.console import MAX_LISTED_SAMPLES, NoteLog, print_error
from crfcnv_core.caller import Caller
from crfcnv_core.diagnostics import InputError
from crfcnv_core.inference.parallel import map_parallel
from crfcnv_core.io.file_pairs import join_file_pairs
from crfcnv_core.preprocessing.labelling import iter_labelled_profiles
from crfcnv_core.preprocessing.pipeline import ReadOptions, list_input_files, read_profiles
from crfcnv_core.preprocessing.probe_index import share_probe_columns
from crfcnv_core.profile import Profile
from crfcnv_core.project.samples import deduplicate_names, prepare_profiles
lazy from crfcnv_core.datasets import load_dataset


class CommandInputs:
    """A command's inputs, with the notes and errors from reading them.

    Args:
        args: The parsed command line.
        ignore_labels: Whether to skip `copy_number` columns.

    Attributes:
        options: The reading options.
        paths: Every input file, which no output may overwrite.
        log: Notes to print when the command ends.
        has_errors: Whether any file or sample was skipped.
    """

    def __init__(self, args: Namespace, ignore_labels: bool = False) -> None:
        if bool(args.files) == bool(args.dataset):
            raise InputError("Give either files or --dataset.")
        self._files: list[str] = join_file_pairs(args.files)
        self._dataset_name: str = args.dataset
        option_names = [field.name for field in fields(ReadOptions) if field.name in args]
        options = {name: getattr(args, name) for name in option_names}
        self.options = ReadOptions(**options, ignore_labels=ignore_labels)
        self.paths = list_input_files([*args.files, getattr(args, "model", None)], self.options)
        self.log = NoteLog()
        self.has_errors = False

    def read_all(self, skip_invalid: bool = False) -> list[Profile]:
        """Return every sample. An invalid file raises, or with `skip_invalid` is reported."""
        profiles = prepare_profiles(self._iter_file_profiles(skip_invalid), self.options)
        if profiles and self.options.labels is not None:
            self.log.add_notes(profiles[0].notes[-1:])
        return profiles

    def iter_profiles(self) -> Iterator[Profile]:
        """Yield the samples, reading a few files at a time and reporting invalid ones."""
        profiles = deduplicate_names(self._iter_file_profiles(skip_invalid=True))
        if self.options.labels is None:
            return profiles
        return iter_labelled_profiles(
            profiles,
            self.options.labels,
            self.options.rest_neutral,
            lambda note: self.log.add_notes([note]),
        )

    def read_corrected_cohort(self, caller: Caller) -> list[Profile]:
        """Return all of `iter_profiles`, after the cohort correction of `caller`."""
        profiles = list(share_probe_columns(self.iter_profiles()))
        corrected_profiles = caller.pool(profiles)
        for profile, corrected in zip(profiles, corrected_profiles, strict=True):
            self.log.add_notes(corrected.notes[len(profile.notes) :])
        return corrected_profiles

    def report_error(self, error: InputError) -> None:
        """Print the error of a skipped file or sample, and set `has_errors`."""
        self.has_errors = True
        print_error(error)

    def _iter_file_profiles(self, skip_invalid: bool) -> Iterator[Profile]:
        for result in map_parallel(self._read_input, self._files or [None]):
            if not isinstance(result, InputError):
                self._log_reading_notes(result[0])
                yield from result
            elif skip_invalid:
                self.report_error(result)
            else:
                raise result

    def _log_reading_notes(self, profile: Profile) -> None:
        if len(self._files) > MAX_LISTED_SAMPLES:
            # The first note gives the file's size, which would add a line for every file.
            self.log.add_notes(profile.notes[1:], profile.name)
        else:
            self.log.add_notes(profile.notes)

    def _read_input(self, path: str | None) -> list[Profile] | InputError:
        try:
            return self._load_dataset() if path is None else read_profiles(path, self.options)
        except InputError as error:
            return error

    def _load_dataset(self) -> list[Profile]:
        options = self.options
        has_files = options.reference or options.normal or options.gc
        if options.scale or options.columns or options.swap or has_files:
            raise InputError(
                "--scale, --columns, --swap, --reference, --normal and --gc are for files."
            )
        if options.alleles or options.normal_alleles:
            raise InputError("--alleles and --normal-alleles are for files.")
        return load_dataset(self._dataset_name)
