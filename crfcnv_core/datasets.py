"""The named data sets: four are shipped or simulated, and three are downloaded on first use."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from importlib.resources import files
from pathlib import Path

import numpy as np
lazy import pandas as pd
lazy import rdata

from crfcnv_core.diagnostics import InputError
from crfcnv_core.io.downloads import fetch_file, load_parsed_file
from crfcnv_core.profile import BreakpointLabel, Profile
from crfcnv_core.states import NEUTRAL
lazy from crfcnv_core.io.labels import read_labels
lazy from crfcnv_core.preprocessing.labelling import apply_labels
lazy from crfcnv_core.preprocessing.normalisation import centre_on_median, convert_to_log2
lazy from crfcnv_core.simulate.depth import simulate_depth_cohort
lazy from crfcnv_core.simulate.tumours import simulate_tumours


@dataclass(frozen=True)
class DatasetEntry:
    """One named data set.

    Attributes:
        title: Short name for menus.
        description: One sentence for users.
        load: Returns its labelled profiles.
        shipped: Whether it loads without a download.
    """

    title: str
    description: str
    load: Callable[[], list[Profile]]
    shipped: bool = True


# In the order of Yin & Li's tables, in their three groups of five.
CORIELL_CELL_LINES = (
    *("GM03563", "GM00143", "GM05296", "GM07408", "GM01750"),
    *("GM03134", "GM13330", "GM03576", "GM01535", "GM07081"),
    *("GM02948", "GM04435", "GM10315", "GM13031", "GM01524"),
)
GLAD_COPY_NUMBERS = {"Monosomy": 1, "Normal": 2, "Trisomy": 3}
CORIELL_NOTES = (
    "Array CGH of Coriell cell lines, from Snijders et al. 2001.",
    "X has no labels, since the sex of some lines differs from that of the reference.",
)
GLYCOPHORIN_BIN_WIDTH = 1600  # bases
GLYCOPHORIN_NOTES = (
    "Read depth across the glycophorin genes, from Leffler et al. 2017.",
    "The labels are the calls of their HMM on the same data: a reference, not ground truth.",
)
NEUROBLASTOMA_NOTES = (
    "Array CGH of neuroblastomas from the Institut Curie, with regions labelled by Gudrun "
    "Schleiermacher and Isabelle Janoueix-Lerosey; see Hocking et al. 2013.",
    "Only the labelled chromosomes are present.",
)


def load_dataset(name: str) -> list[Profile]:
    """Load a named data set, downloading it if necessary.

    Args:
        name: A key of DATASETS.

    Returns:
        Its labelled profiles.

    Raises:
        InputError: The name is unknown, or a download failed.
    """
    if name not in DATASETS:
        raise InputError(f"There is no data set {name!r}: choose from {', '.join(DATASETS)}.")
    return DATASETS[name].load()


def _parse_floats(cells: np.ndarray) -> np.ndarray:
    return np.where(cells == "NA", "nan", cells).astype(float)


def _build_coriell_profile(
    name: str,
    log2: np.ndarray,
    chromosome: np.ndarray,
    position: np.ndarray,
    copy_number: np.ndarray | int,
) -> Profile:
    """Take 1-based positions. Clones at one position keep their published order."""
    return Profile.from_arrays(
        log2,
        chromosome,
        position - 1,
        name=name,
        copy_number=np.where(chromosome == "X", np.nan, copy_number),
        notes=CORIELL_NOTES,
        keep_ties=True,
    )


def _load_coriell_pair() -> list[Profile]:
    data_directory = files("crfcnv_data")
    lines = (data_directory / "coriell-pair.tsv").read_text().splitlines()
    header, *rows = (line.split("\t") for line in lines)
    _, chromosome, position, *log2_columns = np.array(rows).T
    neutral_profiles = (
        _build_coriell_profile(name, _parse_floats(log2), chromosome, position.astype(int), NEUTRAL)
        for name, log2 in zip(header[3:], log2_columns, strict=True)
    )
    aberrations = read_labels(str(data_directory / "coriell-pair-aberrations.tsv"))
    return [apply_labels(profile, aberrations) for profile in neutral_profiles]


def _load_coriell() -> list[Profile]:
    chromosome_names = np.array([*map(str, range(23)), "X"])
    profiles = []
    for name, columns in zip(
        CORIELL_CELL_LINES, load_parsed_file("snijders.RData", _parse_coriell_rdata), strict=True
    ):
        log2, chromosome_number, kilobases, copy_number = columns
        chromosome = chromosome_names[chromosome_number.astype(int)]
        position = kilobases * 1000
        profiles.append(_build_coriell_profile(name, log2, chromosome, position, copy_number))
    return profiles


def _parse_coriell_rdata(path: Path) -> np.ndarray:
    """Return (cell lines, 4, clones): log2 ratio, chromosome, kilobases and copy number."""
    with warnings.catch_warnings(action="ignore"):  # the file is too old to state its encoding
        frames = rdata.read_rda(path)
    sorted_frames = (frames[name.lower()].sort_values("PosOrder") for name in CORIELL_CELL_LINES)
    columns = [
        [frame.LogRatio, frame.Chromosome, frame.PosBase, frame.Statut.map(GLAD_COPY_NUMBERS)]
        for frame in sorted_frames
    ]
    return np.array(columns, float)


def _load_glycophorin() -> list[Profile]:
    position, depth_by_sample = _read_leffler_matrix("inds200.cov.txt")
    _, states_by_sample = _read_leffler_matrix("paths.out.txt")
    start, autosome_mask = position - 1, np.ones(len(position), bool)
    return [
        Profile.from_arrays(
            centre_on_median(convert_to_log2({"value": depth}, "depth"), autosome_mask),
            "4",
            start,
            start + GLYCOPHORIN_BIN_WIDTH,
            name=name,
            depth=depth,
            copy_number=states_by_sample[name] - 1,  # their HMM numbers its states from 1
            build="hg19",
            notes=GLYCOPHORIN_NOTES,
        )
        for name, depth in depth_by_sample.items()
    ]


def _read_leffler_matrix(name: str) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Parse a line of positions followed by one line of values for each sample."""
    positions, *rows = (line.split() for line in fetch_file(name).read_text().splitlines())
    values_by_sample = {row[0]: _parse_floats(np.array(row[1:])) for row in rows}
    return np.array(positions, np.int64), values_by_sample


def _load_neuroblastoma() -> list[Profile]:
    probes, labels = map(_read_neuroblastoma_table, ("profiles.csv.xz", "labels.csv.xz"))
    labels_by_sample: dict[str, list[BreakpointLabel]] = {}
    columns = ["sample", "chromosome", "labelStart", "labelEnd", "min.changes", "max.changes"]
    for sample, chromosome, start, end, minimum, maximum in labels[columns].itertuples(index=False):
        limits = int(minimum), int(maximum) if np.isfinite(maximum) else None
        label = BreakpointLabel(sample, chromosome, int(start), int(end), *limits)
        labels_by_sample.setdefault(sample, []).append(label)
    return [
        replace(
            Profile.from_arrays(
                rows.signal,
                rows.chromosome,
                rows.position - 1,
                name=str(name),
                build="hg19",
                notes=NEUROBLASTOMA_NOTES,
            ),
            breakpoint_labels=tuple(labels_by_sample.get(str(name), ())),
        )
        for name, rows in probes.groupby("sample")
    ]


def _read_neuroblastoma_table(name: str) -> pd.DataFrame:
    """Split a `sequenceID` such as 213_chr11 into the sample NB213 and the chromosome 11."""
    table = pd.read_csv(fetch_file(name), dtype={"sequenceID": "category"})
    return table.assign(
        sample=table.sequenceID.map(lambda key: f"NB{int(key.partition('_chr')[0]):03d}"),
        chromosome=table.sequenceID.map(lambda key: key.partition("_chr")[2]),
    )


# The lambdas defer the lazy imports of the simulators until a data set is loaded.
DATASETS = {
    "simulated": DatasetEntry(
        "Simulated tumours",
        "15 tumours with known copy numbers from 0 to 5.",
        lambda: simulate_tumours(),
    ),
    "simulated-depth": DatasetEntry(
        "Simulated read depth",
        "A cohort with common variants and uneven sites.",
        lambda: simulate_depth_cohort(),
    ),
    "simulated-alleles": DatasetEntry(
        "Simulated SNP arrays",
        "6 tumours with B-allele fractions, copy-neutral LOH and genome doubling.",
        lambda: simulate_tumours(6, probes=300, purity=(0.4, 0.9), alleles=True),
    ),
    "coriell-pair": DatasetEntry(
        "Two Coriell lines",
        "Real array CGH with four known aberrations (Snijders et al. 2001).",
        _load_coriell_pair,
    ),
    "coriell": DatasetEntry(
        "All 15 Coriell lines",
        "The real array CGH on which Yin & Li tested their CRF (Snijders et al. 2001).",
        _load_coriell,
        shipped=False,
    ),
    "glycophorin": DatasetEntry(
        "Glycophorin read depth",
        "200 people, with the calls of Leffler et al. 2017 as a reference.",
        _load_glycophorin,
        shipped=False,
    ),
    "neuroblastoma": DatasetEntry(
        "Neuroblastoma breakpoints",
        "575 tumours with experts' breakpoint labels (Hocking et al. 2013).",
        _load_neuroblastoma,
        shipped=False,
    ),
}
