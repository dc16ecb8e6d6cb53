"""Time to the published fit of the benchmark problems with 35 or more unknowns."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor

from benchmarks.fits import MARGIN, our_fit, timed_runs
from benchmarks.petab_data import published

PROBLEMS = ("Lucarelli", "Isensee", "Bachmann", "Giordano", "Zheng", "Raia")
SEED, CAP_SECONDS = 1, 600.0


def measure(quick: bool) -> str:
    names = PROBLEMS[-1:] if quick else PROBLEMS
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        started = {name: pool.submit(timed_runs, our_fit, name, [SEED], CAP_SECONDS) for name in names}
    rows = "\n".join(
        f"| {name} | {len(published()[name].petab.problem.unknowns)} | {runs.result().cell()} |"
        for name, runs in started.items()
    )
    return f"""## Large fits

Until the log-likelihood is within {MARGIN} of the published fit's, with the nominal values hidden. One seed,
on one core, capped at {CAP_SECONDS:g} s. The target is 10 minutes on two cores.

| Problem | Unknowns | Time | Solved |
|---|--:|--:|--:|
{rows}
"""
