"""How many cores this process may use."""

import math
import os
from collections.abc import Iterator
from pathlib import Path

# Work is shared out among workers, so numerical libraries must not start a thread per core in each.
ONE_BLAS_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "VECLIB_MAXIMUM_THREADS"), "1"
)


def usable_cores() -> int:
    """The least that taskset, a container's CPU quota and a Slurm allocation allow."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, min([allowed, *cgroup_quotas(), *_slurm_allocation()]))


def _slurm_allocation() -> list[int]:
    for name in ("SLURM_CPUS_PER_TASK", "SLURM_CPUS_ON_NODE"):
        if os.environ.get(name, "").isdecimal():
            return [int(os.environ[name])]
    return []


def cgroup_quotas(root: Path = Path("/")) -> Iterator[int]:
    """The quota, in cores, of each control group that holds this process. A parent's quota binds too."""
    for line in _read(root / "proc/self/cgroup").splitlines():
        _, controllers, path = line.split(":", 2)
        if controllers and "cpu" not in controllers.split(","):
            continue
        group = Path(path.lstrip("/"))
        for folder in (root / "sys/fs/cgroup" / controllers / level for level in (group, *group.parents)):
            # Version 1 names its controllers and has two files; version 2 has both numbers in one.
            files = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if controllers else ("cpu.max",)
            numbers = " ".join(_read(folder / name) for name in files).split()
            if len(numbers) == 2 and numbers[0].isdecimal():  # no quota is "max" or -1
                yield math.ceil(int(numbers[0]) / int(numbers[1]))


def _read(path: Path) -> str:
    try:
        return path.read_text()
    except OSError:
        return ""
