"""A campaign's own values on top of a pre-equilibrated condition, against closed forms."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from engine.errors import InputError
from engine.lab.simulated import SimulatedLab
from engine.problem.campaign import load_campaign
from engine.solve.runs import PRECISE
from engine.solve.simulator import Request, Simulator

TIMES = np.array([0, 1, 2, 4])
MODEL = "x' = supply * left * copies - k*x; x = 0; left = 1 - drug; drug = 0; copies = 1; supply = 10; k = 1"
V1 = {
    "condition": "conditionId drug copies\nrest 0 1\ntreated 0.9 1\ncontrol _ 1",
    "measurement": "observableId preequilibrationConditionId simulationConditionId time measurement\n"
    "y rest treated 1 1\ny rest control 1 5",
}
V2 = {
    "model": MODEL.replace("left =", "left :="),
    "condition": "conditionId targetId targetValue\nrest drug 0\ndosed drug 0.9",
    "experiment": "experimentId time conditionId\n"
    "treated -inf rest\ntreated 0 dosed\ncontrol -inf rest\ncontrol 0 _",
    "measurement": "observableId experimentId time measurement\ny treated 1 1\ny control 1 5",
}


def course(problem, keys, assay=""):
    path = problem.with_name("campaign.toml")
    path.write_text(
        f'petab = "problem.yaml"\nbudget = 1\nperturbations.new = {{ price = 0, {keys} }}\n'
        f'[assays.read]\nprice = 1\nobserve = ["x"]\ntimes = {TIMES.tolist()}\n'
        f"noise.absolute = 1e-9\n{assay}\n"
        "[simulated_lab]"
    )
    campaign = load_campaign(path)
    return SimulatedLab(campaign, 0).run(campaign.problem.experiments["new/read"], 0).value


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize(
    ("keys", "before", "after"),
    [
        ('condition = "treated"', 5, 0.5),
        ('condition = "treated", set.drug = 0.9', 5, 0.5),
        ('condition = "treated", set.drug = 0.4', 5, 3),
        ('condition = "treated", scale.drug = 0.5', 5, 2.75),
        ('condition = "control", set.drug = 0.4', 5, 3),
        ('condition = "treated", scale.copies = 2, set.drug = 0.4', 10, 6),
        ('condition = "treated", set.supply = 20', 10, 1),
        ("preequilibrate = true, set.drug = 0.4", 3, 3),
        ("preequilibrate = false, set.drug = 0.4", 0, 3),
    ],
)
def test_a_treatment_follows_the_pre_equilibration_and_a_mutation_holds_throughout(
    petab_files, version, keys, before, after
):
    problem = petab_files(version, **({"model": MODEL} | (V1 if version == 1 else V2)))
    assert course(problem, keys) == pytest.approx(after + (before - after) * np.exp(-2 * TIMES), 1e-4, 1e-6)


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize(
    ("keys", "series", "before", "after"),
    [
        ('condition = "treated"', "drug = [0.4]", 5, 3),
        ('condition = "control"', "drug = [0.4]", 5, 3),
        ('condition = "treated", scale.drug = 0.5', "drug = [0.4]", 5, 3),
        ('condition = "treated"', "copies = [2], drug = [0.4]", 10, 6),
        ('condition = "treated"', "supply = [20], drug = [0.4]", 10, 6),
        ('condition = "treated", set.supply = "50 * drug"', "drug = [0.4]", 10, 6),
        ('condition = "treated", vary.drug = { values = [0.1, 0.4] }', "drug = [0.4]", 5, 3),
    ],
)
def test_the_dose_of_a_series_acts_as_if_it_were_set(petab_files, version, keys, series, before, after):
    problem = petab_files(version, **({"model": MODEL} | (V1 if version == 1 else V2)))
    found = course(problem, keys, f"series = {{ {series} }}")
    assert found == pytest.approx(after + (before - after) * np.exp(-2 * TIMES), 1e-4, 1e-6)


@pytest.mark.parametrize("condition", ["treated", "control"])
def test_a_column_of_a_result_and_the_series_of_a_prediction_act_as_if_set(petab_files, condition):
    problem = petab_files(1, **({"model": MODEL} | V1))
    problem.with_name("doses.csv").write_text("drug,time,x\n0.4,1,3\n")
    problem.with_name("campaign.toml").write_text(
        'petab = "problem.yaml"\nbudget = 1\n'
        'data = [{ file = "doses.csv", perturbation = "new" }]\nnoise.absolute = 1\n'
        f'perturbations.new = {{ price = 0, condition = "{condition}" }}\n'
        'assays.read = { price = 1, observe = ["x"], times = [1], noise.absolute = 1 }\n'
        f'[predictions.swept]\ncondition = "{condition}"\nobserve = ["x"]\ntimes = [1]\n'
        "series.drug = [0.4]"
    )
    loaded = load_campaign(problem.with_name("campaign.toml")).problem
    for series in loaded.data[-1].measured[0].series, loaded.predictions[0].series[0]:
        simulator = Simulator(loaded.model, ["k"], [series.protocol], [series.formula])
        plan = simulator.plan([Request(series.protocol, series.formula, series.times)], 1)
        assert plan.solve(np.array([[2.0]]), PRECISE).values[0] == pytest.approx(3 + 2 * np.exp(-2), 1e-5)


def test_a_cell_that_names_another_column_follows_its_new_value(petab_files):
    problem = petab_files(1, "x' = u - k*x; x = 0; k = 1; u = 1; w = 2", condition="conditionId u w\nc w 7")
    expected = 2 * (1 - np.exp(-2 * TIMES))
    assert course(problem, 'condition = "c", set.w = 4') == pytest.approx(expected, 1e-4, 1e-6)
    assert course(problem, 'condition = "c"', "series.w = [4]") == pytest.approx(expected, 1e-4, 1e-6)


def test_what_has_no_condition_must_say_how_it_starts(tmp_path):
    path = shutil.copytree(Path(__file__).parent / "cases" / "new-dose", tmp_path / "case") / "campaign.toml"
    with pytest.raises(InputError, match=r'predictions.no_condition: .*condition = "treated"'):
        load_campaign(path)
    path.write_text(path.read_text() + '\ncondition = "treated"\n')
    treated, *others = (each.series[0].protocol for each in load_campaign(path).problem.predictions)
    assert others == [treated, treated]
