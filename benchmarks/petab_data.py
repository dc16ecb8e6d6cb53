"""The public PEtab test suite and benchmark problems."""

import csv
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from engine.arrays import Floats
from engine.fit.posterior import Posterior
from engine.problem.petab.load import PetabProblem, load_petab

DATA = Path(__file__).parents[2] / "shared" / "data"
SMALL = 50  # states


def read_tsv(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8") as file:
        return list(csv.DictReader(file, delimiter="\t"))


@dataclass(frozen=True)
class Published:
    """A benchmark problem. `llh` is the reference log-likelihood at its nominal values, if one is known."""

    yaml: Path
    states: int
    llh: float | None

    @property
    def name(self) -> str:
        return self.yaml.stem.partition("_")[0]

    @cached_property
    def petab(self) -> PetabProblem:
        return load_petab(self.yaml)

    @cached_property
    def posterior(self) -> Posterior:
        return Posterior(self.petab.problem, self.petab.problem.data)

    @property
    def nominal(self) -> Floats:
        return np.array([self.petab.nominal[name] for name in self.posterior.names])

    def around_nominal(self, count: int, decades: float) -> Floats:
        shape = (count, len(self.nominal))
        return self.nominal * 10 ** np.random.default_rng(0).uniform(-decades, decades, shape)

    def agrees(self, llh: float) -> bool:
        return self.llh is None or abs(llh - self.llh) <= 1e-3 * abs(self.llh)


def published(data: Path = DATA) -> dict[str, Published]:
    """By their first authors' names."""
    folder = data / "petab-benchmarks"
    problems = [
        Published(
            folder / row["problem"] / f"{row['problem']}.yaml",
            int(row["states"]),
            float(row["llh_nominal"]) if row["llh_nominal"] else None,
        )
        for row in read_tsv(folder / "reference.tsv")
    ]
    return {problem.name: problem for problem in problems}


def suite_cases(data: Path = DATA) -> list[Path]:
    return sorted((data / "petab-test-suite").glob("v*/[0-9]*"))
