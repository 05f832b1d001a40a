"""The command line's grammar. It imports no numerical library, so `--help` is fast."""

import argparse
from argparse import ArgumentParser
from functools import partial
from typing import Any, NamedTuple

from crfcnv_core.methods import DEFAULT_METHOD, METHODS
lazy from crfcnv._version import __version__


class Command(NamedTuple):
    """The help of a subcommand: a one-line summary, and example arguments."""

    summary: str
    examples: list[str]


COMMANDS = {
    "serve": Command(
        "open the workbench in a browser",
        ["serve", "serve --dataset coriell", "serve tumour.cnr normal.cnr --port 8000"],
    ),
    "call": Command(
        "call copy numbers",
        [
            "call tumour.cnr -o calls.vcf",
            "call *.cnr -o calls.seg --cohort",
            "call case.crfcnv -o reviewed.vcf",
            "call tumour.cnr -o calls.tsv --build hg38 --gene-table genes.tsv --quality qc.tsv",
            "call array.txt -o calls.tsv --method cbs --set undo=sdundo",
            "call reads.wig --gc gc.wig -o calls.bed --purity 0.4",
        ],
    ),
    "train": Command(
        "learn a model from labelled samples",
        [
            "train cohort.tsv -o model.json --method paper-crf --grid grid.tsv",
            "train tumour.cnr --labels regions.bed -o model.json",
        ],
    ),
    "report": Command(
        "write an interactive HTML report that opens offline",
        [
            "report cohort.tsv -o report.html",
            "report case.crfcnv -o report.html",
            "report tumour.cnr -o r.html --method crf --method cbs",
        ],
    ),
    "cohort": Command(
        "find the regions that many samples gain or lose",
        [
            "cohort *.cnr -o regions.tsv --build hg38",
            "cohort study.seg -o regions.tsv --build hg19 --gene-matrix data_cna.txt",
        ],
    ),
    "plot": Command(
        "draw a figure for a paper",
        [
            "plot tumour.cnr -o genome.pdf",
            "plot tumour.cnr -o cdk4.svg --build hg19 --region CDK4",
            "plot study.seg -o cohort.png --cluster",
            "plot cohort.tsv -o methods.pdf --figure comparison",
        ],
    ),
    "simulate": Command(
        "write simulated tumours with known copy numbers",
        ["simulate -o cohort.tsv", "simulate -o hard.tsv --purity 0.3 --waves 0.1 --seed 7"],
    ),
}
# The type and help of each parameter of `simulate_tumours`.
SIMULATION_OPTIONS = {
    "samples": (int, "default: 15"),
    "chromosomes": (int, "default: 20"),
    "probes": (int, "on each chromosome; default: 100"),
    "purity": (float, "the fraction of tumour cells; default: from 0.3 to 0.7"),
    "noise": (float, "its standard deviation; default: from 0.1 to 0.2"),
    "waves": (float, "their standard deviation; default: 0"),
    "outliers": (float, "their fraction of the probes; default: 0"),
    "alleles": (bool, "add B-allele fractions, copy-neutral LOH and genome doubling"),
    "seed": (int, "default: 0"),
}


class _KeyValueAction(argparse.Action):
    """Collects NAME=VALUE into a dictionary."""

    def __call__(self, parser: Any, args: Any, text: Any, option: str | None = None) -> None:
        name, separator, value = text.partition("=")
        if not separator:
            parser.error(f"{option} takes {self.metavar}, not {text!r}")
        setattr(args, self.dest, getattr(args, self.dest) | {name: value})


class _SettingAction(argparse.Action):
    """A short form of `--set`."""

    def __call__(self, parser: Any, args: Any, value: Any, option: str | None = None) -> None:
        args.settings = args.settings | {self.dest: True if self.nargs == 0 else value}


class _VersionAction(argparse.Action):
    """Unlike argparse's version action, reads the package metadata only when invoked."""

    def __call__(self, parser: Any, args: Any, value: Any, option: str | None = None) -> None:
        print("crfcnv", __version__)
        parser.exit()


def build_parser() -> ArgumentParser:
    """Return the parser of all commands. It stores the command's name as `command`."""
    parser = ArgumentParser(
        "crfcnv",
        description="Call copy-number variants from array-CGH and read-depth data.",
        epilog=_format_examples([command.examples[0] for command in COMMANDS.values()]),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument(
        "--version", action=_VersionAction, nargs=0, help="show the version and exit"
    )
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    parsers = {
        name: subparsers.add_parser(
            name,
            help=command.summary,
            description=command.summary,
            epilog=_format_examples(command.examples),
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        for name, command in COMMANDS.items()
    }
    _configure_serve(parsers["serve"])
    _configure_call(parsers["call"])
    _configure_train(parsers["train"])
    _configure_report(parsers["report"])
    _configure_cohort(parsers["cohort"])
    _configure_plot(parsers["plot"])
    _configure_simulate(parsers["simulate"])
    return parser


def _format_examples(examples: list[str]) -> str:
    return "examples:\n" + "\n".join(f"  crfcnv {example}" for example in examples)


def _configure_serve(parser: ArgumentParser) -> None:
    _add_input_arguments(parser)
    parser.add_argument("--port", type=int, default=5006, help="default: 5006")
    parser.add_argument("--address", default="127.0.0.1", help="default: this machine only")
    parser.add_argument(
        "--origin", action="append", metavar="HOST:PORT", help="a host name that browsers will use"
    )
    parser.add_argument("--no-browser", action="store_true", help="do not open a browser")


def _configure_call(parser: ArgumentParser) -> None:
    _add_output_argument(parser, "OUT.{tsv,seg,gistic.seg,bed,vcf,cns}")
    _add_input_arguments(parser, label_purpose="constrain a CRF's calls")
    _add_method_arguments(parser)
    _add_model_argument(parser)
    _add_scheduler_argument(parser)
    _add_table_arguments(parser)
    _add_annotation_arguments(parser)


def _configure_train(parser: ArgumentParser) -> None:
    _add_output_argument(parser, "MODEL.json")
    _add_input_arguments(parser)
    _add_method_arguments(parser)
    _add_scheduler_argument(parser)
    parser.add_argument("--grid", metavar="GRID.tsv", help="also write the score of every fit")
    schemes = ("rotation", "split", "k-fold")
    parser.add_argument("--scheme", choices=schemes, default=schemes[0], help="of cross-validation")
    parser.add_argument("-k", type=int, default=5, help="the number of folds for k-fold")


def _configure_report(parser: ArgumentParser) -> None:
    _add_output_argument(parser, "OUT.html")
    _add_input_arguments(parser)
    _add_method_arguments(parser, allow_multiple=True)
    _add_model_argument(parser)
    parser.add_argument("--title", help="the report's heading")
    _add_annotation_arguments(parser)


def _configure_cohort(parser: ArgumentParser) -> None:
    _add_output_argument(parser, "REGIONS.tsv")
    parser.add_argument("--frequencies", metavar="FILE.tsv", help="also write exact frequencies")
    parser.add_argument(
        "--gene-matrix", metavar="FILE.tsv", help="also write genes by samples, for cBioPortal"
    )
    _add_input_arguments(parser, label_purpose="this command does not take")
    _add_method_arguments(parser)
    _add_model_argument(parser)
    _add_cohort_arguments(parser)


def _configure_plot(parser: ArgumentParser) -> None:
    _add_output_argument(parser, "OUT.{pdf,svg,png,html}")
    parser.add_argument(
        "--figure",
        choices=("genome", "cohort", "comparison", "grid"),
        help="default: the genome of one sample, or the cohort of several",
    )
    parser.add_argument("--sample", metavar="NAME", help="draw this sample")
    parser.add_argument(
        "--region", "--chromosome", "--gene", help="such as 8, 8:120-130Mb or MYC; default: all"
    )
    parser.add_argument("--cluster", action="store_true", help="order a cohort by similarity")
    _add_input_arguments(parser)
    _add_method_arguments(parser, allow_multiple=True)
    _add_model_argument(parser)
    _add_cohort_arguments(parser)


def _add_cohort_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--genes", metavar="BED|GTF", help="genes, in place of the build's")
    add = parser.add_argument_group("cohort", argument_default=argparse.SUPPRESS).add_argument
    add("--loss-threshold", type=float, metavar="LOG2", help="for segments; default: -0.25")
    add("--gain-threshold", type=float, metavar="LOG2", help="for segments; default: 0.2")
    add("--max-q", type=float, metavar="Q", help="the false discovery rate; default: 0.05")
    add("--seed", type=int, help="of the permutation test; default: 0")


def _configure_simulate(parser: ArgumentParser) -> None:
    _add_output_argument(parser, "OUT.tsv")
    for name, (value_type, help_text) in SIMULATION_OPTIONS.items():
        kind: dict[str, Any] = (
            {"action": "store_true"} if value_type is bool else {"type": value_type}
        )
        parser.add_argument(f"--{name}", default=argparse.SUPPRESS, help=help_text, **kind)


def _add_table_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("tables").add_argument
    add("--quality", metavar="FILE.tsv", help="also write each sample's purity and quality figures")
    add("--gene-table", metavar="FILE.tsv", help="also write the copy number of each gene")
    add("--arm-table", metavar="FILE.tsv", help="also write that of each chromosome arm")


def _add_annotation_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("annotation").add_argument
    add("--genes", metavar="BED|GTF", help="default: the genes of the input and of the build")
    add_track = partial(add, action="append", default=[], metavar="BED")
    add_track("--track", dest="tracks", help="report its overlap with each segment")
    add_track("--exclude-track", dest="exclude", help="drop the variants that it covers")
    add_track("--include-track", dest="include", help="keep only the variants that overlap it")
    add(
        "--exclude-overlap",
        type=float,
        default=0.5,
        metavar="FRACTION",
        help="how much of a variant --exclude-track must cover; default: %(default)s",
    )


def _add_output_argument(parser: ArgumentParser, metavar: str) -> None:
    parser.add_argument("-o", "--output", required=True, metavar=metavar, help="the file to write")


def _add_model_argument(parser: ArgumentParser) -> None:
    parser.add_argument("--model", metavar="MODEL.json", help="a model from `crfcnv train`")


def _add_scheduler_argument(parser: ArgumentParser) -> None:
    parser.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")


def _add_input_arguments(
    parser: ArgumentParser, label_purpose: str = "train and score the methods"
) -> None:
    parser.add_argument("files", nargs="*", metavar="FILE", help="the format is detected")
    add = parser.add_argument_group("input").add_argument
    add("--dataset", metavar="NAME", help="simulated, coriell-pair, coriell, glycophorin, ...")
    add("--labels", metavar="FILE", help=f"intervals of known copy number, which {label_purpose}")
    add("--rest-neutral", action="store_true", help="autosomes have two copies outside --labels")
    add("--reference", metavar="FILE|SAMPLE", help="normal samples to take ratios against")
    add("--normal", metavar="FILE|SAMPLE", help="the same person's normal sample, as the reference")
    add("--gc", metavar="TRACK", help="GC content to correct for: a file, hg19 or hg38")
    add("--alleles", metavar="FILE", help="a VCF, allelic counts or B-allele fractions")
    add("--normal-alleles", metavar="FILE", help="the matched normal's, if in a file of their own")
    add("--scale", help="what the values are, such as log2, ratio or depth")
    add("--columns", action=_KeyValueAction, default={}, metavar="ROLE=NAME", help="name a column")
    add("--swap", action="store_true", help="the dyes were swapped")
    add("--build", help="the genome build, such as hg38")


def _add_method_arguments(parser: ArgumentParser, allow_multiple: bool = False) -> None:
    add = parser.add_argument_group("method").add_argument
    if allow_multiple:
        add("--method", choices=METHODS, action="append", help="may be repeated")
    else:
        add("--method", choices=METHODS, help=f"default: {DEFAULT_METHOD}")
    add(
        "--set",
        action=_KeyValueAction,
        default={},
        dest="settings",
        metavar="NAME=VALUE",
        help="any setting",
    )
    add("-u", action=_SettingAction, metavar="N", help="dependence length")
    add("--sigma2", action=_SettingAction, metavar="X", help="the prior variance of the weights")
    add("--states", action=_SettingAction, metavar="N", help="3 to 6")
    add("--cohort", action=_SettingAction, nargs=0, help="remove the samples' shared probe effects")
    add("--centre", action=_SettingAction, metavar="LOG2", help="the log2 ratio of two copies")
    add("--purity", action=_SettingAction, metavar="P", help="the fraction of tumour cells")
    add("--ploidy", action=_SettingAction, metavar="N", help="their mean copy number, with alleles")
    add("--sex", action=_SettingAction, metavar="SEX", help="the sample's: female or male")
    add("--reference-sex", action=_SettingAction, metavar="SEX", help="the reference's")
