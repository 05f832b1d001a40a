# ruff: noqa: E501
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from tables import CLEAN_TEXT, format_rows, list_probes, load_profiles, make_upload

from crfcnv_core.diagnostics import InputError
from crfcnv_core.io.genes import read_genes
from crfcnv_core.io.labels import read_labels
from crfcnv_core.preprocessing.pipeline import ReadOptions, read_profiles

AGILENT_TEXT = """\
TYPE|text|text
FEPARAMS|Protocol_Name|Grid_GenomicBuild
DATA|CGH|hg19:GRCh37:Feb2009
*
TYPE|integer|integer|text|float|float|boolean
FEATURES|FeatureNum|ControlType|SystematicName|PositionX|LogRatio|gIsFeatNonUnifOL
DATA|1|1|chr1:501-560|1.5|2|0
DATA|2|0|chr1:201-300|1.5|0.30103|0
DATA|3|0|chr1:101-200|1.5|-0.30103|0
DATA|4|0|chr1:101-200|1.5|-0.9|0
DATA|5|0|chr1:101-200|1.5|0.2|0
DATA|6|0|unmapped|1.5|0.2|0
DATA|7|0|chr1:401-460|1.5|3|1
"""
SAM_HEADER = "@HD|VN:1.6\n@SQ|SN:chr1|LN:900\n@RG|ID:GATKCopyNumber|SM:my sample\n"
EXPECTED_BINS = [("chr1", 100, 200, -1), ("chr1", 200, 300, 1)]
EXPECTED_POINTS = [("chr1", 100, 101, -1), ("chr1", 200, 201, 1)]
# The same two probes in each format: file name, content (| is a tab), sample, probes.
FORMAT_EXAMPLES = [
    ("s.cnr", "chromosome|start|end|gene|depth|log2|weight\nchr1|100|200|-|5|-1|1\nchr1|200|300|A|9|1|1", "s", EXPECTED_BINS),
    ("s.cnn", "chromosome|start|end|gene|depth|log2\nchr1|100|200|-|8|3\nchr1|200|300|A|32|5", "s", EXPECTED_BINS),
    ("a.tsv", SAM_HEADER + "CONTIG|START|END|LOG2_COPY_RATIO\nchr1|101|200|-1\nchr1|201|300|1", "my sample", EXPECTED_BINS),
    ("b.tsv", SAM_HEADER + "CONTIG|START|END|LINEAR_COPY_RATIO\nchr1|101|200|1\nchr1|201|300|4", "my sample", EXPECTED_BINS),
    ("c.tsv", "#SAMPLE_NAME=old\nCONTIG|START|END|COUNT\nchr1|101|200|10\nchr1|201|300|40", "old", EXPECTED_BINS),
    ("s.cn", "track name=x\nSNP|Chromosome|PhysicalPosition|A\nrs1|chr1|100|-1\nrs2|chr1|200|1", "A", EXPECTED_POINTS),
    ("s.igv", "#type=COPY_NUMBER\nc|s|e|f|A\nchr1|100|200|p|-1\nchr1|200|300|q|1", "A", EXPECTED_BINS),
    ("t.igv", "#track coords=1\nChromosome|Start|End|Feature|A\nchr1|101|200|p|-1\nchr1|201|300|q|1", "A", EXPECTED_BINS),
    ("s.bedGraph", 'track type=bedGraph name="a b"\nchr1 100 200 -1\nchr1  200|300 1', "s", EXPECTED_BINS),
    ("q.bed", 'track name="q"\nchr1|100|200|x|-1|+\nchr1|200|300|y|1|+', "q", EXPECTED_BINS),
    ("s.regions.bed", "chr1|100|200|10\nchr1|200|300|40", "s", EXPECTED_BINS),
    ("t.regions.bed", "chr1|100|200|A|10|\nchr1|200|300|B|40|", "t", EXPECTED_BINS),
    ("n.regions.bed", "chr1|100|200|7157|10\nchr1|200|300|7157|40", "n", EXPECTED_BINS),
    ("s.wig", "fixedStep chrom=chr1 start=101 step=100 span=100\n10\n40\n", "s", EXPECTED_BINS),
    ("v.wig", "track type=wiggle_0\nvariableStep chrom=chr1\n101 -1\n# note\n201 1\n", "v", EXPECTED_POINTS),
    ("depth.txt", "chr1|101|10\nchr1|201|40", "depth", EXPECTED_POINTS),
    ("array.txt", AGILENT_TEXT, "array", EXPECTED_BINS),
    ("p.txt", "Name|Chr|Position|A 1.B Allele Freq|A 1.Log R Ratio\nr|chr1|101|0|-1\ns|chr1|201|1|1", "A 1", EXPECTED_POINTS),
    ("r.csv", "[Header]\nNum SNPs,2\n[Data]\nSNP Name,Sample ID,Chr,Position,Log R Ratio\nr,A,chr1,101,-1\ns,A,chr1,201,1", "A", EXPECTED_POINTS),
]  # fmt: skip


@pytest.mark.parametrize(
    ("name", "content", "sample", "expected"),
    FORMAT_EXAMPLES,
    ids=[example[0] for example in FORMAT_EXAMPLES],
)
def test_format_determines_coordinate_base_and_scale(name, content, sample, expected):
    (profile,) = load_profiles(content.replace("|", "\t"), name)
    assert (profile.name, list_probes(profile)) == (sample, expected)


def test_cnvkit_bin_with_zero_depth_is_empty_regardless_of_log2():
    rows = [["chr1", 0, 9, "A", -3.2, 0, 1], ["chr1", 9, 19, "A", -26.76, 0, 1]]
    header = ["chromosome", "start", "end", "gene", "log2", "depth", "weight"]
    (profile,) = load_profiles(format_rows([header, *rows]), "s.cnr")
    assert (profile.log2.tolist(), profile.depth) == ([-20, -20], None)


def test_wiggle_step_may_differ_between_contigs():
    (profile,) = load_profiles(
        "fixedStep chrom=1 start=1 step=10 span=10\n5\n5\nfixedStep chrom=M start=1 step=3 span=3\n5\n"
    )
    assert [probe[:3] for probe in list_probes(profile)] == [
        ("1", 0, 10),
        ("1", 10, 20),
        ("M", 0, 3),
    ]


@pytest.mark.parametrize(
    ("name", "sample", "probe_count", "build", "probe"),
    [
        ("agilent-feature-extraction.txt.gz", "agilent-feature-extraction", 4979, "hg19", ("chr1", 90739420, 90739480, -0.46)),
        ("amplicon.cnr", "amplicon", 1433, None, ("chr1", 160786623, 160786747, -1.8795)),
        ("gatk-gcnv-linear.tsv", "SAMPLE_000", 510, "hg19", ("1", 367560, 368694, -0.0445)),
        ("gatk.denoisedCR.tsv", "test-sample name with spaces", 6811, None, ("1", 30115, 30753, 0.0222)),
        ("igv-unsorted.cn", "igv-unsorted", 988, None, ("6", 160790174, 160790175, 0.0674)),
        ("penncnv-offspring.txt.gz", "99HI0700A", 93124, None, ("3", 38410, 38411, 0.1173)),
        ("tumour-panel.cnr.gz", "tumour-panel", 19089, None, ("chr1", 464423, 664483, -1.1692)),
        ("wgs-chr17.cnr.gz", "wgs-chr17", 165626, None, ("chr17", 261, 522, -19.5056)),
    ],
)  # fmt: skip
def test_real_ratio_files_are_read(
    benchmark_data_directory, name, sample, probe_count, build, probe
):
    (profile,) = read_profiles(benchmark_data_directory / "formats" / name)
    assert (profile.name, len(profile), profile.build) == (sample, probe_count, build)
    assert probe in list_probes(profile)


def test_real_depth_files_are_read(benchmark_data_directory):
    (panel,) = read_profiles(benchmark_data_directory / "formats/mosdepth.regions.bed.gz")
    assert (panel.start[0], panel.depth[0], panel.gene[0]) == (2488047, 123.33, "TNFRSF14")
    wide = read_profiles(benchmark_data_directory / "formats/glycophorin_binned_coverage.tsv.gz")
    long = read_profiles(benchmark_data_directory / "glycophorin.tsv.gz")
    assert (len(wide), wide[0].build, wide[0].depth[0]) == (200, "hg19", 7.1778)
    for wide_profile, long_profile in zip(wide, long, strict=True):
        assert (wide_profile.name, list_probes(wide_profile)) == (
            long_profile.name,
            list_probes(long_profile),
        )


def test_gc_correction_flattens_real_counts(benchmark_data_directory):
    path = benchmark_data_directory / "formats/glioma-counts-gc.tsv.gz"
    table = pd.read_csv(path, sep="\t", dtype={"chromosome": str})
    gc = table.set_index(["chromosome", "end"]).gc

    def compute_gc_bias(profile):
        log2_by_gc = pd.Series(
            profile.log2,
            gc[[(chromosome, end) for chromosome, _, end, _ in list_probes(profile)]].array,
        )
        # Chromosome 10 is lost, and so is part of 9.
        log2_by_gc -= log2_by_gc.groupby(profile.chromosome_index).transform("median").to_numpy()
        log2_by_gc = log2_by_gc[profile.expand_to_probes([c != "9" for c in profile.chromosomes])]
        return np.ptp(log2_by_gc.groupby(pd.qcut(log2_by_gc.index, 8), observed=True).median())

    assert (
        compute_gc_bias(read_profiles(path)[0])
        < 0.05
        < 0.1
        < compute_gc_bias(read_profiles(path, ReadOptions(columns={"gc": ""}))[0])
    )


def test_a_real_gc_track_masks_the_assembly_gaps(benchmark_data_directory):
    reads, gc = (
        benchmark_data_directory / f"formats/ctdna.{track}.wig" for track in ("reads", "gc")
    )
    (unmasked,), (masked,) = read_profiles(reads), read_profiles(reads, ReadOptions(gc=gc))
    assert (unmasked.depth[unmasked.autosome_mask] == 0).sum() > 100
    assert masked.depth[masked.autosome_mask].min() > 0
    with pytest.raises(InputError, match=r"GC content.*`gc`"):
        read_profiles(gc)


@pytest.mark.parametrize("name", ["amplicon.cns", "penncnv-offspring.rawcnv"])
def test_real_segment_files_are_rejected(benchmark_data_directory, name):
    with pytest.raises(InputError, match=r"segments or calls.*give the probe-level file"):
        read_profiles(benchmark_data_directory / "formats" / name)


SEED_FILES = [(name, content.replace("|", "\t")) for name, content, *_ in FORMAT_EXAMPLES] + [
    ("in.tsv", CLEAN_TEXT),
    ("in.seg", "ID\tchrom\tloc.start\tloc.end\tnum.mark\tseg.mean\nS\t1\t5\t9\t3\t0.5\n"),
    ("in.bed", "1\t5\t9\tgain\n1\t9\t20\t2\n"),
]
INSERTED_BYTES = st.binary(max_size=3) | st.sampled_from(
    [b"\t", b"\n", b"\r", b'"', b",", b" ", b"#", b"-", b"NA", b"inf", b"1e999", b"9" * 30, b"0"]
)
EDITS = st.lists(
    st.tuples(st.integers(0, 999), st.integers(0, 12), INSERTED_BYTES), min_size=1, max_size=4
)


@settings(derandomize=True, deadline=None, max_examples=600)
@given(
    st.sampled_from(SEED_FILES),
    EDITS,
    st.sampled_from([read_profiles, read_profiles, read_labels, read_genes]),
)
def test_mutated_file_gives_valid_result_or_input_error(seed_file, edits, reader):
    name, data = seed_file[0], bytearray(seed_file[1].encode())
    for position, length, inserted in edits:
        position %= len(data) + 1
        data[position : position + length] = inserted
    try:
        result = reader(make_upload(bytes(data), name))
    except InputError as error:
        assert str(error).startswith(f"{name}: ")
        assert "\n" not in str(error)
    else:
        assert all(np.all(item.start >= 0) and np.all(item.end >= item.start) for item in result)
        assert reader is not read_profiles or all(
            np.isfinite(profile.log2).all() for profile in result
        )
