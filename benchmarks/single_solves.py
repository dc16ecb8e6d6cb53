"""One solve at a time from Python, and large models from file to first curve, beside libroadrunner."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import edentui
from benchmarks.petab_data import DATA
from benchmarks.yardstick import ATOL, RTOL, best_seconds
from engine.arrays import Floats

_CALLS = 200


def _published(author: str) -> Path:
    return next((DATA / "petab-benchmarks").glob(f"{author}*/*.xml"))


def _runner(path: Path) -> Any:
    import roadrunner

    runner = roadrunner.RoadRunner(str(path))
    runner.integrator.relative_tolerance, runner.integrator.absolute_tolerance = RTOL, ATOL
    return runner


def _row(job: str, ours: float, theirs: float, unit: str, target: str) -> str:
    times = " | ".join(f"{seconds * (1e6 if unit == 'µs' else 1):.3g} {unit}" for seconds in (ours, theirs))
    return f"| {job} | {times} | {theirs / ours:.2f}× | {target} |"


def _boehm_row() -> str:
    path, times = _published("Boehm"), np.linspace(0, 240, 51)
    model, runner = edentui.load_model(path), _runner(path)
    values = {name: value for name, value in model.parameters.items() if name.startswith(("k_", "Epo_"))}
    runner.timeCourseSelections = [f"[{n}]" if n != "BaF3_Epo" else n for n in model.variables]

    def by_roadrunner() -> Floats:
        runner.reset()
        for name, value in values.items():
            runner[name] = value
        return runner.simulate(0, 240, 51)

    def seconds_and_error(solve: Callable[[], Floats]) -> tuple[float, float]:
        error = (np.abs(solve() - exact) / np.abs(exact).max(axis=0)).max()
        return best_seconds(lambda: [solve() for _ in range(_CALLS)]) / _CALLS, error

    runner.integrator.relative_tolerance, runner.integrator.absolute_tolerance = 1e-11, 1e-14
    exact = np.array(by_roadrunner())
    runner.integrator.relative_tolerance, runner.integrator.absolute_tolerance = RTOL, ATOL
    ours, our_error = seconds_and_error(lambda: model.simulate(times, parameters=values))
    theirs, their_error = seconds_and_error(by_roadrunner)
    job = f"Boehm, {len(values)} parameters set; errors {our_error:.0e} and {their_error:.0e}"
    return _row(job, ours, theirs, "µs", "2×")


def _write_network(path: Path, species: int) -> Path:
    """Bindings, catalysed steps and exchanges among near neighbours, with constants over four decades."""
    import antimony

    random = np.random.default_rng(species)
    lines = [f"S{k} = {random.choice([0, 1, 10])}" for k in range(species)]
    for j in range(3 * species // 2):
        a, b, c = (f"S{k % species}" for k in j + random.integers(0, 12, 3))
        laws = [
            f"{a} + {b} -> {c}; k{j} * {a} * {b} - r{j} * {c}",
            f"{a} -> {b}; k{j} * {c} * {a} / (r{j} + {a})",
            f"{a} -> {b}; k{j} * {a} - r{j} * {b}",
        ]
        forward, back = 10 ** random.uniform(-2, 2, 2)
        lines.append(f"J{j}: {laws[j % 3]}; k{j} = {forward}; r{j} = {back}")
    antimony.loadAntimonyString("\n".join(lines))
    path.write_text(antimony.getSBMLString(antimony.getMainModuleName()))
    return path


def _first_curve(tool: str, path: Path) -> float:
    """After a small model, which loads the libraries and compiles what all models share."""
    for each in (_published("Boehm"), path):
        start = time.process_time()
        if tool == "ours":
            edentui.load_model(each).simulate(np.linspace(0, 100, 101))
        else:
            _runner(each).simulate(0, 100, 101)
    return time.process_time() - start


def _large_row(title: str, path: Path, folder: str) -> str:
    def in_new_process(tool: str) -> float:
        command = [sys.executable, "-m", "benchmarks.single_solves", tool, str(path)]
        return float(subprocess.check_output(command, env=os.environ | {"EDEN_CACHE_DIR": folder}))

    return _row(
        f"{title}, from file to first curve", in_new_process("ours"), in_new_process("theirs"), "s", "1×"
    )


def measure(quick: bool) -> str:
    with tempfile.TemporaryDirectory() as folder:
        large = {"Chen, 500 states": _published("Chen")}
        for species in () if quick else (300, 1000):
            large[f"A random network of {species:,} species"] = _write_network(
                Path(folder, f"{species}.xml"), species
            )
        rows = [_boehm_row(), *(_large_row(title, path, folder) for title, path in large.items())]
    return "\n".join(
        [
            "## Single solves\n",
            f"Processor time of `simulate` with no option, and of libroadrunner at rtol {RTOL:g} and atol "
            f"{ATOL:g}. An error is the largest distance from libroadrunner at rtol 1e-11, as a "
            "fraction of the curve's height. Neither tool has seen a large model before.\n",
            "| Job | EDEN+ | libroadrunner | Lead | Target |\n|---|---|---|---|---|",
            *rows,
        ]
    )


if __name__ == "__main__":
    print(_first_curve(sys.argv[1], Path(sys.argv[2])))
