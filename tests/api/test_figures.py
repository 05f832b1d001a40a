"""The commands `cohort` and `plot`, and saving plots as static figures."""

import subprocess
from xml.etree import ElementTree

import crfcnv
import matplotlib.image
import numpy as np
import pandas as pd
import pytest
from cohorts import convert_to_segments, simulate_copy_numbers
from crfcnv.cli import main
from factories import make_profile

MARKUP = r"$\frac{$<script>&"


@pytest.fixture(autouse=True)
def input_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    crfcnv.simulate(3, chromosomes=3).write("cohort.tsv")
    table = convert_to_segments(simulate_copy_numbers(20, 0, drivers=[(1500, 3, 0.6)]))
    table.to_csv("segments.tsv", sep="\t", index=False)
    (tmp_path / "genes.bed").write_text("chr1\t149990000\t150010000\tDRIVER\n")


def read_svg_texts(path):
    elements = ElementTree.parse(path).iter("{http://www.w3.org/2000/svg}text")
    return {"".join(element.itertext()) for element in elements}


def test_the_cohort_command_writes_what_python_returns():
    outputs = "-o regions.tsv --gene-matrix matrix.tsv --frequencies steps.tsv"
    assert main(f"cohort segments.tsv --genes genes.bed {outputs}".split()) == 0
    cohort = crfcnv.cohort("segments.tsv", genes="genes.bed")
    for path, expected in (("regions.tsv", cohort.regions()), ("steps.tsv", cohort.frequencies())):
        actual = pd.read_csv(path, sep="\t", dtype={"chromosome": str})
        pd.testing.assert_frame_equal(actual, expected, check_dtype=False, atol=1e-6)
    assert cohort.regions()[["direction", "genes"]].to_numpy().tolist() == [["gain", "DRIVER"]]
    matrix = pd.read_csv("matrix.tsv", sep="\t", index_col="Hugo_Symbol")
    assert (matrix.loc["DRIVER"] > 0).sum() == len(
        cohort.carriers("DRIVER").query("direction == 'gain'")
    )


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("cohort segments.tsv -o segments.tsv", "also an input"),
        ("cohort segments.tsv -o out.tsv --frequencies out.tsv", "different files"),
        ("cohort segments.tsv -o out.tsv --gene-matrix matrix.tsv", "no genes are known"),
        ("cohort segments.tsv -o out.tsv --max-q 2", "`--max-q` must be"),
        ("cohort segments.tsv missing.tsv -o out.tsv", "missing.tsv"),
        ("cohort segments.tsv genes.bed -o out.tsv", "genes.bed"),
        ("plot cohort.tsv -o out.jpg", "must end in .pdf, .svg, .png or .html"),
        ("plot cohort.tsv -o out.pdf --figure genome", "--sample must be one of"),
        ("plot segments.tsv -o out.pdf --region ABSENT", "'ABSENT' is no chromosome"),
    ],
)
def test_invalid_input_writes_nothing(command, message, tmp_path, capsys):
    contents = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert main(command.split()) == 1
    assert message in capsys.readouterr().err
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == contents


@pytest.mark.parametrize(
    ("arguments", "expected_texts"),
    [
        (
            "cohort.tsv --sample S02 --method cbs --method hmm",
            {"S02", "CBS", "Gaussian HMM", "Chromosome"},
        ),
        ("cohort.tsv --method cbs", {"S01", "S03", "0%"}),
        ("segments.tsv --genes genes.bed --cluster", {"S19", "DRIVER", "Recurrent, focal"}),
        ("segments.tsv --region 1:140-160Mb", {"150.0", "Position on chromosome 1 (Mb)"}),
        ("cohort.tsv --figure comparison --method cbs --method hmm", {"Breakpoint F", "Segments"}),
        ("cohort.tsv --figure grid", {"Validation MAE", "Dependence length u"}),
    ],
)
def test_each_figure_is_drawn(arguments, expected_texts):
    assert main(f"plot {arguments} -o figure.svg".split()) == 0
    assert read_svg_texts("figure.svg") >= expected_texts


def test_a_gene_is_drawn_under_its_ideogram_in_each_format(tmp_path, find_program):
    genes = np.where(np.arange(2400) // 10 == 12, "$x^2$", "-")
    profile = make_profile(("1", 100, 150, 0.58), name=MARKUP, gene=genes, build="hs1")
    plot = crfcnv.call(profile, "cbs").plot(region="$x^2$")
    for suffix in ("svg", "pdf", "png"):
        plot.save(f"gene.{suffix}")
    assert read_svg_texts("gene.svg") >= {f"{MARKUP}: $x^2$", "$x^2$", "p36.33", "3"}
    assert MARKUP in subprocess.check_output(
        [find_program("pdftotext"), "gene.pdf", "-"], text=True
    )
    assert (tmp_path / "gene.pdf").read_bytes() == plot.render("pdf")
    red, green, _, _ = matplotlib.image.imread("gene.png").T
    assert len(red) > 3000 and 0.005 < (red - green > 0.3).mean() < 0.1  # the gain is red
    with pytest.raises(crfcnv.InputError, match=r"gene\.tiff"):
        plot.save("gene.tiff")


def test_a_comparison_needs_the_same_samples():
    result = crfcnv.call("cohort.tsv", "cbs")
    assert "f-curves" in crfcnv.compare(result, crfcnv.call("cohort.tsv", "hmm")).html
    with pytest.raises(crfcnv.InputError, match="same samples"):
        crfcnv.compare(result[:1], crfcnv.call("cohort.tsv", "hmm"))
