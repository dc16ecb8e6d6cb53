"""Whole campaigns through the `eden` command: time, memory, and the gain from a second worker.

With LARGE set in the environment it adds two campaigns that take an hour or more.
"""

import os
import subprocess
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from benchmarks.networks import write_network
from benchmarks.processes import EDEN
from benchmarks.yardstick import roadrunner_seconds
from engine.record.reports import Scores
from engine.record.run import RunDirectory

SEED = 3_000
MENUS = Path(__file__).parent / "menus"


@dataclass(frozen=True)
class Timing:
    seconds: float
    first_proposal: float
    megabytes: float  # of all its processes together, at most
    purchases: int
    scores: Scores | None

    def cells(self) -> str:
        times = f"{self.first_proposal:.1f} s | {self.seconds:.1f} s"
        return f"{self.purchases} | {times} | {self.megabytes:,.0f} MB"


def timed(campaign: Path | str, *options: str) -> Timing:
    with tempfile.TemporaryDirectory() as folder:
        path, started, memory = Path(folder) / "run", time.monotonic(), 0
        command = [EDEN, "run", str(campaign), "--no-ui", "--dir", str(path), f"--seed={SEED}", *options]
        cold = os.environ | {"EDEN_CACHE_DIR": str(Path(folder) / "kernels")}
        process = psutil.Popen(command, stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL, env=cold)
        while process.poll() is None:
            with suppress(psutil.Error):
                memory = max(
                    memory, sum(each.memory_info().rss for each in [process, *process.children(True)])
                )
            time.sleep(0.2)
        seconds = time.monotonic() - started
        assert process.returncode == 0, f"{command} failed"
        state = RunDirectory(path).state()
    computing = sum(each.seconds for each in (*state.fits, *state.searches))
    first = seconds - computing + state.fits[0].seconds + state.searches[0].seconds
    return Timing(seconds, first, memory / 1e6, len(state.results), state.fits[-1].scores)


def measure(quick: bool) -> str:
    yardstick = roadrunner_seconds()
    two = timed("dream7", "--workers=2")
    solves = f"{two.seconds / yardstick:,.0f} libroadrunner solves of {yardstick * 1e6:.0f} µs"
    rows = [f"| DREAM7 | {two.cells()} | {solves} (limit 740,000; target 330,000) |"]
    assert two.scores
    if not quick:
        one = timed("dream7", "--workers=1")
        gain = (one.seconds / one.purchases) / (two.seconds / two.purchases)
        rows.append(
            f"| The same on one worker | {one.cells()} | two are {gain:.2f}× as fast a round (target 1.8×) |"
        )
        rows.append(
            f"| Boehm blots | {timed(MENUS / 'boehm.toml').cells()} | first proposal within 1 minute |"
        )
    if "LARGE" in os.environ:
        rows.append(
            f"| Bachmann | {timed(MENUS / 'bachmann.toml').cells()} | first proposal within 15 minutes |"
        )
        with tempfile.TemporaryDirectory() as folder:
            large = timed(write_network(Path(folder), 30, SEED), "--batch=4")
        rows.append(f"| 30 genes, 150 unknowns, 39,797 experiments, `--batch 4` | {large.cells()} | ends |")
    return "\n".join(
        [
            "## Whole campaigns\n",
            "`eden run --no-ui` with default settings on two workers, from start to exit, with an empty",
            "kernel cache. In the paper DREAM7 took a week on 12 cores. Memory is the peak of all processes",
            "together.\n",
            "| Campaign | Purchases | First proposal | Whole | Memory | Against the target |",
            "|---|---|---|---|---|---|",
            *rows,
            f"\nThat one run of DREAM7, with seed {SEED}, ended at D_param {two.scores['d_param']:.3f} and",
            f"D_pred {two.scores['d_pred']:.4f}. One run says little: D_pred varies tenfold between seeds.",
        ]
    )
