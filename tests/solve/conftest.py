import numpy as np
import pytest

from engine.model.load import load_model
from engine.model.protocol import Protocol
from engine.solve import solver
from engine.solve.reference import solve_reference
from engine.solve.runs import Accuracy
from engine.solve.simulator import Request, Simulator


class Case:
    """An Antimony model, with all its parameters as unknowns, read at some times."""

    def __init__(self, model, observe, times, protocol):
        self.names = list(model.parameters)
        self.vector = np.array([model.parameters[name] for name in self.names])
        formulas = [model.formula(text) for text in observe.split(";")]
        self.simulator = Simulator(model, self.names, [protocol], formulas)
        requests = [Request(protocol, formula, np.array(times, float)) for formula in formulas]
        self.plan = self.simulator.plan(requests, len(self.names))

    def solve(self, rtol=1e-8, gradients=False, **options):
        return self.plan.solve(self.vector[None], Accuracy(rtol, rtol * 1e-3), gradients, **options)

    def values(self, rtol=1e-8):
        return self.solve(rtol).values[0]

    def slopes(self, name, rtol=1e-8):
        return self.solve(rtol, gradients=True).gradients[0, :, self.names.index(name)]

    def reference(self):
        (run,), (schedule,) = self.plan.runs, self.simulator.schedules
        fine = Accuracy(1e-11, 1e-14)
        return solve_reference(self.simulator.system, schedule, self.vector, run.times, run.readouts, fine)[0]

    def check(self):
        """Values against CVODE, and gradients against central differences."""
        np.testing.assert_allclose(self.values(), self.reference(), rtol=1e-6, atol=1e-8, equal_nan=False)
        steps = 1e-5 * np.diag(self.vector)
        up, down = (self.plan.solve(self.vector + s, Accuracy(1e-12, 1e-14)).values for s in (steps, -steps))
        found = self.solve(gradients=True).gradients[0] * self.vector
        np.testing.assert_allclose(found, (up - down).T / 2e-5, rtol=1e-4, atol=2e-6, equal_nan=False)


@pytest.fixture
def case(tmp_path, monkeypatch):
    """Unless a test allows it, the reference solver may not step in."""

    def make(text, observe, times, protocol=None, compiled=True):
        if compiled:
            monkeypatch.setattr(solver.Solver, "fallback", None)
        path = tmp_path / "model.ant"
        path.write_text(f"model m\n{text}\nend\n")
        return Case(load_model(path), observe, times, protocol or Protocol())

    return make
