"""What a model states besides its equations."""

import pytest

from engine.model.expr import evaluate
from engine.model.load import load_model
from engine.model.sbml import read_sbml


def with_units(level, stated, unit):
    definitions = f'<unitDefinition id="time"><listOfUnits><unit {unit}/></listOfUnits></unitDefinition>'
    return (
        f'<sbml xmlns="http://www.sbml.org/sbml/level{level}/version2{"/core" * (level == 3)}" '
        f'level="{level}" version="2"><model {stated}>'
        + f"<listOfUnitDefinitions>{definitions}</listOfUnitDefinitions>" * bool(unit)
        + '<listOfParameters><parameter id="k" value="1" constant="true"/></listOfParameters></model></sbml>'
    )


@pytest.mark.parametrize(
    ("level", "stated", "unit", "expected"),
    [
        (2, "", "", None),
        (2, "", 'kind="second" multiplier="60"', "min"),
        (2, "", 'kind="second" multiplier="3.6" scale="3"', "h"),
        (2, "", 'kind="dimensionless"', None),
        (3, "", 'kind="second" multiplier="60" scale="0" exponent="1"', None),
        (3, 'timeUnits="time"', 'kind="second" multiplier="1800" scale="0" exponent="1"', "1800 s"),
        (3, 'timeUnits="time"', 'kind="second" multiplier="60" scale="0" exponent="-1"', None),
        (3, 'timeUnits="second"', "", "s"),
    ],
)
def test_the_unit_of_time(level, stated, unit, expected):
    assert read_sbml(with_units(level, stated, unit), "model.xml").time_unit == expected


def test_antimony_states_a_unit_and_constraints(tmp_path):
    path = tmp_path / "model.ant"
    path.write_text("x' = -x; x = 1")
    assert (load_model(path).time_unit, load_model(path).constraints) == (None, {})
    path.write_text(
        "x' = -x; x = 1\nunit time_unit = 3600 second\nconstraint safe: x < 5\nconstraint: x >= 0"
    )
    model = load_model(path)
    assert model.time_unit == "h"
    assert list(model.constraints) == ["x < 5", "x >= 0"]
    found = [evaluate(list(model.constraints.values()), {"x": x}) for x in (-1, 1, 6)]
    assert found == [[1, 0], [1, 1], [0, 1]]


def test_a_constraint_on_a_reactions_rate(tmp_path):
    path = tmp_path / "model.ant"
    path.write_text("J: A -> ; A; A = 1; top = 3\nconstraint: J <= top")
    (holds,) = load_model(path).constraints.values()
    assert [evaluate([holds], {"J": rate, "top": 3})[0] for rate in (2, 4)] == [1, 0]
