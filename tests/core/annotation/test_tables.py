import io
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from segment_factories import make_segments

from crfcnv_core.annotation.annotator import Annotator
from crfcnv_core.annotation.tables import (
    build_arm_columns,
    build_gene_columns,
    write_gene_table,
    write_quality_table,
)
from crfcnv_core.calls import CalibrationQuality, Calls
from crfcnv_core.diagnostics import InputError
from crfcnv_core.genome.annotation import Gene
from crfcnv_core.io.segments import SampleSegments
from crfcnv_core.profile import Profile

MB = 1_000_000


def render_rows(write_table, samples):
    write_table(samples, file := io.StringIO())
    return [line.split("\t") for line in file.getvalue().splitlines()]


def test_gene_table_has_each_status():
    copy_numbers = [2, 30, 3, 1, 0, 2, 2]
    calls = make_segments(
        *[("chr1", 100 * i, 100 * (i + 1), value) for i, value in enumerate(copy_numbers)],
        ("chr2", 0, MB, 2),
        ("chrX", 0, 100, 1),
        germline_copy_number=[2] * 8 + [1],
        minor_copy_number=[1, np.nan, 1, 0, 0, 0, 1, 1, 0],
    )
    genes = [Gene("1", 100 * i, 100 * (i + 1), f"G{i}") for i in range(6)]
    genes += [Gene("X", 0, 9, "haploid"), Gene("1", 499, 700, "=split"), Gene("3", 0, 9, "absent")]
    header, *rows = render_rows(write_gene_table, [Annotator(genes).annotate(calls)])
    assert header[:6] == ["sample", "gene", "copy_number", "log2", "status", "split"]
    assert [row[1:8] for row in rows] == [
        ["G0", "2", "0.0", "neutral", "False", "1", "chr1"],
        ["G1", "30", "3.9069", "amplified", "False", "NA", "chr1"],
        ["G2", "3", "0.585", "gained", "False", "1", "chr1"],
        ["G3", "1", "-1.0", "lost", "False", "0", "chr1"],
        ["G4", "0", "-4.0", "homozygously deleted", "False", "0", "chr1"],
        ["'=split", "0", "-4.0", "homozygously deleted", "True", "0", "chr1"],
        ["G5", "2", "0.0", "LOH", "False", "0", "chr1"],
        ["absent", "NA", "NA", "", "False", "NA", "3"],
        ["haploid", "1", "-1.0", "neutral", "False", "0", "chrX"],
    ]


@pytest.mark.parametrize(("ploidy", "expected"), [(2, "amplified"), (4, "gained")])
def test_amplification_is_relative_to_the_ploidy(ploidy, expected):
    calls = make_segments(("1", 0, 100, 6), ("2", 0, MB, ploidy), gene=["G", "-"])
    assert build_gene_columns(Annotator().annotate(calls))["status"].tolist() == [expected]


def test_arm_takes_the_state_of_most_of_its_bases():
    # In hg38 the centromere of chromosome 8 is at 45.2 Mb, and that of 17 at 25.1 Mb.
    calls = make_segments(
        ("8", 0, 30 * MB, 1),
        ("8", 30 * MB, 100 * MB, 2),
        ("8", 100 * MB, 101 * MB, 40),
        ("17", 0, 80 * MB, 3),
        build="hg38",
    )
    table = pd.DataFrame(build_arm_columns(SampleSegments.from_calls(calls))).set_index("arm")
    assert len(table) == 2 * 24 - 5 and "13p" not in table.index
    measured = table.dropna(subset="copy_number")
    assert measured.status.to_dict() == {
        "8p": "lost",
        "8q": "neutral",
        "17p": "gained",
        "17q": "gained",
    }
    assert measured.split.tolist() == [True, True, False, False]
    assert table.loc["8p", "lost_fraction"] == pytest.approx(30 / 45.2)
    assert table.loc["8p", "log2"] == pytest.approx(-30 / 45.2)
    assert table.loc["8q", "gained_fraction"] == pytest.approx(1 / 55.8)


def test_tables_name_the_option_that_they_need():
    sample = Annotator().annotate(make_segments(("1", 0, 9, 1)))
    with pytest.raises(InputError, match=r"A: no genes are known.*`genes`"):
        build_gene_columns(sample)
    with pytest.raises(InputError, match=r"A: the chromosome arms .* `build`"):
        build_arm_columns(sample)


def test_quality_table_has_a_row_for_every_sample():
    quality = CalibrationQuality(-0.25, 0.1, 0.0, None, (), 0.0, "unknown", 3)
    calls = make_segments(("1", 0, 100, 1), ("2", 0, 300, 2), name="=A")
    samples = [
        Calls.from_path(Profile.from_arrays([np.nan], name="empty"), "crf", np.zeros(0, int)),
        replace(calls, quality=quality),
        replace(calls, quality=quality._replace(purity=0.3)),
    ]
    header, *rows = render_rows(write_quality_table, map(SampleSegments.from_calls, samples))
    names = ["sample", "purity", "centre", "sex", "fraction_genome_altered"]
    assert [[row[header.index(name)] for name in names] for row in rows] == [
        ["empty", "NA", "NA", "NA", "NA"],
        ["'=A", "NA", "-0.25", "unknown", "0.25"],
        ["'=A", "0.3", "-0.25", "unknown", "0.25"],
    ]
