"""What the keys of a campaign file turn into."""

import math
import pickle
import shutil

import numpy as np
import pytest

from campaigns.catalogue import locate
from engine.errors import InputError
from engine.model.expr import evaluate, number, symbol
from engine.problem.campaign import load_campaign, load_saved, save_campaign
from engine.problem.menu import find_experiment
from engine.problem.observation import Noise
from engine.problem.prices import PriceList
from engine.problem.problem import Density, Unknown
from engine.record.ids import base_id

NO_LAB = ("[simulated_lab]" + locate("pathway").read_text().partition("[simulated_lab]")[2], "")


def unknowns(campaign):
    return {unknown.name: unknown for unknown in campaign.problem.unknowns}


def test_the_menu_is_perturbations_by_assays(pathway):
    menu = pathway().problem.experiments
    assert len(menu) == 4 * (1 + 3) + 1
    assert menu["inhibitor/pair:S+M"].price == 400
    assert [series.observable for series in menu["inhibitor/pair:S+P"].series] == ["S", "P"]
    assert menu["inhibitor/pair:S+M"].series[0] is menu["inhibitor/pair:S+P"].series[0]
    assert menu["wild_type/product"].series[0].times.tolist() == list(range(0, 21, 2))
    assert [(s.formula, s.noise) for s in menu["binding"].series] == [(symbol("Km"), Noise("exact"))]


def test_the_three_forms_of_prior(pathway):
    lines = "S = { bounds = [0, 20] }\nM = { median = 2, log10_sd = 0.5 }"
    table = ",vmax,enzyme,P\n0,1,2,-1\n1,3,4,1"
    campaign = pathway('population = "p.csv"', NO_LAB, {"p": table}, parameters=lines)
    found = unknowns(campaign)
    assert found["k2"] == Unknown("k2", 0.001, 10, log=True)
    assert found["S"] == Unknown("S", 0, 20, log=False)
    assert found["Km"] == Unknown("Km", 0.01, 100, True, Density("norm", (), math.log10(2), 1, True))
    assert (found["M"].lower, found["M"].upper) == pytest.approx((0.002, 2000))
    assert found["vmax"] == Unknown("vmax", 0.01, 100, log=True)
    assert found["enzyme"] == Unknown("enzyme", 0.02, 400, log=True)
    assert found["P"] == Unknown("P", -3, 3, log=False)
    assert campaign.problem.population.names == ("vmax", "enzyme", "P")
    assert campaign.problem.population.vectors.tolist() == [[1, 2, -1], [3, 4, 1]]


def test_an_earlier_version_space_with_remarks_is_a_population(pathway):
    table = "vmax,k2,gel[start],gel[low+high/blot:P#2],Remarks\n1,5,7,7,best fit\n2,5,8,8,"
    tables = {
        "parameters": 'gel = { bounds = [1, 9], per = "result" }',
        "observables": 'b.formula = "gel * P"',
    }
    population = pathway('population = "p.csv"', NO_LAB, {"p": table}, **tables).problem.population
    assert (population.names, population.vectors.tolist()) == (("vmax", "k2"), [[1, 5], [2, 5]])


def test_a_name_wins_over_a_glob_and_a_narrow_glob_over_a_wide_one(pathway):
    lines = '"*" = { bounds = [5, 6] }\nk3 = { bounds = [7, 8] }'
    found = unknowns(pathway(swap=NO_LAB, parameters=lines))
    lower = {name: unknown.lower for name, unknown in found.items()}
    assert lower == {"enzyme": 5, "vmax": 0.01, "Km": 0.01, "k2": 0.001, "k3": 7}


def test_default_targets_are_what_acts_on_the_dynamics(pathway):
    names = ("scale", "offset", "sigma", "IC50", "S")
    tables = {
        "parameters": "\n".join(f"{name} = {{ bounds = [1, 2] }}" for name in names)
        + '\nM = { bounds = [0, 1], per = "result" }',
        "observables": 'blot = { formula = "scale * P + offset", noise = { log10_sd = "sigma" } }',
        "perturbations": 'drug = { price = 1, scale = { enzyme = "1 / (1 + 1 / IC50)" } }',
    }
    without_prediction = ("[predictions" + locate("pathway").read_text().partition("[predictions")[2], "")
    assert pathway("", without_prediction, **tables).problem.targets == (
        "IC50",
        "S",
        "vmax",
        "Km",
        "k2",
        "k3",
    )
    named = pathway('targets = ["k*", "scale"]', without_prediction, **tables)
    assert named.problem.targets == ("scale", "k2", "k3")


def test_an_observables_noise_wins_over_an_assays_and_that_over_the_campaigns(pathway):
    campaign = pathway(
        observables='blot = { formula = "2 * P", noise = { log10_sd = 0.1, floor = 0 } }\n'
        'b = { formula = "blot + 1" }',
        assays='x = { price = 1, observe = ["blot", "b"], times = [1], noise = { absolute = 3 } }',
    )
    blot, derived = campaign.problem.experiments["wild_type/x"].series
    assert blot.noise == Noise(scale="log10", absolute=number(0.1))
    assert derived.noise == Noise(absolute=number(3))
    assert evaluate([derived.formula], {"P": 4}) == [9]
    assert campaign.problem.experiments["wild_type/product"].series[0].noise.floor == 0


def test_combinations_add_prices_exactly_and_pay_each_strain_once(pathway):
    problem = pathway(
        'combine = [["a", "wild_type"], ["b"]]',
        perturbations="a = { price = 0.1, setup_price = 7 }\nb = { price = 0.2, setup_price = 0.7 }",
        assays='x = { price = 0, observe = ["P"], times = [1], only = ["*+*", "a"] }',
    ).problem
    assert [name for name in problem.experiments if name.endswith("/x")] == ["a+b/x", "wild_type+b/x", "a/x"]
    both = problem.experiments["a+b/x"]
    assert both.price == 0.3
    assert PriceList(problem).price(both) == 8
    assert PriceList(problem, ["a/product", "binding"]).price(both) == 1
    assert PriceList(problem, ["a/x", "wild_type+b/x"]).price(both) == 0.3
    prices = PriceList(problem, by_hand={"a+b/x": 2})
    assert prices.quote(both).price(after=[prices.quote(problem.experiments["a/x"])]) == 2.7


def test_lanes_together_are_one_purchase(pathway):
    lines = 'gel = { price = 10, observe = ["P"], times = [1], together = ["low_substrate", "inhibitor"] }'
    gels = [each for each in pathway(assays=lines).problem.experiments.values() if "gel" in each.id]
    assert [(gel.id, gel.price) for gel in gels] == [("low_substrate+inhibitor/gel", 210)]
    assert [series.perturbation for series in gels[0].series] == ["low_substrate", "inhibitor"]


def test_chosen_times_end_the_id(pathway):
    keys = "times = { stop = 99, step = 0.5 }, choose_times = 3, price_per_time = 0.1, replicates = 2"
    problem = pathway(assays=f'x = {{ price = 1, observe = ["P"], {keys} }}').problem
    chosen = find_experiment(problem, "wild_type/x@12.0,0.5,4")
    assert (chosen.id, chosen.price, base_id(chosen.id)) == ("wild_type/x@0.5,4,12", 1.3, "wild_type/x")
    assert chosen.series[0].times.tolist() == [0.5, 0.5, 4, 4, 12, 12]
    for faulty, cause in {
        "wild_type/x@1,2": "takes 3 different times",
        "wild_type/x@1,2,2": "takes 3 different times",
        "wild_type/x@1,2,3.1": "does not offer the time 3.1. The nearest is 3",
        "wild_type/x@1;2;3": "write the times",
        "wild_type/product@2": "has fixed times",
        "wildtype/pair:S+M": "Did you mean 'wild_type/pair:S+M'",
    }.items():
        with pytest.raises(InputError) as caught:
            find_experiment(problem, faulty)
        assert cause in str(caught.value)


def test_data_in_hand_are_matched_by_name_and_take_their_assays_noise(pathway):
    top = """data = [
        { file = "a.csv", perturbation = "inhibitor", ignore = "note" },
        { file = "b.csv", assay = "x" },
        { file = "c.csv", assay = "binding" },
    ]"""
    files = {
        "a": "time,P,S,note\n1,2,3,x\n2,-1,NA,y",
        "b": "perturbation,time,M\nwild_type,1,5\ninhibitor,1,6",
        "c": "parameter,value\nKm,3",
    }
    assay = 'x = { price = 1, observe = ["M"], times = [9], noise = { absolute = 7 } }'
    campaign = pathway(top, files=files, assays=assay)
    first, second, third = (
        {(m.series.perturbation, m.series.observable): m for m in data.measured}
        for data in campaign.problem.data
    )
    assert first["inhibitor", "S"].values.tolist() == [3]
    assert first["inhibitor", "P"].censored.tolist() == [0, -1]
    assert second["inhibitor", "M"].values.tolist() == [6]
    assert second["wild_type", "M"].series.noise == Noise(absolute=number(7))
    assert third["", "Km"].series.noise.distribution == "exact"
    assert "a.csv: 3 readings in 2 rows: 1 missing" in campaign.notes[0]
    assert "Left out: note" in campaign.notes[0]


def test_a_file_from_windows_is_the_same_campaign(pathway):
    clean = pathway()
    clean.path.write_bytes(b"\xef\xbb\xbf# Notepad\r\n" + clean.path.read_bytes().replace(b"\n", b"\r\n"))
    assert load_campaign(clean.path).fingerprint == clean.fingerprint


def test_the_fingerprint_follows_the_values_and_the_model(pathway):
    first = pathway()
    assert pathway(swap=("1500", "1501")).fingerprint != first.fingerprint
    model = pathway().path.with_name("model.ant")
    model.write_text(model.read_text().replace("S = 10", "S = 11"))
    assert load_campaign(first.path).fingerprint != first.fingerprint


def test_the_fingerprint_notices_two_files_that_swap_contents(pathway):
    top = 'data = [{ file = "a.csv", perturbation = "wild_type" }, '
    top += '{ file = "b.csv", perturbation = "inhibitor" }]'
    one, two = "time,P\n1,1", "time,P\n1,2"
    assert (
        pathway(top, files={"a": one, "b": two}).fingerprint
        != pathway(top, files={"a": two, "b": one}).fingerprint
    )


def test_a_saved_campaign_needs_none_of_the_original_files(tmp_path):
    home = tmp_path / "home"
    shutil.copytree(locate("pathway").parent, home / "models")
    (home / "first.csv").write_text("time,P\n1,2\n")
    (home / "plans").mkdir()
    text = locate("pathway").read_text().replace('"model.ant"', r"'..\models\model.ant'")
    data = f"data = [{{ file = '{home / 'first.csv'}', perturbation = 'wild_type' }}]\n"
    (home / "plans" / "plan.toml").write_text(data + text)
    original = load_campaign(home / "plans" / "plan.toml")
    shutil.rmtree(home)
    save_campaign(original, tmp_path / "run")
    saved = load_saved((tmp_path / "run").rename(tmp_path / "moved"))
    assert saved.fingerprint == original.fingerprint
    assert saved.problem.data[0].measured[0].values.tolist() == [2]


def test_a_saved_campaign_cannot_point_outside_its_folder(pathway, tmp_path):
    save_campaign(pathway(), tmp_path / "run")
    manifest = tmp_path / "run" / "files.json"
    manifest.write_text(manifest.read_text().replace("files/model.ant", "../model.ant"))
    with pytest.raises(InputError, match="names a file outside"):
        load_saved(tmp_path / "run")


def test_the_problem_holds_no_truth_and_can_go_to_a_worker(pathway):
    problem = pathway().problem
    packed = pickle.dumps(problem)
    assert pickle.dumps(pathway(swap=("vmax = 2.4", "vmax = 7")).problem) == packed
    copy = pickle.loads(packed).experiments
    assert copy["inhibitor/pair:S+M"].series[0] is copy["inhibitor/pair:S+P"].series[0]
    assert np.array_equal(copy["binding"].series[0].times, [0])


def test_short_forms(pathway):
    problem = pathway(
        observables='total = "S + M"',
        perturbations="control = {}\nstrain = { setup_price = 9, steps = { at = 1, set = { k3 = 0 } } }",
        assays='blood = { price_per_time = 2, observe = "total", times = [1, 2, 3] }',
    ).problem
    assert problem.experiments["control/blood"].price == problem.experiments["strain/blood"].price == 6


def test_names_may_hold_the_marks_that_ids_are_made_of(pathway):
    campaign = pathway(
        observables='"S+M" = "S + M"',
        perturbations='"drug 1:2, mg/kg" = { price = 1 }',
        assays='"LC/MS" = { price = 1, observe = ["S+M", "P"], choose = 1, times = 2, choose_times = 1 }',
    )
    experiment = find_experiment(campaign.problem, "drug 1:2, mg/kg/LC/MS:S+M@2")
    assert [(series.observable, *series.times) for series in experiment.series] == [("S+M", 2)]
    assert experiment.assay == "LC/MS"


def test_a_population_replaces_a_log_normal_prior_and_says_so(pathway):
    campaign = pathway('population = "p.csv"', files={"p": "Km\n1\n2"})
    (unknown,) = (each for each in campaign.problem.unknowns if each.name == "Km")
    assert (unknown.lower, unknown.upper, unknown.density) == (0.01, 100, None)
    assert "The population is the prior of Km" in campaign.notes[0]


def test_a_glob_takes_compartments_only_where_no_parameter_matches(campaign_from):
    model = "compartment V1 = 1, V2 = 2; species A in V1, B in V2; A -> B; k * A; k = 1; A = 1"
    for glob, names in (("V?", ["V1", "V2"]), ("*", ["k"])):
        problem = campaign_from(model, f'parameters."{glob}" = {{ bounds = [1, 2] }}').problem
        assert [unknown.name for unknown in problem.unknowns] == names


def test_a_noise_level_may_serve_the_start_data_alone(pathway):
    swap = ("0.12 }\nstart = [{", '0.12, sd = 1 }\nstart = [{ noise.absolute = "sd",')
    campaign = pathway(parameters="sd = { bounds = [0.1, 10] }", swap=swap)
    assert campaign.simulated.start[0].series[0].noise.absolute.name == "sd"


def test_an_id_with_its_parts_in_another_order_is_set_right(pathway):
    with pytest.raises(InputError, match=r"Did you mean 'wild_type/pair:S\+M'"):
        find_experiment(pathway().problem, "wild_type/pair:M+S")
