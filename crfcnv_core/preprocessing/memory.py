"""The memory that this process can still allocate."""

from contextlib import suppress
from pathlib import Path

lazy import psutil

CGROUP_LIMIT_PATH = Path("/sys/fs/cgroup/memory.max")  # a container's limit in bytes, or "max"


def get_available_memory() -> int:
    """Return the bytes left under the machine's, the container's and the process's limits."""
    process = psutil.Process()
    usage = process.memory_info()
    limits = [psutil.virtual_memory().available]
    with suppress(OSError, ValueError):
        limits.append(int(CGROUP_LIMIT_PATH.read_text()) - usage.rss)
    if hasattr(psutil, "RLIMIT_AS"):  # Linux and FreeBSD
        soft_limit, _ = process.rlimit(psutil.RLIMIT_AS)
        if soft_limit != psutil.RLIM_INFINITY:
            limits.append(soft_limit - usage.vms)
    return max(min(limits), 0)
