"""Campaigns that start from a PEtab problem."""

import shutil
from pathlib import Path

import antimony
import numpy as np
import pytest

from engine.lab.simulated import SimulatedLab
from engine.model.expr import evaluate, symbol
from engine.problem.campaign import load_campaign, load_saved, save_campaign
from engine.problem.draft import draft_campaign

MENUS = Path(__file__).parents[2] / "benchmarks" / "menus"
TABLES = {
    "condition": "conditionId,x0,k\nlow,1,rate\nhigh,4,rate",
    "observable": "observableId,observableFormula,noiseFormula\n"
    "signal,observableParameter1_signal * x + observableParameter2_signal,noiseParameter1_signal",
    "measurement": "observableId,simulationConditionId,time,measurement,"
    "observableParameters,noiseParameters\n"
    "signal,low,1,1.2,s1;0.5,sd\nsignal,high,2,4.4,s2;0.5,sd",
    "parameter": "parameterId,parameterScale,lowerBound,upperBound,nominalValue,estimate\n"
    "rate,log10,0.01,10,0.5,1\ns1,log10,0.1,10,2,1\ns2,log10,0.1,10,3,1\nsd,log10,1e-12,1,1e-12,1",
}
CAMPAIGN = """
    petab = "problem/problem.yaml"
    budget = 1
    [perturbations]
    plain = { price = 0 }
    high = { price = 0, condition = "high" }
    higher = { price = 0, condition = "high", scale = { x0 = 2, k = 2 } }
    [assays.read]
    price = 1
    observe = ["signal"]
    times = [2]
    placeholders = { observableParameter1_signal = "s2" }
    [simulated_lab]
"""


@pytest.fixture
def problem(tmp_path):
    folder = tmp_path / "problem"
    folder.mkdir()
    antimony.clearPreviousLoads()
    antimony.loadAntimonyString("species x; x -> ; k * x; x = x0; x0 = 10; k = 7")
    (folder / "model.xml").write_text(antimony.getSBMLString(antimony.getMainModuleName()))
    for name, table in TABLES.items():
        (folder / f"{name}.tsv").write_text(table.replace(",", "\t") + "\n")
    lists = "".join(f"  {name}_files: [{name}.tsv]\n" for name in TABLES if name != "parameter")
    head = f"format_version: 1\nparameter_file: {folder / 'parameter.tsv'}\n"
    head += "problems:\n- sbml_files: [model.xml]\n"
    (folder / "problem.yaml").write_text(head + lists)
    return folder / "problem.yaml"


def test_assays_inherit_the_placeholders_on_which_all_rows_agree(problem, write):
    campaign = load_campaign(write(CAMPAIGN))
    assert campaign.problem.targets == ("rate",)
    assert sum(len(each.values) for data in campaign.problem.data for each in data.measured) == 2
    (series,) = campaign.problem.experiments["plain/read"].series
    assert evaluate([series.formula], {"x": 10, "s2": 3}) == [30.5]
    assert series.noise.absolute is symbol("sd")


def test_perturbations_build_on_conditions_and_the_truth_is_nominal(problem, write):
    campaign = load_campaign(write(CAMPAIGN))
    assert ["'plain' the model's own value holds for x0," in note for note in campaign.notes] == [True]
    for name, (start, rate) in {"plain": (10, 0.5), "high": (4, 0.5), "higher": (8, 1)}.items():
        readings = SimulatedLab(campaign, 0).run(campaign.problem.experiments[f"{name}/read"], 0)
        assert readings.value == pytest.approx([3 * start * np.exp(-2 * rate) + 0.5], rel=1e-6)


def test_the_campaign_can_replace_fix_and_add_unknowns(problem, write):
    lines = '[known]\ns1 = 2\n[parameters]\nrate = { bounds = [0.2, 1] }\ns2 = { per = "result" }\n'
    lines += "x0 = { bounds = [1, 20] }\n[simulated_lab]\ntruth.x0 = 3"
    campaign = load_campaign(write(CAMPAIGN.replace("[simulated_lab]", lines)))
    found = {each.name: (each.lower, each.per_result) for each in campaign.problem.unknowns}
    assert found == {"rate": (0.2, False), "s2": (0.1, True), "sd": (1e-12, False), "x0": (1, False)}


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("placeholders =", "# =", "assays.read.observe: the problem's readings of 'signal' do not settle"),
        ("Parameter1_signal", "Parameter_signal", "Did you mean 'observableParameter"),
        ('"high" }', '"hihg" }', "condition: 'hihg' is not a condition"),
        ("petab =", "model =", "goes under the key 'petab'"),
        ("[simulated_lab]", '[observables]\nsignal = { formula = "x" }', "has an observable of this name"),
    ],
)
def test_a_fault_is_named(problem, write, refusal, old, new, expected):
    assert expected in refusal(load_campaign, write(CAMPAIGN.replace(old, new)))


def test_a_saved_copy_stands_alone_even_with_absolute_paths(problem, write, tmp_path):
    campaign = load_campaign(write(CAMPAIGN))
    save_campaign(campaign, tmp_path / "run")
    shutil.rmtree(problem.parent)
    assert load_saved(tmp_path / "run").fingerprint == campaign.fingerprint


def test_a_draft_offers_each_condition_with_each_observable(problem, write):
    campaign = load_campaign(write(draft_campaign(problem, str(problem))))
    assert list(campaign.problem.experiments) == ["low/signal", "high/signal"]


@pytest.mark.parametrize(("name", "unknowns", "targets"), [("boehm", 11, 7), ("bachmann", 114, 27)])
def test_the_menus_for_published_problems(public_data, name, unknowns, targets):
    campaign = load_campaign(MENUS / f"{name}.toml")
    assert (len(campaign.problem.unknowns), len(campaign.problem.targets)) == (unknowns, targets)
    experiment = next(iter(campaign.problem.experiments.values()))
    readings = SimulatedLab(campaign, 0).run(experiment, 0)
    assert len(readings) == sum(len(series.times) for series in experiment.series)


def test_formulas_and_predictions_need_no_noise_of_a_petab_observable(problem, write):
    table = problem.with_name("measurement.tsv")
    table.write_text(table.read_text().replace("s2;0.5\tsd", "s1;0.5\ts2"))
    text = """
        petab = "problem/problem.yaml"
        observables.double = "2 * signal"
        predictions.p = { observe = ["signal", "double"], times = [1] }
    """
    formulas = [series.formula for series in load_campaign(write(text)).problem.predictions[0].series]
    assert evaluate(formulas, {"s1": 3.0, "x": 2.0}) == [6.5, 13]
