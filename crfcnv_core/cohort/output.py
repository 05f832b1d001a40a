"""Writers for a cohort's tables."""

from collections.abc import Iterable, Sequence

import numpy as np

from crfcnv_core.annotation.tables import Columns, check_table_path
from crfcnv_core.io.atomic import PathLike, open_atomic
from crfcnv_core.io.escaping import MISSING_CELL, escape_formula, format_cells, write_rows

GENE_HEADER = "Hugo_Symbol"  # cBioPortal's name for the column of gene symbols
DECIMALS = 6  # enough for the lowest q-value, and for one carrier among many samples


def write_table(columns: Columns, path: PathLike, inputs: Sequence[PathLike] = ()) -> None:
    """Write `columns` atomically to the .tsv file `path`, which is none of `inputs`."""
    check_table_path(path, inputs)
    cells = (format_cells(column, DECIMALS) for column in columns.values())
    with open_atomic(path) as file:
        write_rows(file, [columns, *zip(*cells, strict=True)])


def write_gene_matrix(
    gene_names: Iterable[str],
    sample_names: Iterable[str],
    matrix: np.ndarray,
    path: PathLike,
    inputs: Sequence[PathLike] = (),
) -> None:
    """Write cBioPortal's discrete copy-number data, atomically.

    Args:
        gene_names: (genes,) symbols.
        sample_names: (samples,) names.
        matrix: (genes, samples) whole numbers from -2 to 2, or NaN.
        path: The output file.
        inputs: Files that must not be overwritten.
    """
    cell_texts = np.array(["-2", "-1", "0", "1", "2", MISSING_CELL], object)
    with open_atomic(path, inputs) as file:
        write_rows(file, [[GENE_HEADER, *map(escape_formula, sample_names)]])
        for name, row in zip(gene_names, matrix, strict=True):
            cell_indices = np.nan_to_num(row + 2, nan=-1).astype(int)
            write_rows(file, [[escape_formula(name), *cell_texts[cell_indices]]])
