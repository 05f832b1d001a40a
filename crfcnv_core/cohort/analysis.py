"""A cohort with its genes and recurrent regions, as the tables that every interface shows.

The coordinates in those tables are 1-based and closed.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from crfcnv_core.annotation.iscn import format_cytobands
from crfcnv_core.annotation.tables import Columns
from crfcnv_core.cohort.frequencies import compute_frequencies
from crfcnv_core.cohort.recurrence import (
    DEFAULT_MAX_Q_VALUE,
    RecurrentRegion,
    find_recurrent_regions,
)
from crfcnv_core.cohort.segments import CohortSegments
from crfcnv_core.genome.annotation import Gene, find_overlapping_genes, load_cytobands
from crfcnv_core.genome.overlaps import Intervals
from crfcnv_core.genome.regions import Region, RegionType, parse_region
from crfcnv_core.profile import Profile
from crfcnv_core.states import NEUTRAL

MAX_LABEL_GENES = 3  # a peak with more genes is labelled by its cytoband
Q_VALUE_DIGITS = 3  # significant digits; the permutations resolve fewer


@dataclass(frozen=True, eq=False, repr=False)
class CohortAnalysis:
    """The results on one cohort. Each is computed when it is first needed.

    Attributes:
        segments: The cohort.
        genes: The genes that annotate regions and can be searched for.
        seed: Seed of the permutation test.
        max_q_value: The highest q-value among `regions`.
    """

    segments: CohortSegments
    genes: Sequence[Gene] = ()
    seed: int = 0
    max_q_value: float = DEFAULT_MAX_Q_VALUE

    @cached_property
    def regions(self) -> list[RecurrentRegion]:
        """The recurrent regions: see `find_recurrent_regions`."""
        return find_recurrent_regions(self.segments, self.seed, self.max_q_value)

    @cached_property
    def region_genes(self) -> list[list[str]]:
        """The names of the genes in each of `regions`; none for a broad region."""
        focal_indices = [index for index, item in enumerate(self.regions) if item.scale == "focal"]
        names: list[list[str]] = [[] for _ in self.regions]
        if self.genes:
            spans = [self.regions[index].region for index in focal_indices]
            for index, genes in zip(
                focal_indices, find_overlapping_genes(self.genes, spans), strict=True
            ):
                names[index] = genes
        return names

    @cached_property
    def region_cytobands(self) -> list[str]:
        """The bands of each of `regions`, such as "20q11.21q13.33"; empty without a build."""
        intervals = Intervals.from_rows([item.region for item in self.regions])
        return format_cytobands(intervals, self.segments.build).tolist()

    def list_region_labels(self) -> list[str]:
        """Return a short name for each focal region, and an empty one for each broad region."""
        labels = [
            ", ".join(genes) if 0 < len(genes) <= MAX_LABEL_GENES else bands
            for genes, bands in zip(self.region_genes, self.region_cytobands, strict=True)
        ]
        return [
            label if item.scale == "focal" else ""
            for item, label in zip(self.regions, labels, strict=True)
        ]

    def list_peak_genes(self) -> list[Gene]:
        """Return the genes of the focal regions that have at most MAX_LABEL_GENES."""
        names = {
            name for genes in self.region_genes if len(genes) <= MAX_LABEL_GENES for name in genes
        }
        return [gene for gene in self.genes if gene.name in names]

    def find_region(self, text: str) -> tuple[Region, RegionType]:
        """Return what `parse_region` makes of `text`: a chromosome, a span or a gene."""
        return parse_region(text, create_extent_profile(self.segments), self.genes)

    def build_region_columns(self) -> Columns:
        """Return a row for each of `regions`. `cytoband` needs a build, and `genes` needs genes."""
        items = self.regions
        columns = {
            "chromosome": np.array([item.region.chromosome for item in items], object),
            "start": np.array([item.region.start + 1 for item in items], int),
            "end": np.array([item.region.end for item in items], int),
            "direction": np.array([item.direction for item in items], object),
            "frequency": np.array([item.frequency for item in items]),
            "q_value": np.array([float(f"{item.q_value:.{Q_VALUE_DIGITS}g}") for item in items]),
            "scale": np.array([item.scale for item in items], object),
            "carriers": np.array([item.carrier_count for item in items], int),
            "total_frequency": np.array([item.total_frequency for item in items]),
            "peak_start": np.array([item.peak.start + 1 for item in items], int),
            "peak_end": np.array([item.peak.end for item in items], int),
        }
        if load_cytobands(self.segments.build):
            columns["cytoband"] = np.array(self.region_cytobands, object)
        if self.genes:
            columns["genes"] = np.array(list(map(",".join, self.region_genes)), object)
        return columns

    def build_frequency_columns(self) -> Columns:
        """Return a row for each interval between two consecutive breakpoints of the cohort."""
        steps = compute_frequencies(self.segments)
        return {
            "chromosome": np.array(self.segments.chromosomes, object)[steps.chromosome_index],
            "start": steps.start + 1,
            "end": steps.end,
            "gain_frequency": steps.gain,
            "loss_frequency": steps.loss,
            "samples": steps.sample_count,
        }

    def build_carrier_columns(self, region: Region, direction: str | None = None) -> Columns:
        """Return a row for each gain or loss that overlaps `region`, or each of one `direction`."""
        rows = self.segments.find_variants(region)
        directions = np.where(rows["level"] > NEUTRAL, "gain", "loss").astype(object)
        columns = {
            "sample": np.array(self.segments.sample_names, object)[rows["sample_index"]],
            "chromosome": np.array(self.segments.chromosomes, object)[rows["chromosome_index"]],
            "start": rows["start"] + 1,
            "end": rows["end"],
            "direction": directions,
            "copy_number": rows["copy_number"],
            "log2": rows["log2"],
        }
        if direction is None:
            return columns
        return {name: column[directions == direction] for name, column in columns.items()}


def create_extent_profile(segments: CohortSegments) -> Profile:
    """Return a profile with one probe over each chromosome's extent, for searches and genes."""
    start, end = segments.extents.T
    return Profile.from_arrays(
        np.zeros(len(start)),
        segments.chromosomes,
        start,
        end,
        name="the cohort",
        build=segments.build,
    )
