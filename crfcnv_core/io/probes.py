"""Reader for probe-level files. Values remain on the file's scale, except logged depth."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from crfcnv_core.diagnostics import InputError, Option
from crfcnv_core.genome.assemblies import HUMAN_BUILDS, find_stated_build, normalise_build_name
from crfcnv_core.io.allele_columns import convert_pileup, pop_sample_bafs
from crfcnv_core.io.annotations import exclude_flagged_rows, find_header_indices, read_annotations
from crfcnv_core.io.columns import (
    SEGMENT_HEADERS,
    find_column_roles,
    is_known_column,
    normalise_header,
)
from crfcnv_core.io.containers import SEGMENTS_MESSAGE, open_table
from crfcnv_core.io.coordinates import (
    INTEGER_ROLES,
    Coordinates,
    get_column_types,
    has_segment_widths,
    infer_coordinate_base,
    merge_pseudoautosomal_rows,
    parse_coordinates,
)
from crfcnv_core.io.formats import BED, ICHORCNA_BINS, InputFormat, detect_format
from crfcnv_core.io.grid import infer_bin_width, restore_bins
from crfcnv_core.io.nomenclature import canonicalise_chromosome_names, is_missing
from crfcnv_core.io.profiles import find_attribute_columns, parse_sample_attributes
from crfcnv_core.io.sam_header import parse_contig_lengths
from crfcnv_core.io.samples import (
    MAX_SAMPLES,
    ProbeColumns,
    check_name_spellings,
    get_sample_indices,
    merge_replicates,
    rescale_off_target_depth,
    split_long_table,
    take_rows,
)
from crfcnv_core.io.scales import (
    DEPTH_SCALES,
    LOG_BASES,
    LOGGED_DEPTH,
)
from crfcnv_core.io.schema import VALUE_ROLES, Schema, infer_schema
from crfcnv_core.io.source import Source, get_base_name, get_source_name
from crfcnv_core.io.table import ColumnData, Table, check_count
from crfcnv_core.io.values import ValueColumns, clean_values, resolve_values

MAX_CHROMOSOMES = 200_000  # a fixed cap that admits draft assemblies
MAX_NAME_LENGTH = 250  # a fixed cap on the characters of a sample or chromosome name
# Unmapped rows may outnumber mapped rows by this many, so that a tiny table is not rejected.
MAX_EXCESS_UNMAPPED_ROWS = 50
FILE_SUFFIXES = re.compile(
    r"(?i)(\.(regions|reads|counts|denoisedCR|(anti)?targetcoverage|correctedDepth|cobalt\.ratio|"
    r"copynumber))?\.(\w{1,8}|copynumber)$"
)


@dataclass(frozen=True)
class ProbeTable:
    """The probes of one file, by sample and in file order.

    Attributes:
        file_format: The detected format.
        chromosomes: The names to which each sample's "chromosome_index" refers.
        samples: Each sample's (probes,) columns: "chromosome_index", "start" and "end" (0-based,
            half-open), "value", and any annotation such as "weight" or "gc", under its role.
        scale: Scale of "value", a key of SCALES.
        file_scale: Scale of the values as written, a key of SCALE_TITLES.
        build: Genome build, if known.
        notes: Messages for the user about assumptions made and rows dropped.
        sample_attributes: By sample, the fields of its Profile that `write_profiles` stored.
        contig_lengths: Bases in each chromosome, where the file states them.
    """

    file_format: InputFormat
    chromosomes: list[str]
    samples: dict[str, ProbeColumns]
    scale: str
    file_scale: str
    build: str | None
    notes: list[str]
    sample_attributes: dict[str, dict[str, Any]] = field(default_factory=dict)
    contig_lengths: dict[str, int] = field(default_factory=dict)

    def select_rows(self, columns: ProbeColumns, predicate: Callable[[str], bool]) -> np.ndarray:
        """Return a (probes,) mask of the rows of `columns` whose chromosome passes `predicate`."""
        return np.array(list(map(predicate, self.chromosomes)))[columns["chromosome_index"]]


def read_probes(
    source: Source,
    column_overrides: Mapping[str, str | int] = {},
    build: str | None = None,
    *,
    include_labels: bool = False,
    scale: str | None = None,
    default_scale: str | None = None,
    is_gc_track: bool = False,
) -> ProbeTable:
    """Read a probe-level file in any supported format.

    Args:
        source: A path, an upload or a DataFrame.
        column_overrides: The user's columns by role; see `infer_schema`.
        build: Genome build, which overrides any that the file states.
        include_labels: Whether to read a copy_number column.
        scale: The scale that the user states, a key of SCALES.
        default_scale: The scale to use, in place of inference, if the file declares none.
        is_gc_track: Whether the values are GC content, which has no scale and is left unchanged.

    Returns:
        The probes that have coordinates and are not flagged.

    Raises:
        InputError: The file is invalid. Use `prefix_errors` to add its name to the message.
    """
    file_name = get_base_name(get_source_name(source))
    table = convert_pileup(_open_probe_table(source, column_overrides))
    file_format = detect_format(file_name, table)
    _reject_segment_table(file_name, table, file_format)
    if is_gc_track and "gc" in (roles := find_column_roles(table.header)):
        column_overrides = {"value": roles["gc"] + 1}
    schema = infer_schema(table, file_format, column_overrides)
    check_count(len(schema.value_columns), MAX_SAMPLES, "samples")
    if not include_labels:
        schema.roles.pop("copy_number", None)

    data = _read_columns(table, file_format, schema)
    attributes = parse_sample_attributes(table, schema.roles.get("sample"), data)
    stated_build, build = build, build or _find_build(table, schema, data, attributes)
    notes = list(table.notes)
    chromosomes, columns, values = _read_rows(table, file_format, schema, data, build, notes)

    if is_gc_track:
        file_scale = "ratio"
    else:
        values, file_scale, note = resolve_values(
            table, file_format, schema, columns, values, scale, default_scale
        )
        notes.insert(0, note)
        values = clean_values(columns, values, file_scale, notes)
    scale = "depth" if file_scale == LOGGED_DEPTH else file_scale
    is_linear_track = file_format.is_track and scale not in {*LOG_BASES, "counts"}
    if (scale == "depth" or is_linear_track) and "sample" not in schema.roles:
        columns, values = restore_bins(columns, values, chromosomes, is_linear_track, notes)

    if "sample" in schema.roles:
        (columns["value"],) = values.values()
        samples = split_long_table(columns, data[schema.roles["sample"]].categories)
    else:
        is_selected = any(column_overrides.get(role) for role in VALUE_ROLES)
        uses_header = len(values) > 1 or is_selected or file_format.has_sample_headers
        names = _name_samples(file_name, table, schema, list(values), uses_header)
        bafs = pop_sample_bafs(columns, schema.value_columns)
        samples = {
            name: columns | bafs[index] | {"value": values[index]} for name, index in names.items()
        }
    check_count(max(map(len, samples)), MAX_NAME_LENGTH, "characters in a sample name")
    check_name_spellings(samples)
    if file_format.has_replicates:
        samples = {name: merge_replicates(sample) for name, sample in samples.items()}
        notes.append("Took the median of replicated probes.")
    if "on_target" in columns and scale in DEPTH_SCALES:
        for name, sample in samples.items():
            samples[name] = rescale_off_target_depth(sample, scale == "counts")
    if stated_build:
        attributes = {name: fields | {"build": build} for name, fields in attributes.items()}
    lengths = parse_contig_lengths(table.preamble, chromosomes)
    return ProbeTable(
        file_format, chromosomes, samples, scale, file_scale, build, notes, attributes, lengths
    )


def _open_probe_table(source: Source, column_overrides: Mapping[str, str | int]) -> Table:
    """Open `source`, also recognising the user's column names when locating the header."""
    names = (name for selector in column_overrides.values() for name in str(selector).split(","))
    override_keys = set(map(normalise_header, names)) - {""}
    if not override_keys:
        return open_table(source, is_known_column)
    return open_table(
        source, lambda cell: is_known_column(cell) or normalise_header(cell) in override_keys
    )


def _reject_segment_table(file_name: str, table: Table, file_format: InputFormat) -> None:
    if file_format is ICHORCNA_BINS:  # its suffix is .seg
        return
    has_segment_header = any(normalise_header(name) in SEGMENT_HEADERS for name in table.header)
    has_end_column = "end" in find_column_roles(table.header)
    has_segment_suffix = file_name.lower().endswith((".cns", ".seg"))
    is_crfcnv_output = table.preamble.startswith("# crfcnv")
    if (has_segment_header and has_end_column) or has_segment_suffix or is_crfcnv_output:
        raise InputError(
            f"{SEGMENTS_MESSAGE}, and pass this one with ",
            Option("labels"),
            " if it holds ground-truth labels.",
        )


def _read_columns(table: Table, file_format: InputFormat, schema: Schema) -> ColumnData:
    flag_keys = f"{file_format.flag_headers} {file_format.saturation_headers}"
    column_types = get_column_types(table, schema.roles)
    column_types |= dict.fromkeys(find_attribute_columns(table).values(), "string")
    column_types |= dict.fromkeys(
        [
            *schema.value_columns,
            *schema.baf_columns.values(),
            *find_header_indices(table, flag_keys),
        ],
        "float",
    )
    return table.read_columns(column_types)


def _find_build(
    table: Table, schema: Schema, data: ColumnData, attributes: dict[str, dict[str, Any]]
) -> str | None:
    if stored_builds := [fields["build"] for fields in attributes.values() if fields.get("build")]:
        return stored_builds[0]
    if "build" not in schema.roles:
        return find_stated_build(table.preamble)
    names = data[schema.roles["build"]].categories
    builds = {normalise_build_name(name) for name in names if not is_missing(name)}
    human_builds = sorted(builds & set(HUMAN_BUILDS.values()))
    if len(human_builds) > 1:
        raise InputError(
            f"the table mixes genome builds ({', '.join(human_builds)}); give one file for each."
        )
    return builds.pop() if len(builds) == 1 else find_stated_build(" ".join(builds))


def _read_rows(
    table: Table,
    file_format: InputFormat,
    schema: Schema,
    data: ColumnData,
    build: str | None,
    notes: list[str],
) -> tuple[list[str], ProbeColumns, ValueColumns]:
    """Return the chromosome names, and the columns and values of the usable rows."""
    coordinates = _read_coordinates(table, schema, data, build, notes)
    row_mask = _select_mapped_rows(coordinates, schema, data, notes)
    coordinates, row_mask = merge_pseudoautosomal_rows(coordinates, row_mask, notes)
    base = _find_coordinate_base(table, file_format, schema, coordinates, row_mask, notes)
    columns = _convert_to_half_open(coordinates, base) | read_annotations(
        table, schema, data, notes
    )
    row_mask = exclude_flagged_rows(table, file_format, data, row_mask, notes)
    if "sample" in schema.roles:
        with table.locate_cell_errors(schema.roles["sample"]):
            columns["sample_index"] = get_sample_indices(data[schema.roles["sample"]], row_mask)
    rows = slice(None) if row_mask.all() else row_mask  # a slice avoids a copy
    columns = take_rows(columns, rows)
    if file_format.has_bin_starts and coordinates.end is None:
        columns["end"] = columns["start"] + infer_bin_width(columns)
    values = {index: data.pop(index)[rows] for index in schema.value_columns}
    for role in schema.roles.keys() & INTEGER_ROLES:  # releases their memory
        data.pop(schema.roles[role], None)
    return coordinates.chromosome.categories, columns, values


def _read_coordinates(
    table: Table, schema: Schema, data: ColumnData, build: str | None, notes: list[str]
) -> Coordinates:
    """Parse the coordinates, with canonical chromosome names and "" for unmapped probes."""
    coordinates = parse_coordinates(table, schema.roles, data)
    names = coordinates.chromosome.categories
    check_count(len(names), MAX_CHROMOSOMES, "chromosomes")
    check_count(max(map(len, names), default=0), MAX_NAME_LENGTH, "characters in a chromosome name")
    canonical_names, naming_notes = canonicalise_chromosome_names(
        names, build, lambda index: coordinates.start[coordinates.chromosome.codes == index]
    )
    notes.extend(naming_notes)
    return coordinates._replace(
        chromosome=coordinates.chromosome.rename_categories(canonical_names)
    )


def _select_mapped_rows(
    coordinates: Coordinates, schema: Schema, data: ColumnData, notes: list[str]
) -> np.ndarray:
    """Return a mask of the rows with coordinates, after checking that they describe probes."""
    chromosome, start, end = coordinates
    mapped_mask = ~np.isnan(start if end is None else start + end)
    if "" in chromosome.categories:
        mapped_mask &= chromosome.codes != chromosome.categories.index("")
    if not mapped_mask.any():
        raise InputError("the table has no rows with a chromosome and a position.")
    if not mapped_mask.all():
        first_values = data[min(schema.value_columns)]
        dropped_count = (~mapped_mask & ~np.isnan(first_values)).sum()
        is_mostly_unmapped = dropped_count > mapped_mask.sum() + MAX_EXCESS_UNMAPPED_ROWS
        if is_mostly_unmapped and "locus" not in schema.roles:
            raise InputError(
                f"most rows ({dropped_count:,}) have no chromosome or position; fill in every row."
            )
        if dropped_count:
            notes.append(f"Rows dropped for having no chromosome or position: {dropped_count:,}.")
    if end is not None and has_segment_widths((end - start)[mapped_mask]):
        raise InputError(f"{SEGMENTS_MESSAGE}.")
    return mapped_mask


def _find_coordinate_base(
    table: Table,
    file_format: InputFormat,
    schema: Schema,
    coordinates: Coordinates,
    row_mask: np.ndarray,
    notes: list[str],
) -> int:
    """Return 0 or 1 from the track line, else from the format, else from the bins."""
    if match := re.search(r"(?m)^#?track.*\bcoords=([01])", table.preamble):
        return int(match[1])
    # Some tools give the suffix .bed to 1-based bins.
    if file_format.coordinate_base is not None and file_format is not BED:
        return file_format.coordinate_base
    default = 0 if file_format is BED else 1
    if "start" not in schema.roles or coordinates.end is None:
        return default
    base = infer_coordinate_base(coordinates.start[row_mask], coordinates.end[row_mask], default)
    if base != file_format.coordinate_base:
        notes.append(f"Took its coordinates as {'1-based' if base else '0-based, like BED'}.")
    return base


def _convert_to_half_open(coordinates: Coordinates, base: int) -> ProbeColumns:
    with np.errstate(invalid="ignore"):  # NaN occurs only in rows that are dropped
        start = coordinates.start.astype(np.int64) - base
        end = start + 1 if coordinates.end is None else coordinates.end.astype(np.int64)
    end = np.maximum(start, end, out=end)
    return {"chromosome_index": coordinates.chromosome.codes, "start": start, "end": end}


def _name_samples(
    file_name: str, table: Table, schema: Schema, column_indices: list[int], uses_header: bool
) -> dict[str, int]:
    """Return the column index by sample name, for a table with no sample column."""
    default_name = _choose_default_sample_name(file_name, table)
    indices_by_name: dict[str, int] = {}
    for index in column_indices:
        name = schema.value_columns[index] if uses_header else ""
        if not table.header[index] and len(column_indices) > 1:
            name = f"column {index + 1}"
        name = name or default_name
        if indices_by_name.setdefault(name, index) != index:
            raise InputError(f"two columns name the same sample, {name!r}; rename or remove one.")
    return indices_by_name


def _choose_default_sample_name(file_name: str, table: Table) -> str:
    """Use the name in a GATK preamble, else the file name without its suffixes."""
    if match := re.search(r"(?m)^(?:@RG.*\tSM:|#SAMPLE_NAME=)([^\t\r\n]+)", table.preamble):
        return match[1]
    if file_name == "DataFrame":
        return "sample"
    return FILE_SUFFIXES.sub("", file_name) or file_name
