"""Combining the samples of several inputs into one set with unique names."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from crfcnv_core.io.segments import make_unique_name
from crfcnv_core.preprocessing.labelling import label_profiles
from crfcnv_core.preprocessing.pipeline import ReadOptions
from crfcnv_core.profile import Profile


def deduplicate_names(profiles: Iterable[Profile]) -> Iterator[Profile]:
    """Yield the profiles in order, numbering repeated names: `tumour`, `tumour-2`."""
    used_names: set[str] = set()
    for profile in profiles:
        name = make_unique_name(profile.name, used_names)
        yield profile if name == profile.name else replace(profile, name=name)


def prepare_profiles(profiles: Iterable[Profile], options: ReadOptions) -> list[Profile]:
    """Deduplicate sample names, then apply the label file, which refers to the unique names.

    Args:
        profiles: The samples of all inputs, in order.
        options: Only `labels` and `rest_neutral` are used.

    Returns:
        The profiles. With a label file, the last note of each reports how many probes it labelled.
    """
    unique_profiles = list(deduplicate_names(profiles))
    if options.labels is None or not unique_profiles:
        return unique_profiles
    return label_profiles(unique_profiles, options.labels, options.rest_neutral)
