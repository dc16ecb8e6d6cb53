import itertools

import numpy as np
import pytest

from engine.model.load import load_model
from engine.model.lower import lower
from engine.model.protocol import Protocol
from engine.solve.reference import solve_reference
from engine.solve.runs import Accuracy
from engine.solve.simulator import Request, Simulator

TIGHT = Accuracy(rtol=1e-9, atol=1e-12)
UNPERTURBED = Protocol()


@pytest.fixture
def write(tmp_path):
    numbers = itertools.count()

    def write(text, name=None):
        path = tmp_path / (name or f"model{next(numbers)}.{'xml' if text.startswith('<') else 'ant'}")
        path.parent.mkdir(exist_ok=True)
        path.write_text(text)
        return path

    return write


@pytest.fixture
def load(write):
    return lambda text: load_model(write(text))


def by_reference(model, formula, times, protocol, unknowns, accuracy):
    system, schedules = lower(model, list(unknowns), [UNPERTURBED, protocol], [formula])
    readouts = np.zeros(len(times), int)
    return solve_reference(system, schedules[1], list(unknowns.values()), times, readouts, accuracy)[0]


def by_default(model, formula, times, protocol, unknowns, accuracy):
    simulator = Simulator(model, list(unknowns), [UNPERTURBED, protocol], [formula])
    plan = simulator.plan([Request(protocol, formula, times)], len(unknowns))
    return plan.solve(np.array([list(unknowns.values())]), accuracy, retry=True).values[0]


@pytest.fixture(params=[by_reference, by_default], ids=["reference", "default"])
def curve(request):
    """One formula's values by each solver path in turn."""

    def curve(model, formula, times, protocol=UNPERTURBED, accuracy=TIGHT, **unknowns):
        formula = model.formula(formula, unknowns)
        return request.param(model, formula, np.array(times, float), protocol, unknowns, accuracy)

    return curve
