"""Every row of a table counts, and every id, whatever it looks like."""

from math import exp
from pathlib import Path

import pytest

from engine.errors import InputError
from engine.exchange.evaluate import evaluate_nominal
from engine.problem.petab.load import load_petab

CASES = Path(__file__).parent / "cases"
READINGS = "observableId simulationConditionId time measurement"


def simulations(path):
    return evaluate_nominal(load_petab(path)).simulations.tolist()


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        ("hash-rows", [1] * 3),
        ("condition-named-NA", [5]),
        ("v1-condition-reference", [7]),
        ("extra-time-column", [1]),
    ],
)
def test_cases_from_the_field(case, expected):
    assert simulations(CASES / case / "problem.yaml") == pytest.approx(expected)


@pytest.mark.parametrize("name", ["NA", "null", "None", "NULL"])
@pytest.mark.parametrize(
    ("version", "tables"),
    [
        (1, {"condition": "conditionId u\n@ 2\nc 2", "model": "x' = u - k*x; x = 9; k = 1; u = 0",
             "measurement": f"{READINGS} preequilibrationConditionId\ny c 1 1 @"}),
        (1, {"model": "x' = u - k*x; x = 1; k = 1; u = 0; @ = 2", "condition": "conditionId u\nc @"}),
        (1, {"model": "x' = -k*x; x = 1; k = 1; @ = 1",
             "observable": "observableId observableFormula noiseFormula\ny observableParameter1_y 1",
             "measurement": f"{READINGS} observableParameters\ny c 1 1 @"}),
        (2, {"condition": "conditionId targetId targetValue\n@ u 2",
             "experiment": "experimentId time conditionId\n@ 0 @",
             "measurement": "observableId experimentId time measurement\ny @ 1 1"}),
        (2, {"model": "x' = @ - k*x; x = 1; k = 1; @ = 0", "mapping": "petabEntityId modelEntityId\nfeed @",
             "parameter": "parameterId lowerBound upperBound nominalValue estimate\n"
             "k 1 3 2 true\nfeed 1 3 2 true"}),
        (2, {"observable": "observableId observableFormula noiseFormula observablePlaceholders\ny @ 1 @",
             "measurement": "observableId time measurement observableParameters\ny 1 1 1"}),
    ],
)  # fmt: skip
def test_no_id_is_read_as_blank(petab_files, name, version, tables):
    """Each problem simulates to 1 only if the id counts."""
    path = petab_files(version, **{kind: text.replace("@", name) for kind, text in tables.items()})
    assert simulations(path) == pytest.approx([1], rel=1e-5)


def test_NA_is_blank_where_nothing_has_that_name(petab_files):
    path = petab_files(measurement=f"{READINGS} preequilibrationConditionId noiseParameters\ny c 1 1 NA NA")
    assert simulations(path) == pytest.approx([exp(-2)])


def test_extra_columns_may_resemble_the_standards(petab_files):
    path = petab_files(
        measurement=f"Time time[h] {READINGS} measurement(raw)\n``` 5 y c 1 1 7\n#2 5 y c 2 1 7"
    )
    assert simulations(path) == pytest.approx([exp(-2), exp(-4)])


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (f"{READINGS}\ny c 1 1\n#y c 2 1", "row 3.*no observable '#y'"),
        (f"y c 2 1\n{READINGS}\ny c 1 1", "row 1: data stand above the header"),
        (f'note {READINGS}\n"a y c 1 1\nb" y c 2 1', "row 2.*quotation mark"),
        (f"{READINGS}\ny c 1 1 2", "row 2.*under no heading"),
    ],
)
def test_a_row_that_cannot_be_read_is_refused(petab_files, table, cause):
    with pytest.raises(InputError, match=cause):
        load_petab(petab_files(measurement=table))


def test_cells_that_name_each_other_are_refused(petab_files):
    path = petab_files(model="x' = u*w - k*x; x = 1; k = 1; u = 1; w = 2", condition="conditionId u w\nc w u")
    with pytest.raises(InputError, match=r"condition 'c'.*in terms of each other"):
        load_petab(path)
