"""Time every feature beside the peers, and print Markdown tables."""

import argparse
import platform
import random
import re
import sys
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter

from benchmarks.runner import Runner
from benchmarks.sections import SECTIONS
from crfcnv_core.inference.parallel import CORE_COUNT

REPORTED_PACKAGES = ("numba", "cnvkit", "hmmlearn", "python-crfsuite")


def _parse_arguments() -> argparse.Namespace:
    section_names = ", ".join(SECTIONS)
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=section_names)
    parser.add_argument("--quick", action="store_true", help="small sizes, as a smoke test")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6), help="default: random")
    args = parser.parse_args()
    if unknown := set(args.sections) - set(SECTIONS):
        parser.error(f"there is no section {unknown.pop()!r}: choose from {section_names}")
    return args


def _describe_environment() -> str:
    cpu_models = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    cpu = cpu_models[0] if cpu_models else platform.machine()
    packages = ", ".join(f"{package} {version(package)}" for package in REPORTED_PACKAGES)
    return f"{cpu}, {CORE_COUNT} cores; Python {platform.python_version()}, {packages}"


def main() -> None:
    """Run the sections that the command line names, or all of them."""
    args = _parse_arguments()
    print(f"{_describe_environment()}; seed {args.seed}.")
    if args.quick:
        print("A quick run: its sizes are too small for the targets to apply.")
    print()
    with TemporaryDirectory() as directory:
        runner = Runner(args.seed, Path(directory), args.quick)
        for name in args.sections or SECTIONS:
            start = perf_counter()
            for table in SECTIONS[name](runner):
                print(table, flush=True)
            print(f"({name} took {perf_counter() - start:.0f} s)", file=sys.stderr)


if __name__ == "__main__":
    main()
