"""The user's labels, calibration, model and reviews."""

from collections.abc import Collection, Mapping
from typing import Any, NamedTuple, Self

from crfcnv_core.caller import Caller
from crfcnv_core.genome.regions import Region
from crfcnv_core.io.labels import Label
from crfcnv_core.project.dataset import Dataset
from crfcnv_core.project.reviews import Review, count_shared_bases

# The fields of Curation whose rows each belong to one sample.
ROW_FIELDS = ("labels", "training_labels", "overrides", "reviews")

Labels = tuple[Label, ...]


class Override(NamedTuple):
    """The value of one setting for one sample.

    Attributes:
        sample: The sample's name.
        setting: A setting of the default method.
        value: Its value.
        value_digest: For a centre, the digest of the log2 ratios that it was stated for.
    """

    sample: str
    setting: str
    value: Any
    value_digest: str = ""

    def is_applicable(self, dataset: Dataset) -> bool:
        """Return False for a centre whose sample in `dataset` was since read with other options."""
        return not self.value_digest or dataset.value_digests.get(self.sample) == self.value_digest


class Curation(NamedTuple):
    """The user's edits, which can be undone. Each row names a sample of one data set.

    Attributes:
        labels: Labels that constrain the CRFs' calls.
        training_labels: The labels at the last retraining.
        model: A model loaded from a file.
        overrides: Per-sample settings.
        reviews: Decisions on calls.
    """

    labels: Labels = ()
    training_labels: Labels = ()
    model: Caller | None = None
    overrides: tuple[Override, ...] = ()
    reviews: tuple[Review, ...] = ()

    def add_labels(self, *labels: Label) -> Self:
        """Return a copy with `labels`, each replacing any label of the same sample and region.

        A review that contradicts a label would hide its effect, so it keeps only its comment.
        """
        labels_by_region = {
            (label.sample, label.chromosome, label.start, label.end): label
            for label in (*self.labels, *labels)
        }
        reviews = (
            review._replace(decision="", region=review.called_region)
            if any(_is_contradiction(review, label) for label in labels)
            else review
            for review in self.reviews
        )
        return self._replace(
            labels=tuple(labels_by_region.values()),
            reviews=tuple(review for review in reviews if not review.is_empty),
        )

    def remove_label(self, label: Label) -> Self:
        """Return a copy in which `label` neither constrains nor trains."""
        return self._replace(
            labels=tuple(row for row in self.labels if row != label),
            training_labels=tuple(row for row in self.training_labels if row != label),
        )

    def set_overrides(
        self, dataset: Dataset, sample: str, cleared: Collection[str], values: Mapping[str, Any]
    ) -> Self:
        """Return a copy without the `cleared` settings of `sample`, and with `values` for it."""
        retained = [
            override
            for override in self.overrides
            if override.sample != sample or override.setting not in cleared
        ]
        added = [
            Override(sample, name, value, dataset.value_digests[sample] if name == "centre" else "")
            for name, value in values.items()
        ]
        return self._replace(overrides=(*retained, *added))

    def get_reviews(self, sample: str, method: str) -> list[Review]:
        """Return the reviews of the calls of `method` on `sample`."""
        return [row for row in self.reviews if (row.sample, row.method) == (sample, method)]

    def replace_review(self, old: Review, new: Review) -> Self:
        """Return a copy with `new` instead of `old`, a result of `find_review`."""
        candidates = [] if old.is_empty else self.get_reviews(old.sample, old.method)
        replaced = max(
            candidates, key=lambda row: count_shared_bases(row.region, old.region), default=None
        )
        retained = tuple(row for row in self.reviews if row is not replaced)
        return self._replace(reviews=retained if new.is_empty else (*retained, new))

    def select_samples(self, names: Mapping[str, str]) -> Self:
        """Return a copy with the rows of the keys of `names`, each renamed to its value."""
        rows: dict[str, Any] = {
            field: tuple(
                row._replace(sample=names[row.sample])
                for row in getattr(self, field)
                if row.sample in names
            )
            for field in ROW_FIELDS
        }
        return self._replace(**rows)

    def append_rows(self, other: Curation) -> Self:
        """Return a copy with the rows of `other` after its own."""
        rows = {field: getattr(self, field) + getattr(other, field) for field in ROW_FIELDS}
        return self._replace(**rows)


def _is_contradiction(review: Review, label: Label) -> bool:
    if label.sample != review.sample:
        return False
    if not count_shared_bases(review.region, Region(label.chromosome, label.start, label.end)):
        return False
    return (label.copy_number == review.copy_number) == (review.decision == "rejected")
