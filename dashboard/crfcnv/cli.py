"""The entry point of the `crfcnv` command."""

import atexit
import gc
import os
import sys
from collections.abc import Sequence

from crfcnv.arguments import build_parser
from crfcnv_core.diagnostics import InputError
lazy from crfcnv.commands import COMMAND_HANDLERS
lazy from crfcnv.console import print_error

# Allocations between garbage collections. At Python's default, and again on exit, collection
# takes a fifth of the time of a command or a dashboard session.
GC_THRESHOLD = 100_000
INTERRUPTED_EXIT_CODE = 130  # 128 + SIGINT
OUT_OF_MEMORY_MESSAGE = (
    "crfcnv: out of memory. Give fewer samples in each file, use wider bins, or set "
    "CRFCNV_THREADS=1 to hold fewer samples at a time."
)


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command in `argv`, by default the process's arguments, and return its exit code."""
    args = build_parser().parse_args(argv)
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # the thread pool already fills the cores
    gc.set_threshold(GC_THRESHOLD)
    atexit.register(gc.freeze)
    try:
        return COMMAND_HANDLERS[args.command](args)
    except InputError as error:
        print_error(error)
        return 1
    except MemoryError:
        print(OUT_OF_MEMORY_MESSAGE, file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return INTERRUPTED_EXIT_CODE
