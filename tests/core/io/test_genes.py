import pytest
from tables import make_upload

from crfcnv_core.diagnostics import InputError
from crfcnv_core.io.genes import read_genes, read_track


def test_exons_of_a_gene_are_merged_into_one_span():
    bed = "chr9\t50\t60\tCDKN2A\t0\t-\nchr9\t10\t20\tCDKN2A\t0\t-\nchr9\t70\t80\t.\t0\t-\n"
    assert read_genes(make_upload(bed, "genes.bed")) == [("chr9", 10, 60, "CDKN2A")]
    with pytest.raises(InputError, match="names no genes"):
        read_genes(make_upload("chr9\t50\t60\n", "genes.bed"))


def test_distant_intervals_with_one_name_remain_separate():
    bed = "chr1\t90000000\t90000100\tY_RNA\nchr1\t100\t200\tY_RNA\n"
    assert read_genes(make_upload(bed, "genes.bed")) == [
        ("chr1", 100, 200, "Y_RNA"),
        ("chr1", 90_000_000, 90_000_100, "Y_RNA"),
    ]


@pytest.mark.parametrize("has_gene_records", [True, False])
def test_gtf_is_one_based_and_needs_no_gene_records(has_gene_records):
    records = [
        ("exon", 11, 20, 'gene_id "E1"; transcript_id "T1"; gene_name "CDKN2A";'),
        ("exon", 51, 60, 'gene_id "E1"; transcript_id "T1"; gene_name "CDKN2A";'),
        ("exon", 71, 80, 'gene_id "E2"; transcript_id "T2";'),
    ]
    if has_gene_records:
        records += [("gene", 11, 60, records[0][3]), ("gene", 71, 80, records[2][3])]
    gtf = "#!genome-build GRCh38\n" + "".join(
        f"9\tsource\t{feature}\t{start}\t{end}\t.\t-\t.\t{attributes}\r\n"
        for feature, start, end, attributes in records
    )
    assert read_genes(make_upload(gtf, "a.GTF")) == [("9", 10, 60, "CDKN2A"), ("9", 70, 80, "E2")]
    with pytest.raises(InputError, match=r"b\.gtf: the GTF file has no gene"):
        read_genes(make_upload("chr9\t50\t60\tG\n", "b.gtf"))


def test_track_is_named_for_its_file_and_needs_no_names():
    track = read_track(make_upload("chr9\t50\t60\nchr9\t55\t70\n", "common.bed"))
    assert (track.name, track.intervals) == ("common", (("chr9", 50, 60, ""), ("chr9", 55, 70, "")))
