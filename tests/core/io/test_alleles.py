"""Reading allele fractions from columns and from separate files."""

import numpy as np
import pandas as pd
import pytest

from crfcnv_core.diagnostics import InputError
from crfcnv_core.io.profiles import write_profiles
from crfcnv_core.io.source import Upload
from crfcnv_core.preprocessing.pipeline import ReadOptions, read_profiles

BINS = pd.DataFrame({"chromosome": "chr1", "start": [1, 1001], "end": [1000, 2000], "log2": 0.1})
SNPS = pd.DataFrame({"chromosome": "1", "position": [30, 10, 20], "log2": [0.1, -0.2, 0.0]})


def make_upload(*lines):
    return Upload("alleles.txt", "".join(f"{line}\n" for line in lines).replace(" ", "\t").encode())


def make_vcf(keys, *samples, header=(), names="T"):
    rows = [
        f"1 {position} . A G . REJECT . {keys} {cells}"
        for position, cells in zip((5, 1500), samples, strict=True)
    ]
    columns = f"#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT {names}"
    indel = f"1 1600 . A AT . . . {keys} {samples[0]}"
    return make_upload("##fileformat=VCFv4.2", *header, columns, *rows, indel)


def read_alleles(source, **options):
    return read_profiles(source, ReadOptions(**options))[0].alleles


def test_columns_follow_their_rows_and_can_be_turned_off():
    frame = SNPS.assign(baf=[0.9, 0.2, 2], germline_genotype=[1, 0.5, 0])
    alleles = read_alleles(frame)
    assert alleles.probe_index.tolist() == [0, 2]
    assert (alleles.baf.tolist(), alleles.genotype.tolist()) == ([0.2, 0.9], [0.5, 1])
    assert read_alleles(frame.assign(ref_count=3, alt_count=4), columns={"baf": ""}) is None


def test_each_sample_of_an_illumina_table_has_its_own_fractions():
    columns = {"A.Log R Ratio": 0.1, "A.B Allele Freq": 0.25, "B.Log R Ratio": -0.1}
    frame = pd.DataFrame({"Name": "rs1", "Chr": "1", "Position": [5, 9]} | columns)
    profiles = read_profiles(frame.assign(**{"B.B Allele Freq": 0.75}))
    assert [profile.alleles.baf[0] for profile in profiles] == [0.25, 0.75]


@pytest.mark.parametrize(
    "source",
    [
        make_vcf("GT:AD", "0/1:30,10", "0/1:5,15"),
        make_vcf("RO:AO", "30:10", "5:15"),
        make_vcf("RD:AD", "30:10", "5:15"),
        make_vcf("AU:GU", "30,31:10,12", "5,5:15,15"),
        make_vcf("DP:FA", "40:0.25", "20:0.75"),
        make_upload(
            "@HD VN:1.6", "CONTIG POSITION REF_COUNT ALT_COUNT", "1 5 30 10", "1 1500 5 15"
        ),
    ],
)
def test_counts_are_joined_to_bins(source):
    alleles = read_alleles(BINS, alleles=source)
    assert (alleles.probe_index.tolist(), alleles.position.tolist()) == ([0, 1], [4, 1499])
    assert (alleles.baf.tolist(), alleles.depth.tolist()) == ([0.25, 0.75], [40, 20])


@pytest.mark.parametrize("header", [(), ("##normal_sample=B",)])
def test_the_normal_of_a_vcf_gives_the_genotypes(header):
    source = make_vcf("AD", "20,21 30,10", "40,0 15,5", header=header, names="B A")
    alleles = read_alleles(BINS, alleles=source)
    assert (alleles.baf.tolist(), alleles.genotype.tolist()) == ([0.25, 0.25], [0.5, 0])


def test_ascat_tables_are_matched_by_sample_name():
    ratios = make_upload(" chrs pos S1 S2", "SNP1 1 5 0.1 -0.1", "SNP2 1 9 -0.2 0.3")
    tumour = make_upload(" chrs pos S2 S1", "SNP1 1 5 0.7 0.2", "SNP2 1 9 1 0")
    normal = make_upload(" chrs pos S1 S2", "SNP1 1 5 0.45 0.5", "SNP2 1 9 0.01 0.98")
    _, second = read_profiles(ratios, ReadOptions(alleles=tumour, normal_alleles=normal))
    assert (second.alleles.baf.tolist(), second.alleles.genotype.tolist()) == ([0.7, 1], [0.5, 1])


def test_a_pileup_gives_ratios_to_its_first_file():
    rows = [
        "1,100,20,20,30,10",
        "1,110,40,0,9,0",
        "1,900,40,0,80,0",
        "1,2000,3,0,9,0",
        "1,3000,40,0,40,0",
    ]
    (profile,) = read_profiles(
        make_upload("Chromosome,Position,File1R,File1A,File2R,File2A", *rows)
    )
    assert profile.log2 == pytest.approx([0, 1, 0], abs=0.01)
    assert profile.alleles.genotype.tolist() == [0.5, 0, 0]


def test_written_profiles_keep_their_alleles(tmp_path):
    source = make_upload("chrom pos ref_count alt_count", "1 1 3 1", "1 7 0 9", "1 1500 5 15")
    (profile,) = read_profiles(BINS, ReadOptions(alleles=source))
    write_profiles([profile], tmp_path / "out.tsv")
    np.testing.assert_equal(read_alleles(tmp_path / "out.tsv"), profile.alleles)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (make_upload("chrom pos baf", "scaffold9 5 0.5"), "chromosomes, such as 'scaffold9'"),
        (make_upload("chrom pos baf", "1 90000000 0.5"), "none of its SNPs"),
        (make_upload("chrom pos baf", "1 5 47"), "column 'baf'.*a fraction from 0 to 1"),
        (make_upload("chrom pos A B", "1 5 0.5 0.5"), "no sample 'sample', but 'A', 'B'"),
        (make_vcf("GT", "0/1", "0/1"), "no SNV with allele depths"),
    ],
)
def test_unusable_files_are_refused(source, message):
    with pytest.raises(InputError, match=message):
        read_alleles(BINS, alleles=source)
