"""AMICI on a benchmark problem. Its models are compiled once, into the user's cache.

`python -m benchmarks.peer_amici` compiles them all beforehand, which takes minutes.
"""

import logging
import time
import warnings
from functools import cache
from pathlib import Path
from typing import Any

import amici
import numpy as np
import petab.v1
import platformdirs
from amici.importers.petab.v1 import import_petab_problem
from amici.sim import sundials
from amici.sim.sundials.petab.v1 import create_edatas, fill_in_parameters
from amici.sim.sundials.petab.v1._parameter_mapping import create_parameter_mapping
from amici.sim.sundials.petab.v1._simulations import aggregate_sllh

from benchmarks.petab_data import SMALL, Published, published
from engine.arrays import Floats
from engine.solve.runs import Accuracy


def _folder(yaml: Path) -> Path:
    return Path(platformdirs.user_cache_dir("eden-plus-benchmarks"), f"amici-{amici.__version__}", yaml.stem)


def is_compiled(yaml: Path) -> bool:
    return any(_folder(yaml).glob("*/*.so"))


@cache
def compiled_model(yaml: Path) -> Any:
    logging.disable(logging.CRITICAL)  # a failed solve is an answer here, and logging it would be timed
    warnings.filterwarnings("ignore", module="amici")
    return import_petab_problem(
        petab.v1.Problem.from_yaml(yaml), _folder(yaml), model_name=yaml.stem, verbose=False
    )


class Amici:
    """Only the compiled call is timed: mapping parameters to conditions, and back, is left out.

    `method` is that of the sensitivities: "none", "forward" or "adjoint".
    """

    def __init__(self, problem: Published) -> None:
        self._names, self._model = problem.posterior.names, compiled_model(problem.yaml)
        self._petab = petab.v1.Problem.from_yaml(problem.yaml)
        conditions = self._petab.get_simulation_conditions_from_measurement_df()
        self._mapping = create_parameter_mapping(self._petab, conditions, True, self._model)
        self._blank = create_edatas(self._model, self._petab, conditions)
        self._filled: dict[bytes, list[Any]] = {}

    def run(self, vectors: Floats, accuracy: Accuracy, method: str = "none") -> tuple[Floats, float]:
        """The negative log-likelihoods, or with a method their gradients; and the seconds taken."""
        solver = self._model.create_solver()
        solver.set_relative_tolerance(accuracy.rtol)
        solver.set_absolute_tolerance(accuracy.atol)
        # By default these follow rtol, and would force it far below what the integration needs.
        solver.set_relative_tolerance_steady_state(accuracy.rtol / 100)
        solver.set_absolute_tolerance_steady_state(accuracy.atol / 100)
        # The adjoint allocates room for every step allowed, so a generous limit would slow it down.
        solver.set_max_steps(1_000 if method == "adjoint" else accuracy.max_steps)
        solver.set_return_data_reporting_mode(sundials.RDataReporting.likelihood)
        if method != "none":
            solver.set_sensitivity_order(sundials.SensitivityOrder.first)
            solver.set_sensitivity_method(getattr(sundials.SensitivityMethod, method))
            solver.set_relative_tolerance_quadratures(accuracy.rtol)
            solver.set_absolute_tolerance_quadratures(accuracy.atol)
        inputs = [self._conditions(vector) for vector in vectors]
        start = time.process_time()
        results = [sundials.run_simulations(self._model, solver, each, failfast=True) for each in inputs]
        seconds = time.process_time() - start
        if method == "none":
            return np.array([-sum(result.llh for result in each) for each in results]), seconds
        return np.array(
            [self._gradient(*each) for each in zip(vectors, results, inputs, strict=True)]
        ), seconds

    def _conditions(self, vector: Floats) -> list[Any]:
        if vector.tobytes() not in self._filled:
            values = dict(zip(self._petab.x_ids, self._petab.x_nominal, strict=True))
            values |= dict(zip(self._names, vector, strict=True))
            conditions = self._filled[vector.tobytes()] = [sundials.ExpData(blank) for blank in self._blank]
            used = self._petab.scale_parameters({name: values[name] for name in self._mapping.free_symbols})
            fill_in_parameters(conditions, used, True, self._mapping, self._model)
        return self._filled[vector.tobytes()]

    def _gradient(self, vector: Floats, results: list[Any], conditions: list[Any]) -> Floats:
        if any(result.status != sundials.AMICI_SUCCESS for result in results):
            return np.full(len(self._names), np.nan)
        slopes = aggregate_sllh(self._model, results, self._mapping, conditions, True, self._petab)
        scales = self._petab.parameter_df.loc[self._names, "parameterScale"]
        stretch = np.select([scales == "log10", scales == "log"], [np.log(10) * vector, vector], 1.0)
        return -np.array([slopes.get(name, 0.0) for name in self._names]) / stretch


if __name__ == "__main__":
    for each in published().values():
        if each.states <= SMALL:
            compiled_model(each.yaml)
