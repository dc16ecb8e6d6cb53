"""A dose from its proposal to its result: in Python, the commands, the sheet, the report and the export."""

import json
import shutil

import numpy as np
import pytest
from click.testing import CliRunner

import edentui
from benchmarks.processes import eden
from edentui.cli.main import eden as command
from edentui.terminal.curve_plot import curve_plot
from engine.errors import InputError
from engine.record.run import RunDirectory

SMALL = {"workers": 1, "version_space": 200, "walks": 50, "seed": 1}
MODEL = "x = 0; k = 0.2; V = 10; T = 37; plasma := x / V; x' = -k * (T / 37) * x"
CAMPAIGN = """model = "model.ant"
budget = 1000
targets = "*"
parameters.k = { median = 0.2, log10_sd = 0.15 }
parameters.V = { median = 10, log10_sd = 0.1 }
noise = { absolute = 0.5 }
constraints.toxic = { holds = "plasma < 20", risk = 0.05 }
assays.blood = { price = 10, observe = "plasma", times = { stop = 12 }, choose_times = 2, repeat = 3 }
[perturbations.run]
price = "100 + 0.5 * dose"
steps = [{ at = "start", add = { x = "dose" }, over = 0.5 }]
vary.dose = { bounds = [1, 500], step = 0.5 }
vary.start = { values = [0, 2] }
vary.T = { bounds = [30, 40], at = [0, 6] }
"""
AS_ORDERED = {"dose": 40, "start": 0, "T": [37, 37], "times": [1, 8]}


def result(dose):
    times = np.array([1, 8.0])
    return {"time": times, "plasma": dose / 10 / 0.1 * (1 - np.exp(-0.1)) * np.exp(-0.2 * (times - 0.5))}


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dosing")
    (folder / "model.ant").write_text(MODEL)
    (folder / "campaign.toml").write_text(CAMPAIGN)
    with edentui.load_campaign(folder / "campaign.toml").start(folder / "run", batch=2, **SMALL) as study:
        study.proposals()
    return folder


@pytest.fixture
def study(template, tmp_path):
    with edentui.load_campaign(template / "campaign.toml").start(
        shutil.copytree(template / "run", tmp_path / "run")
    ) as opened:
        yield opened


def shown(*arguments):
    outcome = CliRunner().invoke(command, list(map(str, arguments)))
    assert outcome.exit_code == 0, outcome.output
    return outcome.output


def test_a_proposal_has_its_settings_and_says_what_limits_it(study):
    proposal = study.proposals()[0]
    assert list(proposal.settings) == ["dose", "start", "T", "times"]
    assert proposal.price == 110 + proposal.settings["dose"] / 2
    assert proposal.measurements[0].times == tuple(proposal.settings["times"])
    assert json.loads(shown("status", study.directory, "--json"))["proposal"]["settings"] == proposal.settings
    assert (proposal.limited_by, proposal.falloff[0]["name"]) == (["toxic"], "dose")
    assert "p1: Other choices would gain more, but would break 'toxic'" in shown("status", study.directory)
    assert "Fall-off  p1: dose" in shown("status", study.directory)


def test_a_changed_dose_is_priced_ordered_and_written_on_the_sheet(study):
    assert "cost 130" in (preview := study.preview("p1", settings=AS_ORDERED))
    assert "of D_param (as proposed" in preview
    order = study.approve("p1", settings={**AS_ORDERED, "T[2]": 33})
    assert (order.price, order.settings["T"]) == (130, [37, 33])
    sheet = (study.directory / "orders" / "p1" / "order.txt").read_text()
    assert "From time 0 to 0.5: add 40 to x, at an even rate." in sheet
    assert [line.split() for line in sheet.splitlines() if "the end" in line] == [["6", "the", "end", "33"]]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"dose": 501}, "bounds are 1 and 500"),
        ({"start": 1}, "nearest is"),
        ({"dos": 1}, "mean 'dose'"),
        ({"T": 3}, "2 numbers"),
    ],
)
def test_what_is_not_on_offer_is_not_ordered(study, settings, cause):
    with pytest.raises(InputError, match=cause):
        study.approve("p1", settings=settings)


def test_breaking_a_constraint_takes_a_second_confirmation(study):
    with pytest.raises(InputError, match=r"'toxic' is broken for 100\.0%.*--despite-risk"):
        study.approve("p1", settings={"dose": 500})
    assert not study.pending
    study.approve("p1", settings={"dose": 500}, despite_risk=True)
    assert "WARNING" in (study.directory / "orders" / "p1" / "order.txt").read_text()
    shown("report", study.directory)
    page = (study.directory / "report.html").read_text()
    assert "It was ordered although the constraint" in page
    assert "How the gain falls off" in page


def test_a_result_is_fitted_and_charged_as_it_was_really_done(study, tmp_path):
    order = study.approve("p1", settings=AS_ORDERED)
    study.tell(order, result(600), settings={"dose": 600})
    found = study.result()
    assert found["estimate"]["V"] == pytest.approx(10, rel=0.02)
    assert [(e["price"], e["settings"]["dose"]) for e in found["experiments"]] == [(410, 600)]
    study.tell(order.id, result(600), settings={"dose": 500}, correct=True)
    found = study.result()
    assert found["estimate"]["V"] == pytest.approx(10 * 5 / 6, rel=0.02)
    assert [(e["price"], e["settings"]["dose"]) for e in found["experiments"]] == [(360, 500)]
    assert study.export(tmp_path / "petab").exists()


def test_a_column_gives_the_dose_and_may_not_contradict_set(study):
    order, table = study.approve("p1", settings=AS_ORDERED), {**result(50), "dose": [50, 50]}
    with pytest.raises(InputError, match="column has 50"):
        study.tell(order, table, settings={"dose": 60})
    study.tell(order, table)
    assert study.result()["experiments"][0]["settings"]["dose"] == 50


def test_a_result_must_say_which_of_two_doses_it_is_of(study):
    study.approve("p1", settings=AS_ORDERED)
    study.approve(study.proposals()[0], settings={**AS_ORDERED, "dose": 80})
    with pytest.raises(InputError, match="Which order"):
        study.tell("run/blood", result(80))


def test_the_plate_map_of_a_batch_outlasts_a_change_of_a_later_order(study, tmp_path):
    first, second = study.proposals()
    study.approve(first)
    changed = study.approve(second, settings=AS_ORDERED)
    blank = (study.directory / "orders/p1/plate-map.csv").read_text()
    assert second.experiment in blank and changed.experiment not in blank
    (tmp_path / "map.csv").write_text(blank.replace(",run,p1", "A1,run,p1").replace(",run,p2", "A2,run,p2"))
    (tmp_path / "plate.csv").write_text("time,A1,A2\n1,9,3.5\n8,2,0.8\n")
    options = "--plate", tmp_path / "map.csv", "--preview", "--json"
    read = json.loads(shown("submit", study.directory, "p2", tmp_path / "plate.csv", *options))["readings"]
    assert [reading["value"] for reading in read] == [3.5, 0.8]


def test_the_commands_take_set(study, tmp_path):
    (tmp_path / "r.csv").write_text("time,plasma\n1,3.4\n8,0.9\n")
    eden("pause", study.directory)
    eden(
        "approve", study.directory, "p1", "--set", "dose=40,start=0", "--set", "T=37,37", "--set", "times=1,8"
    )
    eden("submit", study.directory, "p1", tmp_path / "r.csv", "--set", "dose=41")
    (bought,) = study._state().results
    assert (bought.cost, bought.settings) == (130.5, {**AS_ORDERED, "dose": 41})


def test_wider_bounds_are_an_amendment(study, template, tmp_path):
    study.tell(study.approve("p1", settings=AS_ORDERED), result(40))
    shutil.copy(template / "model.ant", tmp_path)
    (tmp_path / "wider.toml").write_text(CAMPAIGN.replace("[1, 500]", "[1, 900]"))
    eden("pause", study.directory)
    eden("amend", study.directory, tmp_path / "wider.toml")
    assert len(study._state().fingerprints) == 2


def test_a_series_is_ordered_read_predicted_and_drawn_against_its_dose(tmp_path):
    (tmp_path / "model.ant").write_text("y = 0; L = 0; K = 1; y' = L / (K + L) - y")
    (tmp_path / "campaign.toml").write_text("""model = "model.ant"
    budget = 1
    parameters.K = { bounds = [0.01, 100] }
    noise = { absolute = 0.001 }
    assays.titration = { price = 1, observe = "y", times = [inf], series = { L = [0, 0.1, 1, 10] } }
    predictions.rise = { observe = "y", times = [1, 2], series = { L = [1, 2, 6] }, summary = "min" }
    """)
    with edentui.load_campaign(tmp_path / "campaign.toml").start(tmp_path / "run", **SMALL) as study:
        order = study.ask()
        sheet = study.directory / "orders" / order.id / "result.csv"
        header, *rows = (line.split(",") for line in sheet.read_text("utf-8-sig").splitlines())
        assert "set L to this run's L" in sheet.with_name("order.txt").read_text()
        assert header[:3] == ["L", "time", "y"]
        doses = np.array([float(row[0]) for row in rows])
        filled = [[*row[:2], str(dose / (2 + dose)), *row[3:]] for row, dose in zip(rows, doses, strict=True)]
        sheet.write_text("\n".join(map(",".join, [header, *filled])))
        study.tell(order, sheet)
        rise = study.result()["predictions"]["rise"]
    assert (rise["L"], rise["time"]) == ([1, 1, 2, 2, 6, 6], [1, 2] * 3)
    assert rise["min"]["y"] == pytest.approx(np.array([1 / 3, 1 / 2, 3 / 4]) * (1 - np.exp(-1)), rel=0.01)
    run = RunDirectory(study.directory)
    (curve,) = [each for each in run.curves(run.state().fits[-1]) if each.kind == "measured"]
    assert (curve.dose, curve.readings[0].tolist()) == ("L", doses.tolist())
    assert curve.bands[1] == pytest.approx(curve.times / (2 + curve.times), abs=0.005)
    assert curve_plot(curve).log_x
    shown("report", study.directory, "--figures", tmp_path / "figures")
    assert any("dose_of" in table.read_text() for table in (tmp_path / "figures").glob("*.csv"))
    assert "rise, L = 6" in (study.directory / "report.html").read_text()
