"""The PEtab test suite, and the benchmark problems' likelihoods, gradients and first results."""

import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from benchmarks.petab_data import SMALL, Published, published, read_tsv, suite_cases
from engine.errors import InputError, SolveError
from engine.exchange.evaluate import evaluate_nominal
from engine.problem.petab.load import load_petab
from engine.solve.runs import Accuracy

_FINE = Accuracy(rtol=1e-10, atol=1e-16, max_steps=500_000)
_STEP = 1e-4  # of each unknown's logarithm
GRADIENT_TOLERANCE = 1e-3


def faults_of(case: Path) -> list[str]:
    """What differs from the case's solution by more than its own tolerances."""
    solution = yaml.safe_load((case / f"_{case.name}_solution.yaml").read_text())
    try:
        found = evaluate_nominal(load_petab(case / f"_{case.name}.yaml"))
    except (InputError, SolveError) as error:
        return [str(error)]
    rows = [row for name in solution["simulation_files"] for row in read_tsv(case / name)]
    priors = solution.get("log_prior", {})
    pairs: dict[str, tuple[Any, Any]] = {
        "llh": (found.llh, solution["llh"]),
        "chi2": (found.chi2, solution["chi2"]),
        "simulations": (found.simulations, [float(row["simulation"]) for row in rows]),
        "log_prior": ([found.log_prior[name] for name in priors], list(priors.values())),
    }
    return [key for key, pair in pairs.items() if not np.allclose(*pair, 0, solution.get(f"tol_{key}", 0))]


def gradient_error(problem: Published) -> float:
    """The worst unknown's difference from a central difference, in its own terms or a thousandth of the
    largest slope. The point is off the nominal one, where every slope is zero."""
    point = problem.around_nominal(1, 0.02)
    sizes = np.where(point[0] == 0, 1.0, np.abs(point[0]))
    slopes = problem.posterior.gradient(point, _FINE)[1][0] * sizes
    steps = np.diag(_STEP * sizes)
    up, down = (problem.posterior.negative_log_likelihood(point + sign * steps, _FINE) for sign in (1, -1))
    central = (up - down) / (2 * _STEP)
    return float(np.max(np.abs(slopes - central) / (np.abs(central) + 1e-3 * np.abs(central).max())))


@dataclass(frozen=True)
class FirstResult:
    llh: float
    seconds: float
    gigabytes: float


def first_result(problem: Path, cache: str) -> FirstResult:
    """The whole command, from its start, with the kernels that `cache` holds."""
    command = [sys.executable, "-m", "edentui", "evaluate", str(problem), "--json"]
    start = time.perf_counter()
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, env=os.environ | {"EDEN_CACHE_DIR": cache}
    ) as process:
        assert process.stdout
        answer = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    llh = np.nan if status else json.loads(answer)["llh"]
    return FirstResult(llh, time.perf_counter() - start, usage.ru_maxrss / 2**20)


def _row(problem: Published, cache: str) -> str:
    first, small = first_result(problem.yaml, cache), problem.states <= SMALL
    difference = "no reference" if problem.llh is None else f"{abs(first.llh / problem.llh - 1):.0e}"
    gradient = f"{gradient_error(problem):.0e}" if small else "not checked"
    return (
        f"| {problem.name} | {problem.states} | {first.llh:.4f} | {difference} | {gradient} "
        f"| {first.seconds:.1f} s, {first.gigabytes:.2f} GB | {'5 s' if small else '60 s, 4 GB'} |"
    )


def measure(quick: bool) -> str:
    cases = suite_cases()
    missed = [f"{case.parent.name}/{case.name}" for case in cases if faults_of(case)]
    problems = [problem for problem in published().values() if not quick or problem.states <= 8]
    with tempfile.TemporaryDirectory() as cache:
        first_result(cases[0] / f"_{cases[0].name}.yaml", cache)
        rows = [_row(problem, cache) for problem in problems]
    return "\n".join(
        [
            "## PEtab\n",
            f"Test suite: {len(cases) - len(missed)} of the {len(cases)} cases in our part of it pass "
            f"(target: all){''.join(f'; {name} fails' for name in missed)}.\n",
            "The benchmark problems, at their nominal values. The first result is the whole `eden evaluate` "
            "command, with a kernel cache that has seen only the suite's first case. The gradient's error is "
            "the worst unknown's, against central differences near the nominal values.\n",
            "| Problem | States | Log-likelihood | Off the reference (target 1e-3) "
            f"| Gradient's error (target {GRADIENT_TOLERANCE:.0e}) | First result | Target |",
            "|---|---|---|---|---|---|---|",
            *rows,
        ]
    )
