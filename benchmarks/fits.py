"""Time to the best known fit of the benchmark problems, beside pyscat.

`python -m benchmarks.fits --cap 120` gives each run longer than the default.
"""

import argparse
import math
import multiprocessing
import shutil
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from statistics import median

import libsbml
import petab.v1
from threadpoolctl import threadpool_limits

from benchmarks.petab_data import Published, published
from engine.fit.point_estimate import PointSearch
from engine.fit.posterior import Posterior
from engine.problem.petab.files import find_files
from engine.problem.petab.load import load_petab
from engine.solve.runs import Accuracy
from engine.workers.executor import InProcess, Work

PROBLEMS = ("Blasi", "Boehm", "Brannmark", "Bruno", "Crauste", "Elowitz", "Fujita", "Zheng")
SEEDS, CAP_SECONDS = 5, 60.0
MARGIN = 0.1  # of the log-likelihood
# Blasi's nominal values are far from any optimum. AMICI and libroadrunner confirm this log-likelihood.
_BEST_KNOWN = {"Blasi": 1090.5618}

Fit = Callable[[int, float, float], float]  # from a seed, a goal and the seconds allowed, to the best found


def hide_nominal(problem: Published, folder: Path) -> Path:
    """A copy in which each unknown, in the table and in the SBML, is the middle of its bounds."""
    shutil.copytree(problem.yaml.parent, folder, copy_function=shutil.copyfile, dirs_exist_ok=True)
    files = find_files(folder / problem.yaml.name)
    (path,) = files.tables["parameter"]
    table, document = petab.v1.get_parameter_df(path), libsbml.readSBMLFromFile(str(files.model))
    table["nominalValue"] = table["nominalValue"].astype(float)
    for unknown in problem.petab.problem.unknowns:
        middle = (
            math.sqrt(unknown.lower * unknown.upper) if unknown.log else (unknown.lower + unknown.upper) / 2
        )
        table.loc[unknown.name, "nominalValue"] = middle
        if parameter := document.getModel().getParameter(unknown.name):
            parameter.setValue(middle)
    petab.v1.write_parameter_df(table, path)
    libsbml.writeSBMLToFile(document, str(files.model))
    return files.yaml


def our_fit(problem: Published, hidden: Path) -> Fit | None:
    loaded = load_petab(hidden).problem
    posterior = Posterior(loaded, loaded.data)

    def fit(seed: int, goal: float, seconds: float) -> float:
        return PointSearch(posterior, seed, Work(InProcess()), seconds).reach(goal).nllh

    fit(0, math.inf, 0.1)  # compiles, as the peer has done beforehand
    llh = -posterior.negative_log_likelihood(problem.nominal[None], Accuracy(1e-8, 1e-14))[0]
    return fit if problem.agrees(llh) else None


def _pyscat(problem: Published, hidden: Path) -> Fit | None:
    from benchmarks.peer_pyscat import Pyscat

    peer = Pyscat(problem, hidden)
    return peer.fit if peer.is_right else None


@dataclass(frozen=True)
class Runs:
    """For each seed, the seconds to the goal (infinite if capped) and how far above it the run ended."""

    seconds: list[float]
    shortfalls: list[float]

    @property
    def solved(self) -> int:
        return sum(map(math.isfinite, self.seconds))

    def cell(self) -> str:
        if not self.seconds:
            return "wrong likelihood | –"
        middle = median(self.seconds)
        time_taken = (
            f"{middle:.2f} s" if math.isfinite(middle) else f"capped, {median(self.shortfalls):.1f} short"
        )
        return f"{time_taken} | {self.solved} of {len(self.seconds)}"


def timed_runs(
    tool: Callable[[Published, Path], Fit | None], name: str, seeds: Sequence[int], cap: float
) -> Runs:
    problem, runs = published()[name], Runs([], [])
    assert problem.llh is not None
    goal = MARGIN - _BEST_KNOWN.get(name, problem.llh)
    with tempfile.TemporaryDirectory() as folder, threadpool_limits(1):
        fit = tool(problem, hide_nominal(problem, Path(folder)))
        if fit is None:
            return runs
        for seed in seeds:
            start = time.monotonic()
            shortfall = fit(seed, goal, cap) - goal
            seconds = time.monotonic() - start
            runs.seconds.append(seconds if shortfall <= 0 and seconds <= cap else math.inf)
            runs.shortfalls.append(max(shortfall, 0))
    return runs


def _lead(ours: Runs, peer: Runs, cap: float) -> tuple[float, str]:
    """The least that the lead can be, and as text."""
    our_time, their_time = (median(runs.seconds or [math.nan]) for runs in (ours, peer))
    if math.isfinite(our_time) and math.isfinite(their_time):
        return their_time / our_time, f"{their_time / our_time:.1f}×"
    if math.isfinite(our_time) and their_time == math.inf:
        return cap / our_time, f"over {cap / our_time:.1f}×"
    return 0.0, f"under {their_time / cap:.2f}×" if math.isfinite(their_time) else "unknown"


def report(names: Sequence[str], seeds: Sequence[int], cap: float, processes: int = 2) -> str:
    with ProcessPoolExecutor(processes, multiprocessing.get_context("spawn")) as pool:
        started = {
            n: [pool.submit(timed_runs, tool, n, seeds, cap) for tool in (our_fit, _pyscat)] for n in names
        }
        results = {name: (ours.result(), peer.result()) for name, (ours, peer) in started.items()}
    leads = {name: _lead(*pair, cap) for name, pair in results.items()}
    lost = [name for name, (ours, peer) in results.items() if peer.solved and not ours.solved]
    return "\n".join(
        [
            "## Time to the best known fit\n",
            f"Until the log-likelihood is within {MARGIN} of the published fit's (for Blasi, whose nominal "
            f"values are no optimum, of {_BEST_KNOWN['Blasi']:.2f}), with the nominal values hidden in the "
            f"table and the SBML. Medians over {len(seeds)} seeds, one core a run, compiling left out, each "
            f"run capped at {cap:g} s. The peer is pyscat's scatter search on pyPESTO, with AMICI's "
            "gradients and fides. Each side searches at the loosest tolerances that are accurate enough, and "
            "its fit is checked at tight ones. "
            "Where the median run was capped, the lead is only a bound, and an unknown "
            "lead counts as 0.\n",
            "| Problem | EDEN+ | Solved | pyscat | Solved | Lead |",
            "|---|---|---|---|---|---|",
            *(
                f"| {n} | {ours.cell()} | {peer.cell()} | {leads[n][1]} |"
                for n, (ours, peer) in results.items()
            ),
            f"\nMedian lead: at least **{median(lead for lead, _ in leads.values()):.1f}×** (target 10×). "
            f"Solved by pyscat alone: {', '.join(lost) or 'none'} (target: none).",
        ]
    )


def measure(quick: bool) -> str:
    return (
        report(("Boehm", "Bruno"), [1], CAP_SECONDS)
        if quick
        else report(PROBLEMS, range(1, SEEDS + 1), CAP_SECONDS)
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("problems", nargs="*", default=PROBLEMS, help="first authors' names")
    parser.add_argument("--seeds", type=int, default=SEEDS, help="how many")
    parser.add_argument("--first-seed", type=int, default=1)
    parser.add_argument("--cap", type=float, default=CAP_SECONDS, help="seconds for each run")
    parser.add_argument("--processes", type=int, default=2, help="runs at a time")
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    print(report(options.problems, seeds, options.cap, options.processes))
