"""Gillespie against a plain Python loop, and the analysis of a long birth-death chain."""

import json
import os
import subprocess
import sys
import tempfile
import time
import timeit
from pathlib import Path

import numpy as np

from edentui.api.markov import load_chain

JUMPS = 100_000
DRUG = [("from", "to", "rate"), ("A", "B", 0.1), ("B", "A", 0.1), ("B", "C", 0.1), ("C", "B", 0.1)]


def python_loop() -> list[float]:
    """The article's method: NumPy's scalar draws and array cells, one jump at a time."""
    leaving = np.array([0.1, 0.2, 0.1])
    states, times = np.zeros(JUMPS + 1, int), np.zeros(JUMPS + 1)
    for n in range(JUMPS):
        times[n + 1] = times[n] + np.random.exponential() / leaving[states[n]]  # noqa: NPY002
        if states[n] == 1:
            states[n + 1] = 2 if np.random.rand() > 0.5 else 0  # noqa: NPY002
        else:
            states[n + 1] = 1
    return (np.bincount(states[:-1], np.diff(times)) / times[-1]).tolist()


def _gillespie_rows() -> list[str]:
    drug = load_chain(DRUG)
    error = max(abs(share - 1 / 3) for share in drug.gillespie(JUMPS, "A", seed=1).occupancy.values())
    loop = min(timeit.repeat(python_loop, number=1, repeat=5))
    ours = min(timeit.repeat(lambda: drug.gillespie(JUMPS, "A", seed=1), number=1, repeat=50))
    return [
        f"| Gillespie, {JUMPS:,} jumps: {ours * 1e3:.2f} ms against {loop * 1e3:.0f} ms | {loop / ours:.0f}× "
        "| at least 100× |",
        f"| Its occupancy's largest distance from a third | {error:.4f} | sampling error |",
    ]


def _birth_death_rows(size: int) -> list[str]:
    """Births at rate 1 and deaths at rate 2: the shares halve, and the way down takes size - 2."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "chain.csv"
        path.write_text(
            "from,to,rate\n" + "".join(f"{k},{k + 1},1\n{k + 1},{k},2\n" for k in range(size - 1))
        )
        command = [
            sys.executable,
            "-m",
            "edentui",
            "markov",
            str(path),
            "--start",
            str(size - 1),
            "--hit",
            "0",
        ]
        start = time.perf_counter()
        with subprocess.Popen([*command, "--json"], stdout=subprocess.PIPE) as process:
            assert process.stdout
            answer = json.load(process.stdout)
            usage = os.wait4(process.pid, 0)[2]
        seconds = time.perf_counter() - start
    errors = [answer["stationary"][str(k)] * 2.0 ** (k + 1) - 1 for k in range(1000)]
    errors.append(answer["hitting_time"] / (size - 2) - 1)
    megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return [
        f"| Hitting time and stationary distribution, {size:,} states | {seconds:.1f} s | under 10 s |",
        f"| Its peak memory | {megabytes:.0f} MB | under 1 GB |",
        f"| Its largest relative error, down to shares of 1e-301 | {max(map(abs, errors)):.0e} | |",
    ]


def measure(quick: bool) -> str:
    lines = [
        "## Markov chains",
        "",
        "Gillespie runs the article's drug, against the article's Python loop in the same process (the "
        "best of several runs each). The birth-death chain has drift, and is timed as the whole "
        "command `eden markov --hit --json`, reading included, against closed forms.",
        "",
        "| What | Measured | Target |",
        "|---|---|---|",
        *_gillespie_rows(),
        *_birth_death_rows(10_000 if quick else 100_000),
    ]
    return "\n".join(lines) + "\n"
