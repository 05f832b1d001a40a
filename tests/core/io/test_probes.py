import bz2
import gzip
import io
import lzma
import subprocess
import sys
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tables import (
    CLEAN_TEXT,
    HEADER,
    ROWS,
    format_rows,
    get_contents,
    get_error_message,
    list_probes,
    load_profiles,
)

from crfcnv_core.diagnostics import InputError, Option
from crfcnv_core.io.source import Upload
from crfcnv_core.preprocessing.pipeline import read_profiles


def transform_column(column, transform):
    return [HEADER, *([*row[:column], transform(row[column]), *row[column + 1 :]] for row in ROWS)]


def make_frame():
    table = pd.DataFrame(ROWS, columns=HEADER).astype({"position": int})
    return table.assign(log2=pd.to_numeric(table.log2, errors="coerce"))


def make_workbook(*sheets):
    book = openpyxl.Workbook()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(buffer := io.BytesIO())
    return buffer.getvalue()


def make_zip(**members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return buffer.getvalue()


DECIMAL_COMMA_ROWS = transform_column(3, lambda value: value.replace(".", ","))
TYPED_ROWS = [
    [
        sample,
        int(chromosome) if chromosome.isdigit() else chromosome,
        int(position),
        None if log2 == "NA" else float(log2),
    ]
    for sample, chromosome, position, log2 in ROWS
]
EQUIVALENT_FILES = {
    "commas": format_rows([HEADER, *ROWS], ","),
    "semicolons and decimal commas": format_rows(DECIMAL_COMMA_ROWS, ";"),
    "quoted decimal commas": format_rows(
        [[f'"{cell}"' for cell in row] for row in DECIMAL_COMMA_ROWS], ","
    ),
    "byte-order mark and CRLF": "\ufeff" + format_rows([HEADER, *ROWS], end="\r\n"),
    "CR": format_rows([HEADER, *ROWS], end="\r"),
    "UTF-16": CLEAN_TEXT.encode("utf-16"),
    "title": "Results, March 2024\nby sample and position\t\t\t\n\n" + CLEAN_TEXT,
    "Windows title": ("Données brutes\n" + CLEAN_TEXT).encode("cp1252"),
    "commented header": "# sample chromosome position log2 of our study\n#" + CLEAN_TEXT,
    "empty rows": format_rows([HEADER, [], *ROWS[:3], [""] * 4, ["  "], *ROWS[3:], []]),
    "comments": format_rows([HEADER, *ROWS[:2], ["# second batch"], *ROWS[2:]]),
    "joined files": format_rows([HEADER, *ROWS[:4], HEADER, *ROWS[4:]]),
    "total": CLEAN_TEXT + "Total\t17\t2503757\t-0.125\n",
    "sum and average": CLEAN_TEXT + "Sum:\t17\t2503757\t-0.125\nAverage\t2\t312970\t0\n",
    "other names": format_rows([["SAMPLE ID", "Chr", "Position (bp)", "Log2 Ratio"], *ROWS]),
    "row names of R": format_rows([HEADER, *([i, *row] for i, row in enumerate(ROWS))]),
    "trailing tabs": format_rows([HEADER, *([*row, ""] for row in ROWS)]),
    "padding": format_rows([HEADER, *ROWS], " , "),
    "spaces": format_rows(transform_column(0, lambda name: f'"{name}"'), "   "),
    "unsorted": format_rows([HEADER, *ROWS[::-1]]),
    "X as 23": format_rows(transform_column(1, lambda name: name.replace("X", "23"))),
    "x": format_rows(transform_column(1, str.lower)),
    "chromosome as a float": format_rows(
        transform_column(1, lambda name: name.replace("2", "2.0"))
    ),
    "thousands": format_rows(transform_column(2, lambda value: f"{int(value):,}")),
    "thousands with dots": format_rows(
        transform_column(2, lambda value: f"{int(value):,}".replace(",", "."))
    ),
    "exponents": format_rows(transform_column(2, lambda value: f"{int(value):e}")),
    "kilobases": format_rows(transform_column(2, lambda value: int(value) / 1000)).replace(
        "position", "pos_kb"
    ),
    "typeset minus": CLEAN_TEXT.replace("\t-", "\t−"),
    "spreadsheet error": CLEAN_TEXT.replace("300\tNA", "300\t#NUM!"),
    "bgzip": gzip.compress(CLEAN_TEXT[:50].encode()) + gzip.compress(CLEAN_TEXT[50:].encode()),
    "bzip2": bz2.compress(CLEAN_TEXT.encode()),
    "xz": lzma.compress(CLEAN_TEXT.encode()),
    "zstd": pa.compress(CLEAN_TEXT.encode(), "zstd", asbytes=True),
    "zip": make_zip(table=CLEAN_TEXT),
    "xlsx": make_workbook([["Read me"]], [["Title"], [], HEADER, *TYPED_ROWS]),
    "Parquet": make_frame().to_parquet(),
}


def test_long_table_keeps_names_and_gives_sorted_zero_based_probes():
    first, second, third = load_profiles(CLEAN_TEXT)
    assert [profile.name for profile in (first, second, third)] == ["001", "NA", "1-TCGA 02"]
    assert list_probes(first) == [
        ("1", 999, 1000, -0.5),
        ("1", 999, 1000, 0.25),
        ("1", 2499999, 2500000, -1.125),
        ("2", 399, 400, 0),
        ("X", 6, 7, 1.5),
    ]
    assert first.missing_count == 1
    assert first.notes == (
        "Read in.tsv as a table: 3 samples of up to 5 probes.",
        "Took log2 ratios from column 'log2'.",
        "Values excluded as missing, zero-weight or unmeasurable: 1.",
    )


@pytest.mark.parametrize("variant", EQUIVALENT_FILES)
def test_equivalent_files_give_identical_profiles(variant):
    assert get_contents(load_profiles(EQUIVALENT_FILES[variant])) == get_contents(
        load_profiles(CLEAN_TEXT)
    )


@pytest.mark.parametrize("delimiter", "\t;|")
def test_commas_in_neighbouring_numbers_are_not_the_delimiter(delimiter):
    rows = [["chr1", f"{i}2,000,000", f"{i}2,050,000", "0.5"] for i in range(1, 25)]
    (profile,) = load_profiles(format_rows([["chr", "start", "end", "log2"], *rows], delimiter))
    assert profile.end.tolist() == [i * 10**7 + 2_050_000 for i in range(1, 25)]


def test_paths_and_data_frames_give_identical_profiles(tmp_path):
    (path := tmp_path / "in.tsv").write_text(CLEAN_TEXT)
    typed = make_frame().astype({"sample": "category", "position": "UInt32", "log2": "float32"})
    mixed = pd.DataFrame(TYPED_ROWS, columns=HEADER, dtype=object)
    for source in (path, str(path), make_frame(), typed.set_index("sample"), mixed):
        assert get_contents(read_profiles(source)) == get_contents(load_profiles(CLEAN_TEXT))


def test_wide_table_has_one_sample_per_numeric_column():
    rows = [["1", "a", 1, 5, 0.5, -1, ""], ["2", "b", 1, 9, -0.5, 1, ""]]
    first, second, empty = load_profiles(
        format_rows([["ID", "clone", "chr", "pos", "001", "NA", "failed"], *rows])
    )
    assert (first.name, first.log2.tolist()) == ("001", [0.5, -0.5])
    assert (second.name, second.log2.tolist()) == ("NA", [-1, 1])
    assert (empty.name, len(empty)) == ("failed", 0)
    assert "not analysed: failed" in first.notes[-1]


def test_five_columns_with_no_header_hold_two_samples_or_names():
    def read_sample_names(fourth_column, file_name="in.bed"):
        rows = [
            [1, 100 * i, 100 * i + 100, cell, 30 + i % 3] for i, cell in enumerate(fourth_column)
        ]
        return [profile.name for profile in load_profiles(format_rows(rows), file_name)]

    assert read_sample_names([31, 28, 35]) == ["column 4", "column 5"]
    assert (
        read_sample_names([31, 28, 30]) == read_sample_names([0, 0, 30]) == ["column 4", "column 5"]
    )
    assert read_sample_names("...") == ["in"]
    gene_ids, exon_numbers = np.repeat([7157, 672, 2064], 20), np.tile(np.arange(1, 13), 5)
    for names in ("abc", gene_ids, exon_numbers):
        assert read_sample_names(names) == ["in"]
    assert read_sample_names([31, 28, 30], "in.regions.bed") == ["in"]


def test_numeric_case_column_is_values_or_sample_names_by_its_content():
    counts = np.random.default_rng(0).poisson(20, (60, 2))
    rows = [[1, 90 + position, *pair] for position, pair in enumerate(counts)]
    assert [
        profile.name for profile in load_profiles(format_rows([["chr", "pos", "Case", "B"], *rows]))
    ] == ["Case", "B"]
    rows = [[1, position, case, 0.1] for position in range(1, 30) for case in (7, 8)]
    assert [
        profile.name for profile in load_profiles(format_rows([["chr", "pos", "Case", "B"], *rows]))
    ] == ["7", "8"]


def test_r_row_names_are_detected_despite_an_empty_last_cell():
    rows = [["chr", "pos", "A", "B"], [1, 7, 500, 0.5, ""], [2, 7, 600, -0.5, 0.25]]
    assert list(map(list_probes, load_profiles(format_rows(rows)))) == [
        [("7", 499, 500, 0.5), ("7", 599, 600, -0.5)],
        [("7", 599, 600, 0.25)],
    ]


@pytest.mark.parametrize(
    ("expected_column", "other_column"), [("Tumour", "p.value"), ("log2(T/N)", "depth")]
)
def test_ratio_column_is_preferred_to_other_numeric_columns(expected_column, other_column):
    rows = [["chr", "pos", other_column, expected_column], [1, 5, 0.9, -0.5], [1, 6, 0.1, 0.25]]
    (profile,) = load_profiles(format_rows(rows))
    assert (profile.name, profile.log2.tolist()) == ("in", [-0.5, 0.25])


def test_fractional_copy_numbers_are_not_labels():
    (profile,) = load_profiles(
        format_rows([["chr", "pos", "log2", "cn"], [1, 5, 0.1, 2.1], [1, 6, 0, 1.96]])
    )
    assert profile.copy_number is None and "no labels" in " ".join(profile.notes)


def test_id_column_names_samples_only_if_one_id_has_many_positions():
    header = ["ID", "chrom", "maploc", "log2"]
    by_sample = [[name, 1, position, 0.1] for name in "AB" for position in range(1, 20)]
    assert [profile.name for profile in load_profiles(format_rows([header, *by_sample]))] == [
        "A",
        "B",
    ]
    by_probe = [[f"p{position}", 1, position, 0.1] for position in range(1, 20)]
    assert [profile.name for profile in load_profiles(format_rows([header, *by_probe]))] == ["in"]


@pytest.mark.parametrize(
    ("written", "build", "expected_names"),
    [
        ("chr2 chr10 chrX 2", None, "chr2 chr10 chrX"),
        ("chr23 chr24 chr1", None, "chr1 chrX chrY"),
        ("23 24 1", "oryLat2", "1 23 24"),
        ("23 29 1", None, "1 23 29"),
        ("23 X", None, "23 X"),
        ("Chr02 Chr10 Chr01 ChrC", None, "Chr01 Chr02 Chr10 ChrC"),
        ("CHR2 chrx 01", None, "1 chr2 chrX"),
        ("NC_003070.9 scaffold_10 scaffold_9 2L", None, "2L NC_003070.9 scaffold_9 scaffold_10"),
    ],
)
def test_chromosome_names_are_canonicalised(written, build, expected_names):
    rows = [[name, 5, 0.1] for name in written.split()]
    (profile,) = load_profiles(format_rows([HEADER[1:], *rows]), build=build)
    assert profile.chromosomes == tuple(expected_names.split())


@pytest.mark.parametrize(
    ("bins", "expected_starts"),
    [
        ([(100, 200), (200, 300)], [100, 200]),
        ([(101, 200), (201, 300)], [100, 200]),
        ([(0, 50), (200, 300)], [0, 200]),
        ([(7, 7), (8, 8)], [6, 7]),
    ],
)
def test_coordinate_base_is_inferred_from_adjacent_bins(bins, expected_starts):
    (profile,) = load_profiles(
        format_rows([["chr", "start", "end", "log2"], *([1, *bounds, 0.1] for bounds in bins)])
    )
    assert profile.start.tolist() == expected_starts
    assert "Took its coordinates as" in profile.notes[2]


def test_columns_scale_and_sign_can_be_overridden():
    table = format_rows([["a", "b", "log2", "custom"], [1, 5, 9, 4], [1, 6, 9, 0.5]])
    columns = {"chromosome": "a", "position": 2, "value": "CUSTOM"}
    (profile,) = load_profiles(table, columns=columns, scale="ratio", swap=True)
    assert list_probes(profile) == [("1", 4, 5, -2), ("1", 5, 6, 1)]
    assert "no column 'absent'" in get_error_message(table, columns={"value": "absent"})
    assert "no column role 'colour'" in get_error_message(table, columns={"colour": "a"})


def test_errors_keep_their_recommended_option_after_the_file_name_is_prefixed():
    with pytest.raises(InputError) as error_info:
        load_profiles("sample,chr,pos,a,b\nS,1,5,0.1,0.2\n")
    assert Option("columns", "value=NAME") in error_info.value.diagnostic.parts


def test_errors_name_the_invalid_value():
    assert "names column 2 twice" in get_error_message(
        CLEAN_TEXT, columns={"chromosome": 2, "position": 2}
    )
    assert "'chr1:9999999999999' exceeds" in get_error_message(
        "locus,log2\nchr1:9999999999999,0.1\n"
    )
    assert "the same sample, 'A'" in get_error_message("chr,pos,A.log2,A_log2\n1,5,0.1,0.2\n")


def test_dropped_rows_are_removed_from_every_column():
    header = ["chr", "pos", "log2", "weight", "gene", "copy_number"]
    rows = [
        [1, 50, 0.5, 5, "E", "gain"],
        [1, 40, "NaN", 4, "D", 2],
        [1, 30, 0.3, 0, "C", 2],
        [1, 20, 0.2, -1, "B", 2],
        [1, 10, 0.1, 1, "A", ""],
        ["", 10, 0.1, 1, "unplaced", 2],
    ]
    (profile,) = load_profiles(format_rows([header, *rows]))
    assert (profile.weight.tolist(), profile.gene.tolist()) == ([1, 5], ["A", "E"])
    assert (profile.copy_number.tolist(), profile.missing_count) == ([-1, 3], 3)
    assert "no chromosome or position: 1" in profile.notes[2]


def test_invalid_label_is_an_error_unless_labels_are_ignored():
    table = format_rows([["chr", "pos", "log2", "copy_number"], [1, 5, 0.1, 2], [1, 6, 0.1, -1]])
    assert "line 3 of column 'copy_number' holds '-1'" in get_error_message(table)
    assert load_profiles(table, ignore_labels=True)[0].copy_number is None


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        ("", "is empty"),
        (format_rows([HEADER]), "no rows"),
        (CLEAN_TEXT.replace("-1.125", "high"), "line 4 of column 'log2' holds 'high'"),
        (
            "Title\n\n" + CLEAN_TEXT.replace("\n001\t2\t400", "\n\n001\t2\t4.5"),
            "line 9 of column 'pos",
        ),
        (CLEAN_TEXT.replace("400", "-400"), "holds '-400'"),
        (CLEAN_TEXT.replace("NA\t1\t", "\t1\t"), "line 8 of column 'sample'"),
        (CLEAN_TEXT[:-8], "line 9 has 2 columns"),
        (
            CLEAN_TEXT.replace("001\t2\t3", '"001\t2\t3').replace("NA\t1", 'NA"\t1'),
            "line 5 has an unclosed",
        ),
        (format_rows(row[:3] for row in [HEADER, *ROWS]), "no log2 or depth column"),
        (format_rows([*row[:2], row[3]] for row in [HEADER, *ROWS]), "no position column"),
        ("Name\tS1.Log R Ratio\nrs1\t0.1\n", "no chromosome or position column"),
        ("chr,pos,log2,log2\n1,5,0.1,0.2\n", "'log2' appears twice"),
        ("sample,chr,pos,a,b\nS,1,5,0.1,0.2\n", "any of the columns 'a', 'b'"),
        ("chr,start,end,log2\n1,50,40,0.1\n", "an end for the start 50"),
        (format_rows(["A", 1, position, 0.1] for position in (5, 6, 7)), "add a header"),
        ("chr,pos,log2\n1,5,NA\n", "no usable value"),
        ("chr,pos,build,log2\n1,5,hg19,0\n1,6,GRCh38,0\n", "mixes genome builds"),
        ("ID,chrom,loc.start,loc.end,num.mark,seg.mean\nS,1,5,9,3,0.1\n", "segments or calls"),
        ("chr,start,end,log2\n1,1,90000000,0\n1,90000001,95000000,0.5\n", "segments or calls"),
        ("##fileformat=VCFv4.2\n", "segments or calls"),
        ("\n<!DOCTYPE html>\n<html>", "web page"),
        (b"\x89PNG\r\n\x1a\n\0\0\0", "not a table"),
        (gzip.compress(CLEAN_TEXT.encode())[:-20], "corrupt or truncated"),
        (make_frame().to_parquet()[:-20], "Parquet file is corrupt"),
        (make_zip(a=CLEAN_TEXT, b=CLEAN_TEXT), "holds 2 files"),
    ],
    ids=lambda value: value[:25] if isinstance(value, str) else "bytes",
)
def test_invalid_input_error_names_the_file_and_the_cause(content, expected_message):
    message = get_error_message(content)
    assert message.startswith("in.tsv: ")
    assert expected_message in message


def test_missing_file_and_directory_are_named_in_the_error(tmp_path):
    for path in (tmp_path / "absent.tsv", tmp_path):
        with pytest.raises(InputError, match=f"{path.name}: the file cannot be opened"):
            read_profiles(path)


def test_size_and_count_limits_are_enforced(tmp_path, monkeypatch):
    with (path := tmp_path / "huge.tsv").open("wb") as file:
        file.truncate(5 * 10**9)
    with pytest.raises(InputError, match="limit of 4,000 MB"):
        read_profiles(path)
    for content in (gzip.compress(bytes(3 * 10**6)), make_zip(a=bytes(3 * 10**6))):
        with pytest.raises(InputError, match="limit of 2 MB once decompressed"):
            read_profiles(Upload("bomb.gz", content, size_limit=2 * 10**6))
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = 1
    book.save(sparse_buffer := io.BytesIO())
    assert "limit" in get_error_message(sparse_buffer.getvalue())
    assert "20,001 samples" in get_error_message(
        format_rows([HEADER, *([i, 1, 5, 0] for i in range(20_001))])
    )
    monkeypatch.setattr("crfcnv_core.io.containers.MAX_ROWS", 5)
    assert "9 lines, and the limit is 5" in get_error_message(CLEAN_TEXT)


def test_reading_text_and_writing_calls_import_no_pandas(tmp_path):
    (tmp_path / "in.tsv.gz").write_bytes(gzip.compress(CLEAN_TEXT.encode()))
    script = """
import sys, numpy
from crfcnv_core.calls import Calls
from crfcnv_core.io.write import OUTPUT_FORMATS, write_calls
from crfcnv_core.preprocessing.pipeline import read_profiles
profiles = read_profiles("in.tsv.gz")
calls = [Calls.from_path(profile, "crf", numpy.full(len(profile), 3)) for profile in profiles]
for suffix in OUTPUT_FORMATS:
    write_calls(calls, f"out.{suffix}")
assert not {"pandas", "scipy", "pyarrow.compute"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)


ROW = st.tuples(
    st.sampled_from("AB"),
    st.sampled_from(["1", "chr1", "2", "X"]),
    st.integers(0, 4),
    st.integers(4, 6),
    st.sampled_from([-1, 0, 0.5, "NA"]),
    st.integers(1, 2),
    st.sampled_from("GH"),
    st.integers(1, 3),
)


@settings(derandomize=True, deadline=None)
@given(st.lists(ROW, max_size=25), st.randoms())
def test_row_order_does_not_matter(rows, random):
    header = ["sample", "chr", "start", "end", "log2", "weight", "gene", "copy_number"]
    rows.append(("A", "1", 1, 4, 0, 1, "G", 2))
    expected = get_contents(load_profiles(format_rows([header, *rows])))
    random.shuffle(rows)
    assert get_contents(load_profiles(format_rows([header, *rows]))) == expected


def test_multi_block_file_matches_pandas():
    rng = np.random.default_rng(0)
    row_count = 100_000
    log2 = np.where(rng.random(row_count) < 0.1, np.nan, rng.normal(size=row_count).round(3))
    table = pd.DataFrame(
        {"chr": rng.integers(1, 9, row_count), "pos": rng.permutation(row_count) + 1, "log2": log2}
    )
    (profile,) = load_profiles(table.to_csv(index=False))
    expected = table.dropna().sort_values(["chr", "pos"])
    np.testing.assert_array_equal(profile.log2, expected.log2)
    np.testing.assert_array_equal(profile.end, expected.pos)


@pytest.mark.parametrize(
    ("cells", "depth"),
    [
        (["987", "1.234", "0"], [987, 1234, 0]),
        (["987"] * 60 + ["12.050"], [987] * 60 + [12050]),
        (["987", "1.234", "30.5"], [987, 1.234, 30.5]),
        (["30", "31.250", "0"], [30, 31.25, 0]),
    ],
)
def test_dot_is_a_thousands_separator_only_beside_three_digit_integers(cells, depth):
    rows = [["chr", "pos", "depth"], *([1, 10 * i + 1, cell] for i, cell in enumerate(cells))]
    [profile] = load_profiles(format_rows(rows, ";"))
    assert profile.depth.tolist() == depth


@pytest.mark.parametrize("log2", ["0,5", "0"])
@pytest.mark.parametrize(("last", "unit"), [(200, 1000), (1200, 1)])  # 1200.000 shows decimals
def test_dot_is_a_thousands_separator_in_round_positions(last, unit, log2):
    rows = [["chr", "pos", "log2"], *([1, f"{i}.000", log2] for i in range(1, last + 1))]
    assert load_profiles(format_rows(rows, ";"))[0].end.tolist() == [
        unit * i for i in range(1, last + 1)
    ]


def test_positions_that_may_be_megabases_are_rejected():
    assert "kb or Mb" in get_error_message(
        format_rows([["chr", "pos", "log2"], [1, "12.345", 0], [1, "13.000", 0]])
    )


@pytest.mark.parametrize("first", ["Patient", "Case"])
def test_wide_table_sample_may_be_named_like_a_sample_column(first):
    rows = [[1, 10 * i + 10, -i / 100, i / 50] for i in range(20)]
    assert [
        profile.name for profile in load_profiles(format_rows([["chr", "pos", first, "B"], *rows]))
    ] == [first, "B"]


def test_chromosome_named_only_on_its_first_row_is_rejected():
    rows = [["" if i % 100 else i // 100 + 1, i + 1, 0.1] for i in range(300)]
    assert "have no chromosome" in get_error_message(format_rows([["chr", "pos", "log2"], *rows]))


def test_skipped_sheets_are_reported():
    profiles = load_profiles(
        make_workbook([HEADER, *TYPED_ROWS], [HEADER, *TYPED_ROWS[:2]]), "in.xlsx"
    )
    assert any("the other 1" in note for note in profiles[0].notes)
