"""Result files in a run: through the command, Python and a campaign's `data`."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import edentui
from edentui.cli.submit import submit
from engine.desk.begin import begin
from engine.desk.handlers import handle
from engine.desk.held import hold
from engine.errors import InputError
from engine.link.protocol import Approve, Submit, answer, hello, read_answer, read_hello
from engine.problem.binding import to_data_set
from engine.problem.campaign import load_campaign, load_saved, save_campaign
from engine.problem.results.overlap import check_new
from engine.record import events as ev
from engine.record.options import Remedy, UnsettledError
from engine.record.run import RunDirectory

CASES = Path(__file__).parent / "lab-tables"
CLEAN = (CASES.parent / "lab-results" / "clean.csv").read_text()


@pytest.fixture
def campaign(lab_folder, tmp_path):
    def write(top="", **files):
        shutil.copy(lab_folder / "model.ant", tmp_path)
        (tmp_path / "campaign.toml").write_text(f"{top}\n{(lab_folder / 'campaign.toml').read_text()}")
        for name, text in files.items():
            (tmp_path / f"{name}.csv").write_text(text)
        return tmp_path / "campaign.toml"

    return write


@pytest.fixture(scope="module")
def fitted(lab_folder, tmp_path_factory):
    """A run that has learnt vmax = 2 or so, and has two orders in the lab."""
    folder = tmp_path_factory.mktemp("fitted") / "run"
    with edentui.load_campaign(lab_folder / "campaign.toml").start(
        folder, batch=2, least_gain=0, version_space=50, workers=1, seed=1
    ) as study:
        study.tell("wild_type/end", {"time": [6, 6], "P": [8.62, 8.81], "lot": ["a", "b"]}, ignore="lot")
        assert "wild_type/end: Left out: lot (as asked)." in study.result()["notes"]
        assert study.result()["units"] == {"S": "µM", "time": "h"}
        study.ask(), study.ask()
    return folder


@pytest.fixture
def run(fitted, tmp_path):
    return RunDirectory(shutil.copytree(fitted, tmp_path / "run"))


@pytest.fixture
def eden_submit(run, monkeypatch):
    """The command, with the engine in this process but every message as it is on the wire."""

    def send(run, request, scheduler=None):
        with hold(run) as held:
            try:
                return read_answer(answer(handle(held, read_hello(hello(request)))))
            except InputError as error:
                return read_answer(answer(error))

    monkeypatch.setattr("engine.link.client.send", send)
    monkeypatch.setattr("edentui.cli.preview.send", send)
    return lambda *words: CliRunner().invoke(
        submit, [str(run.path), *map(str, words)], catch_exceptions=False
    )


def test_a_preview_lists_the_readings_and_records_nothing(eden_submit, run):
    before = len(run.state().events)
    printed = json.loads(
        eden_submit(
            "wild_type/pair", CASES / "minutes-unnamed.csv", "--time-unit", "min", "--preview", "--json"
        ).stdout
    )
    assert {"perturbation": "wild_type", "observable": "S", "time": 0.5, "value": 9.12} in printed["readings"]
    assert len(printed["readings"]) == 12 and len(run.state().events) == before


def test_a_preview_draws_the_band_and_says_what_is_far_outside(eden_submit, tmp_path):
    (tmp_path / "near.csv").write_text("time,S,M\n0.5,9.1,0.7\n1,8.2,1.15\n16,0.01,0.02")
    near = eden_submit("wild_type/pair", tmp_path / "near.csv", "--preview").stderr
    assert (
        all(part in near for part in ("S (µM), wild_type", "time (h)", "5-95%", "●"))
        and "Far outside" not in near
    )
    (tmp_path / "far.csv").write_text("time,S,M\n0.5,9100,0.7\n1,8200,1.15\n16,10,0.02")
    far = eden_submit("wild_type/pair", tmp_path / "far.csv", "--preview").stderr
    assert "Far outside what the members expected: 3 of 3 readings of S (wild_type) are above." in far


def test_a_refusal_brings_its_remedies_and_the_run_remembers_the_answer(eden_submit, run, tmp_path):
    with pytest.raises(UnsettledError) as refusal:
        eden_submit("wild_type/pair", CASES / "minutes-unnamed.csv")
    assert refusal.value.remedies[0] == Remedy("time-unit", "min")
    eden_submit("wild_type/pair", CASES / "minutes-unnamed.csv", "--time-unit", "min")
    (tmp_path / "next.csv").write_text("time,S,M\n30,9.82,0.04\n60,9.65,0.08\n960,4.4,1.28")
    assert "taken to be in min" in eden_submit("inhibitor/pair", tmp_path / "next.csv").stderr
    (result,) = [each for each in run.state().results if each.experiment == "inhibitor/pair"]
    assert (
        sorted(set(run.readings(result)["time"])) == [0.5, 1, 16] and "taken to be in min" in result.caveats
    )


@pytest.mark.parametrize("text", [CLEAN, CLEAN + "20,0.01,0.03\n", "".join(CLEAN.splitlines(True)[:4])])
def test_readings_do_not_count_twice(eden_submit, run, tmp_path, text):
    eden_submit("wild_type/pair", CASES / "clock.csv")
    (tmp_path / "again.csv").write_text(text)
    spent = run.state().left
    with pytest.raises(InputError, match=r"those of wild_type/pair, and would count twice.*--new"):
        eden_submit("inhibitor/pair", tmp_path / "again.csv")
    assert run.state().left == spent
    assert "Recorded" in eden_submit("inhibitor/pair", tmp_path / "again.csv", "--new").stderr


def test_independent_results_are_not_taken_for_copies(lab, hand_in):
    """Coarse numbers and crowded plates share many values by chance."""

    rng, experiment = np.random.default_rng(1), lab.experiments["wild_type/product"]

    def data(replicates, digits):
        times = np.repeat(np.arange(1, 13), replicates)
        values = rng.normal(times / 10, 0.03).round(digits)
        return to_data_set(lab, experiment, hand_in({"time": times, "P": values}, experiment.id), "x")

    for replicates, digits in [(1, 2), (3, 3), (48, 2)] * 10:
        one = data(replicates, digits)
        check_new(one, [data(replicates, digits)], "here")
        with pytest.raises(UnsettledError):
            check_new(one, [one], "here")


def test_one_plate_answers_a_batch_by_the_map_that_came_with_it(campaign, tmp_path):

    run = begin(tmp_path / "run", load_campaign(campaign()), {"batch": 2}, simulated=False)
    with hold(run) as held:
        parts = ("estimate", "interval90", "predictions", "prediction_interval90", "misfits", "notes")
        band = {"mean": 1, "low": 1, "high": 1}
        held.record(
            ev.Fitted(0, run.store_json({part: {} for part in parts}), {}, {}, band, None, None, 0, 0.0)
        )
        lanes = {"p1": "wild_type", "p2": "inhibitor"}
        held.record(
            ev.Proposed(
                [ev.Offer(id=p, experiment=f"{lane}/product", price=100) for p, lane in lanes.items()],
                None,
                0.0,
            )
        )
        for order in lanes:
            handle(held, Approve(order))
        assert (run.path / "orders/p1/result.csv").read_text().startswith("time (h),P,")
        header, *rows = csv.reader((run.path / "orders/p1/plate-map.csv").read_text().splitlines())
        wells = {"wild_type": "A2-A3", "inhibitor": "B2 B3", "blank": "A1:B1"}
        with (tmp_path / "map.csv").open("w") as file:
            csv.writer(file).writerows([header, *([wells[row[1]], *row[1:]] for row in rows)])
        options = {"plate": str(tmp_path / "map.csv"), "columns": {"P": ["600"]}}
        handle(held, Submit("all", str(CASES / "plates/wells-across.csv"), options=options))
        assert [(result.proposal.id, result.count) for result in held.state.results] == [
            ("p1", 96),
            ("p2", 96),
        ]
        assert len(list((run.path / "originals").iterdir())) == 2


def test_tell_speaks_python(campaign, tmp_path):
    with edentui.load_campaign(campaign()).start(tmp_path / "run") as study:
        table = {"time": [1, 2], "P": [1.5, 2.5], "lot": ["a", "b"]}
        with pytest.raises(InputError, match=r'^the table, column 3.*ignore=\["lot"\]'):
            study.tell("wild_type/product", table)
        plate = {"A1-B1": "blank", "A2": "wild_type"}
        told = study.tell(
            "wild_type/product", CASES / "plates/wells-down.csv", plate=plate, columns={"P": "OD600"}
        )
        assert told.startswith("48 readings")


def test_data_take_the_same_options(campaign):
    shutil.copytree(CASES / "plates", campaign().with_name("plates"))
    entry = '{ file = "plates/wells-across.csv", plate = "plates/map-as-grid.csv", columns = { P = "600" } }'
    [data] = load_campaign(campaign(f"data = [{entry}]")).problem.data
    assert {(m.series.perturbation, len(m.values)) for m in data.measured} == {
        ("wild_type", 96),
        ("inhibitor", 96),
    }
    doses = (CASES / "two-doses.csv").read_text()
    with pytest.raises(InputError, match=r'columns = { NAME = "inducer_uM" }'):
        load_campaign(campaign('data = { file = "d.csv", perturbation = "wild_type" }', d=doses))
    entry = '{ file = "d.csv", perturbation = "wild_type", columns = { enzyme = "inducer_uM" } }'
    [data] = load_campaign(campaign(f"data = {entry}")).problem.data
    assert sorted(m.series.conditions["enzyme"] for m in data.measured) == [0, 0, 100, 100]
    with pytest.raises(InputError, match='time_unit = "min"'):
        load_campaign(
            campaign(
                'data = { file = "d.csv", perturbation = "wild_type" }',
                d=(CASES / "minutes-unnamed.csv").read_text(),
            )
        )


def test_data_do_not_count_twice(campaign):
    entries = """data = [
        {{ file = "a.csv", perturbation = "wild_type" }}, {{ file = "b.csv", perturbation = "inhibitor"{} }},
    ]"""
    with pytest.raises(InputError, match=r"those of a.csv.*new = true"):
        load_campaign(campaign(entries.format(""), a=CLEAN, b=CLEAN))
    assert len(load_campaign(campaign(entries.format(", new = true"))).problem.data) == 2


def test_data_that_an_earlier_release_took_in_still_load_and_say_so(campaign, tmp_path):
    copy = tmp_path / "copy"
    save_campaign(
        load_campaign(campaign('data = { file = "d.csv", perturbation = "wild_type" }', d=CLEAN)), copy
    )
    shutil.copy(CASES / "two-doses.csv", copy / "files/d.csv")
    with pytest.raises(InputError, match="inducer_uM"):
        load_campaign(copy / "files/campaign.toml")
    [data] = load_saved(copy).problem.data
    assert sum(len(m.values) for m in data.measured) == 24 and "today it would be refused" in data.caveats
