"""Uploads and projects for tests."""

import numpy as np
import pandas as pd

from crfcnv_core.io.source import Upload
from crfcnv_core.project.archive import format_project, iter_unreviewed_calls
from crfcnv_core.project.dataset import Dataset
from crfcnv_core.project.loading import replace_samples
from crfcnv_core.project.project import Project
from crfcnv_core.project.reviews import find_review, list_call_regions
from crfcnv_core.project.sample_list import add_files

INVALID_FILE = Upload("bad.tsv", b"just\tsome\nwords\there\n")


def make_upload(file_name, *sample_names, seed=0, has_events=True):
    """3 chromosomes of 300 probes, 100 kb apart, with a gain on 2 and a loss on 3."""
    log2 = np.random.default_rng(seed).normal(0, 0.1, (len(sample_names), 900))
    if has_events:
        log2[:, 400:440] += 0.58
        log2[:, 700:780] -= 1
    table = {
        "sample": np.repeat(sample_names, 900),
        "chromosome": np.tile(np.repeat([1, 2, 3], 300), len(sample_names)),
        "position": np.tile(np.arange(1, 301) * 100_000, 3 * len(sample_names)),
        "log2": log2.ravel(),
    }
    return Upload(file_name, pd.DataFrame(table).to_csv(sep="\t", index=False).encode())


def make_project(*files):
    return Project.from_dataset(replace_samples(Dataset("", ()), add_files([], files)))


def replace_project_samples(project, samples):
    return project.replace_dataset(replace_samples(project.dataset, samples))


def get_calls(project, sample):
    run = project.create_run(project.primary_method)
    return run.get_calls(project.dataset.profiles_by_name[sample])


def review_call(project, sample, index, **changes):
    calls, curation = get_calls(project, sample), project.curation
    review = find_review(curation.reviews, calls, list(list_call_regions(calls))[index])
    return project.edit_curation(
        curation.replace_review(review, review._replace(**changes)), "edit"
    )


def save_project(project):
    return Upload("case.crfcnv", format_project(project, iter_unreviewed_calls(project)))
