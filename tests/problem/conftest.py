import numpy as np
import pytest

from engine.errors import InputError
from engine.model.expr import ONE, number, symbol
from engine.model.model import Model
from engine.model.protocol import Protocol
from engine.problem.observation import Noise, Series
from engine.problem.problem import Experiment, Problem, Unknown

TIMES = (0.5, 1, 2, 4, 8, 16)
NORMAL = Noise(absolute=number(0.05), relative=number(0.1), floor=0)


def experiment(id, observe, perturbations=("wild_type",), noise=NORMAL, times=TIMES):
    series = [
        Series(perturbation, Protocol(), name, symbol(name), noise, np.array(times, float))
        for perturbation in perturbations
        for name in observe
    ]
    return Experiment(id, 100, tuple(series), id)


@pytest.fixture(scope="session")
def menu():
    experiments = [
        experiment("wild_type/pair:S+M", "SM"),
        experiment("wild_type/pair:S+P", "SP"),
        experiment("inhibitor/pair:S+M", "SM", ["inhibitor"]),
        experiment("wild_type/product", "P"),
        experiment("wild_type/blot", "P", noise=Noise(scale="log10", absolute=number(0.1))),
        experiment("wild_type/cased", ["x", "X", "T", "amount(S)"]),
        experiment(
            "wild_type/census", ["S", "M", "other"], noise=Noise("count", individuals=20), times=(1, 2)
        ),
        experiment("gel", "P", ["wild_type", "inhibitor"], times=(1, 2)),
        experiment("binding", ["Km"], [""], Noise("exact"), [0]),
    ]
    return Problem(
        "Pathway",
        Model.from_equations(
            "pathway", {**dict.fromkeys("SMP", ONE), "enzyme": ONE, "dose": ONE}, dict.fromkeys("SMP", ONE)
        ),
        (Unknown("Km", 0.01, 100, True), Unknown("vmax", 0.01, 100, True)),
        ("Km",),
        perturbations={"wild_type": Protocol(), "inhibitor": Protocol()},
        observables={name: symbol(name) for name in ("S", "M", "P", "x", "X", "T", "M_2")},
        experiments={e.id: e for e in experiments},
    )


@pytest.fixture
def refusal():
    def refusal(load, *args, **kwargs):
        with pytest.raises(InputError) as caught:
            load(*args, **kwargs)
        message = str(caught.value)
        assert "campaign.toml: " in message
        assert "\n" not in message
        return message

    return refusal
