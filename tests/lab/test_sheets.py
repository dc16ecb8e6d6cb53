import csv
from dataclasses import replace

import openpyxl
import pytest

from engine.errors import InputError
from engine.lab.sheets import write_order
from engine.problem.campaign import load_campaign
from engine.problem.menu import find_experiment
from engine.problem.results import read_result

CAMPAIGN = """
title = "=1+1 \\u001b[2J"
model = "model.ant"
budget = 100
preequilibrate = true
parameters.k = { bounds = [0.1, 10] }
noise = { absolute = 0.05, relative = 0.1 }
[perturbations]
plain = { price = 0 }
mutant = { price = 1, setup_price = 30, scale = { k = "2 * (s + 1)" }, steps = [{ at = 2, add = { x = 5 } }] }
[assays]
gel = { price = 1, observe = ["x", "y"], times = [1.125, 2], replicates = 2, together = ["plain", "mutant"] }
scan = { price = 1, observe = ["x"], times = [1, 2, 3], choose_times = 2 }
direct = { price = 1, reveal = ["k"] }
"""


@pytest.fixture(scope="module")
def problem(tmp_path_factory):
    folder = tmp_path_factory.mktemp("campaign")
    (folder / "model.ant").write_text("x' = s - k*x; y' = x - y; x = 0; y = 0; s = 1; k = 1")
    (folder / "campaign.toml").write_text(CAMPAIGN)
    return load_campaign(folder / "campaign.toml").problem


def fill_in(text_table, workbook):
    rows = [[cell or "2.5" for cell in row] for row in csv.reader(text_table.read_text().splitlines())]
    with text_table.open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    book = openpyxl.load_workbook(workbook)
    for cell in (cell for row in book["Result"].iter_rows() for cell in row if cell.value is None):
        cell.value = 2.5
    book.save(workbook)


@pytest.mark.parametrize("name", ["plain+mutant/gel", "mutant/scan@1,3", "direct"])
def test_a_blank_table_reads_back_once_filled_in(problem, tmp_path, name):
    experiment = find_experiment(problem, name)
    _, *tables = write_order(problem, experiment, "7", tmp_path)
    for table in tables:
        with pytest.raises(InputError, match="no readings"):
            read_result(problem, experiment, table)
    fill_in(*tables)
    write_order(problem, experiment, "7", tmp_path)  # as after a restart: nothing is blanked
    for table in tables:
        readings = read_result(problem, experiment, table)
        ordered = [(s.perturbation, s.observable, time) for s in experiment.series for time in s.times]
        assert sorted(zip(readings.perturbation, readings.observable, readings.time, strict=True)) == sorted(
            ordered
        )
        assert set(readings.value) == {2.5} and not readings.account["ignored"]


def test_another_experiments_sheet_is_recognised(problem, tmp_path):
    _, *tables = write_order(problem, find_experiment(problem, "mutant/scan@1,3"), "7", tmp_path)
    fill_in(*tables)
    for table in tables:
        with pytest.raises(InputError, match=r"row 2, column 3.*result of 'mutant/scan@1,3'"):
            read_result(problem, find_experiment(problem, "plain/scan@1,3"), table)


def test_the_sheet_says_what_to_do(problem, tmp_path):
    sheet = write_order(problem, problem.experiments["plain+mutant/gel"], "7", tmp_path)[0].read_text()
    steps = [
        "Set up mutant",
        "Lane 2, mutant",
        "multiply k by 2 * (s + 1)",
        "steady state",
        "At time 2: add 5 to x",
    ]
    for step in [*steps, "x, y: at times 1.125, 2, in 2 replicates", "eden submit RUN plain+mutant/gel FILE"]:
        _, found, sheet = sheet.partition(step)
        assert found, f"'{step}' is missing or out of order"


def test_text_never_becomes_a_formula(problem, tmp_path):
    plain = problem.experiments["plain/scan"]
    series = (replace(plain.series[0], observable="@SUM(1)"),)
    experiment = replace(plain, id="=1+1", description="=2+2", series=series)
    sheet, text_table, workbook = write_order(problem, experiment, "7", tmp_path)
    assert "\x1b" not in sheet.read_text()
    assert text_table.read_text().splitlines()[:2] == ["time,'@SUM(1),experiment", "1,,'=1+1"]
    cells = [cell for page in openpyxl.load_workbook(workbook) for row in page.iter_rows() for cell in row]
    assert {cell.data_type for cell in cells if str(cell.value).startswith("=")} == {"s"}
    fill_in(text_table, workbook)
    assert set(read_result(problem, experiment, text_table).observable) == {"@SUM(1)"}
