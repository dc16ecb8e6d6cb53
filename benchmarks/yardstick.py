"""The yardstick of all time targets: one libroadrunner solve of DREAM7, measured in the same run."""

import time
import tomllib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

import campaigns
from engine.arrays import Floats
from engine.model.load import load_model
from engine.model.model import Model

CAMPAIGNS = Path(campaigns.__file__).parent
RTOL, ATOL = 1e-6, 1e-8


@dataclass(frozen=True)
class Workload:
    """Every variable of a bundled campaign's model, for parameters drawn around its truth."""

    model: Model
    truth: dict[str, float]
    times: Floats

    @classmethod
    def of(cls, campaign: str, end: float) -> "Workload":
        truth = tomllib.loads((CAMPAIGNS / campaign / "campaign.toml").read_text())["simulated_lab"]["truth"]
        model = load_model(CAMPAIGNS / campaign / "model.ant")
        own = {name: value for name, value in truth.items() if name in model.parameters}
        return cls(model, own, np.linspace(0, end, 51))

    def vectors(self, count: int, decades: float = 0.3) -> Floats:
        """Hill coefficients are uniform on 1 to 4."""
        random = np.random.default_rng(0)
        shape = (count, len(self.truth))
        spread = np.array(list(self.truth.values())) * 10 ** random.uniform(-decades, decades, shape)
        return np.where([name.endswith("_h") for name in self.truth], random.uniform(1, 4, shape), spread)


def best_seconds(action: Callable[[], object], passes: int = 5) -> float:
    """The least processor time of several passes."""
    seconds = []
    for _ in range(passes):
        start = time.process_time()
        action()
        seconds.append(time.process_time() - start)
    return min(seconds)


@cache
def roadrunner_seconds() -> float:
    import roadrunner

    roadrunner.Logger.setLevel(roadrunner.Logger.LOG_FATAL)
    workload = Workload.of("dream7", 100)
    runner = roadrunner.RoadRunner(workload.model.sbml)
    runner.integrator.relative_tolerance, runner.integrator.absolute_tolerance = RTOL, ATOL
    runner.timeCourseSelections = list(workload.model.variables)
    names = runner.model.getGlobalParameterIds()
    indices = np.array([names.index(name) for name in workload.truth], np.int32)

    def solves(vector: Floats) -> bool:
        runner.resetAll()
        runner.model.setGlobalParameterValues(indices, vector)
        try:
            runner.simulate(0, 100, 51)
        except RuntimeError:
            return False
        return True

    solved = [vector for vector in workload.vectors(200) if solves(vector)]
    return best_seconds(lambda: [solves(vector) for vector in solved]) / len(solved)


def measure(quick: bool) -> str:
    return (
        "## The yardstick\n\n"
        f"One libroadrunner solve of DREAM7 (51 times on 0–100, rtol {RTOL:g}, atol {ATOL:g}), the "
        "best of five passes over the vectors that it can solve.\n\n"
        f"| Solve | Time |\n|---|---|\n| libroadrunner | {roadrunner_seconds() * 1e6:.0f} µs |"
    )
