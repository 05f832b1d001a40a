import crfcnv
import numpy as np
import pandas as pd
import pytest
from cohorts import make_segments
from crfcnv.results import Result
from factories import make_profile

from crfcnv_core.calls import Calls
from crfcnv_core.profile import Profile

MB = 10**6
# Each file has a gain on 1:1,001-5,000, as each tool writes it, beside a neutral segment if any.
FILES = {
    "dnacopy.seg": "ID\tchrom\tloc.start\tloc.end\tnum.mark\tseg.mean\n"
    "s\t1\t1\t1000\t9\t0.01\ns\t1\t1001\t5000\t30\t0.5\n",
    "gdc.txt": "GDC_Aliquot\tChromosome\tStart\tEnd\tNum_Probes\tSegment_Mean\n"
    "s\t1\t1\t1000\t9\t0.01\ns\t1\t1001\t5000\t30\t0.5\n",
    "s.cns": "chromosome\tstart\tend\tgene\tlog2\tprobes\n"
    "1\t0\t1000\t-\t0\t9\n1\t1000\t5000\tA\t0.5\t30\n",
    "ascat.txt": "sample\tchr\tstartpos\tendpos\tnMajor\tnMinor\n"
    "s\t1\t1\t1000\t1\t1\ns\t1\t1001\t5000\t2\t1\n",
    "facets.tsv": "ID\tchrom\tloc.start\tloc.end\tnum.mark\tcnlr.median\ttcn.em\n"
    "s\t1\t1\t1000\t9\t-0.4\t2\ns\t1\t1001\t5000\t30\t0\t3\n",
    "s.seg": "@HD\tVN:1.6\nCONTIG\tSTART\tEND\tNUM_POINTS_COPY_RATIO\tMEAN_LOG2_COPY_RATIO\tCALL\n"
    "1\t1\t1000\t9\t0\t0\n1\t1001\t5000\t30\t0.5\t+\n",
    "terms.csv": "sample,chromosome,start,end,call\ns,1,1001,5000,gain\n",
    "calls.rawcnv": "chr1:1001-5000  numsnp=30  length=4,000  state5,cn=3 s startsnp=a endsnp=b\n",
}


def list_carriers(cohort, region):
    columns = ["sample", "start", "end", "direction"]
    return list(cohort.carriers(region)[columns].itertuples(index=False, name=None))


@pytest.mark.parametrize("name", FILES)
def test_each_tools_segments_are_read(name, tmp_path):
    (tmp_path / name).write_text(FILES[name])
    assert list_carriers(crfcnv.cohort(tmp_path / name), "1") == [("s", 1001, 5000, "gain")]


@pytest.mark.parametrize("suffix", ["tsv", "seg", "cns", "bed", "vcf"])
def test_each_output_format_gives_the_frequencies_of_the_calls(suffix, tmp_path):
    events = [[("1", 50, 120, 0.58), ("2", 10, 90, -1)], [("1", 80, 200, 0.58)], []]
    profiles = [make_profile(*e, noise=0, name=f"s{index}") for index, e in enumerate(events)]
    calls = [Calls.from_path(p, "cbs", np.rint(2 * np.exp2(p.log2))) for p in profiles]
    paths = Result(calls).write(tmp_path / f"calls.{suffix}")
    actual, expected = (
        crfcnv.cohort(data).frequencies().query("gain_frequency + loss_frequency > 0")
        for data in (paths, calls)
    )
    assert len(expected) == 4
    assert actual.to_numpy().tolist() == expected.to_numpy().tolist()


def test_a_file_of_bins_is_called(tmp_path):
    crfcnv.read(make_profile(("3", 100, 200, -1))).write(tmp_path / "probes.tsv")
    assert list_carriers(crfcnv.cohort(tmp_path / "probes.tsv", "cbs"), "3")[0][3] == "loss"


def test_thresholds_apply_to_log2_ratios_and_are_exclusive():
    rows = [
        (name, 1, 1, 100 * MB, 9, log2) for name, log2 in zip("abc", (0.2, 0.15, -0.3), strict=True)
    ]
    table = make_segments(*rows, columns=("sample", "chromosome", "start", "end", "probes", "log2"))
    assert crfcnv.cohort(table).carriers("1")["sample"].tolist() == ["c"]
    cohort = crfcnv.cohort(table, gain_threshold=0.15, loss_threshold=-0.5)
    assert cohort.carriers("1")["sample"].tolist() == ["a"]
    with pytest.raises(crfcnv.InputError, match="loss_threshold"):
        crfcnv.cohort(table, loss_threshold=0.1)


def test_copy_numbers_are_relative_to_the_ploidy_and_to_a_males_x():
    rows = [("s", chromosome, 1, 200 * MB, 4) for chromosome in range(2, 10)]
    rows += [("s", 1, 1, 200 * MB, 3), ("s", 10, 1, MB, 2), ("s", "Y", 1, MB, 1)]
    rows += [("s", "X", 1, 60 * MB, 2), ("s", "X", 60 * MB + 1, 61 * MB, 9)]
    steps = crfcnv.cohort(make_segments(*rows)).frequencies()
    assert steps.query("loss_frequency > 0")["chromosome"].tolist() == ["1", "10"]
    assert steps.query("gain_frequency > 0")["start"].tolist() == [60 * MB + 1]


@pytest.mark.parametrize("suffix", [None, "tsv"])
def test_a_doubled_genome_is_not_gained_everywhere(suffix, tmp_path):
    path = np.array([3, 4, 4, 4, 4, 4, 4, 4, 4, 4, 4, 4, 6])
    profile = Profile.from_arrays(np.log2(path / 4), np.arange(1, 14), [0] * 13, [200 * MB] * 13)
    result = Result([Calls.from_path(profile, "crf", path)])
    steps = crfcnv.cohort(result.write(tmp_path / "calls.tsv") if suffix else result).frequencies()
    assert (steps["gain_frequency"] - steps["loss_frequency"]).tolist() == [-1, *[0] * 11, 1]


def test_a_gap_between_listed_variants_is_neutral():
    table = make_segments(("a", 1, 1, MB, 3), ("a", 1, 5 * MB, 6 * MB, 3), ("b", 2, 1, MB, 1))
    assert crfcnv.cohort(table).frequencies()["gain_frequency"].tolist() == [0.5, 0, 0.5, 0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("ID\tchrom\tloc.start\tloc.end\tnum.mark\ns\t1\t1\t9\t3\n", "no copy_number or log2"),
        (
            FILES["dnacopy.seg"] + "s\t1\t2000\t3000\t5\t0\n",
            "2,000-3,000 of sample 's' lies inside",
        ),
        (FILES["dnacopy.seg"] + "s\t1\t7000\t6000\t5\t0\n", "line 4"),
        (FILES["calls.rawcnv"] + "chr1:9-5 numsnp=3\n", "line 2"),
    ],
)
def test_invalid_segments_are_refused(content, message, tmp_path):
    (tmp_path / "bad.seg").write_text(content)
    with pytest.raises(crfcnv.InputError, match=message):
        crfcnv.cohort(tmp_path / "bad.seg")


def test_samples_on_different_builds_are_refused():
    profiles = [make_profile(probes=20, build=build) for build in ("hg19", "hg38")]
    with pytest.raises(crfcnv.InputError, match="hg19, hg38"):
        crfcnv.cohort(profiles, "cbs")


def test_the_gene_matrix_has_cbioportals_codes_and_escapes_formulas(tmp_path):
    genes = tmp_path / "genes.bed"
    genes.write_text("1\t100\t200\t=A\n2\t100\t200\tB\n3\t100\t200\tUNCOVERED\n")
    rows = [(f"s{number}", 1, 1, 1000, number) for number in range(6)]
    rows += [(f"s{number}", 1, 1001, 9000, 2) for number in range(6)] + [("=x", 2, 1, 1000, 2)]
    crfcnv.cohort(make_segments(*rows), genes=genes).write_gene_matrix(tmp_path / "data_cna.txt")
    matrix = pd.read_csv(tmp_path / "data_cna.txt", sep="\t", dtype=str, na_filter=False)
    assert list(matrix.columns) == ["Hugo_Symbol", *(f"s{number}" for number in range(6)), "'=x"]
    assert matrix.to_numpy().tolist() == [
        ["'=A", "-2", "-1", "0", "1", "1", "2", "NA"],
        ["B", *["NA"] * 6, "0"],
    ]
