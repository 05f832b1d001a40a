"""The numba decorators for every kernel.

Kernels release the GIL and run on the thread pool in `parallel`, because numba's own
`parallel=True` aborts when two threads enter it. They check no array bounds.
"""

import re
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core.caching import FunctionCache
from numpy.typing import ArrayLike, DTypeLike

PACKAGE_DIRECTORY = Path(__file__).parents[1]
KERNEL_DECORATOR_PATTERN = re.compile(rb"@(?:jit|intrinsic)")
COMPILER_OPTIONS = {
    "nogil": True,
    "no_cfunc_wrapper": True,  # shortens compilation
    "error_model": "numpy",
    # Full fastmath would make every test for NaN or infinity false.
    "fastmath": {"contract", "reassoc", "arcp", "nsz"},
}


class _OptionalCache(FunctionCache):
    """numba's disk cache, except that a failed write, as on a full disk, leaves a kernel usable."""

    def save_overload(self, signature: Any, compile_result: Any) -> None:
        try:
            super().save_overload(signature, compile_result)
        except OSError:
            with suppress(OSError):
                self.flush()  # the index may already name the data file that was not written


def jit[Kernel: Callable[..., Any]](function: Kernel) -> Kernel:
    """Compile a kernel on its first call, and cache the machine code on disk.

    Args:
        function: A function in numba's nopython subset.

    Returns:
        The numba dispatcher, callable from Python and from other kernels.
    """
    return _create_dispatcher(function, COMPILER_OPTIONS)


def jit_inline[Kernel: Callable[..., Any]](function: Kernel) -> Kernel:
    """Compile a kernel that is always inlined, for use in other kernels' hot loops.

    Args:
        function: As for `jit`, but it must not allocate: its arrays are not reference-counted.

    Returns:
        The numba dispatcher.
    """
    return _create_dispatcher(function, COMPILER_OPTIONS | {"forceinline": True, "_nrt": False})


def ensure_contiguous(values: ArrayLike, dtype: DTypeLike = np.float64) -> np.ndarray:
    """Convert a kernel's argument to the one array type for which the kernel is compiled.

    numba would compile another specialisation for a strided or read-only array.

    Args:
        values: An array of any shape.
        dtype: The element type that the kernel expects.

    Returns:
        A C-contiguous, writable array: `values` itself if it already is one.
    """
    array = np.ascontiguousarray(values, dtype)
    return array if array.flags.writeable else array.copy()


@cache
def compute_cache_key(package_directory: Path) -> str:
    """Compute a checksum of every source file that defines a kernel or an intrinsic.

    numba invalidates a cached kernel only when the kernel's own file changes, although the
    machine code includes the kernels that it calls in other files. Appending this key to the
    name under which the kernel is cached closes that gap.

    Args:
        package_directory: The directory to search recursively.

    Returns:
        The CRC-32, in hexadecimal.
    """
    checksum = 0
    for directory, subdirectories, file_names in package_directory.walk():
        subdirectories[:] = sorted(set(subdirectories) - {"__pycache__"})  # prunes the traversal
        for name in sorted(name for name in file_names if name.endswith(".py")):
            source = (directory / name).read_bytes()
            if KERNEL_DECORATOR_PATTERN.search(source):
                checksum = zlib.crc32(source, checksum)
    return f"{checksum:x}"


def _create_dispatcher[Kernel: Callable[..., Any]](
    function: Kernel, options: dict[str, Any]
) -> Kernel:
    function.__qualname__ += f"_{compute_cache_key(PACKAGE_DIRECTORY)}"
    dispatcher = numba.njit(function, **options)
    with suppress(RuntimeError):  # no cache directory is writable, so compile in every process
        dispatcher._cache = _OptionalCache(function)  # what `cache=True` does with FunctionCache
    return dispatcher
