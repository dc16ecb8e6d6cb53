"""A cohort's result in NONMEM's columns: its dose rows are honoured or refused."""

import pytest

from benchmarks.cohorts import Study
from engine.errors import InputError
from engine.problem.binding import to_data_set
from engine.problem.menu import find_experiment
from engine.problem.results import read_result

FIXED = "steps = [{ at = 0, add = { A = 10 } }]"
VARIED = 'steps = [{ at = 0, add = { A = "dose" } }], vary.dose.bounds = [1, 50]'


@pytest.fixture
def hand_in(tmp_path):
    def read(table, perturbation=FIXED, settings=None):
        campaign = f"""budget = 9
        noise.absolute = 1
        parameters.k = {{ bounds = [0.01, 1], between = "subject" }}
        perturbations.iv = {{ price = 0, {perturbation} }}
        assays.cohort = {{ subjects = 2, price_per_subject = 1, observe = "A", times = [2] }}"""
        problem = Study("A' = -k * WT * A; A = 0; k = 1; WT = 1", campaign, {}).load().problem
        experiment = find_experiment(problem, "iv/cohort", settings)
        (tmp_path / "result.csv").write_text(table.replace(";", "\n"))
        readings = read_result(problem, experiment, tmp_path / "result.csv")
        return to_data_set(problem, experiment, readings, "result").measured

    return read


def test_the_ordered_doses_are_taken_with_each_subjects_covariate(hand_in):
    first, second = hand_in("ID,TIME,AMT,DV,WT;1,0,10,0,2;1,2,0,5,2;2,0,10,0,3;2,2.5,0,4,3")
    assert (first.values.tolist(), first.series.conditions) == ([5], {"WT": 2})
    assert (second.series.times.tolist(), second.series.conditions) == ([2.5], {"WT": 3})


def test_each_subjects_amount_is_its_value_of_a_dose_that_varies(hand_in):
    measured = hand_in("ID,TIME,AMT,DV;1,0,10,.;1,2,.,5;2,0,25,.;2,2,.,9", VARIED, {"dose": 10})
    assert [each.series.conditions["dose"] for each in measured] == [10, 25]


def test_repeated_infusions_are_compared_one_by_one(hand_in):
    table = "ID,TIME,AMT,RATE,ADDL,II,DV;1,0,10,20,1,1,.;1,2,.,.,.,.,5;2,0,10,20,1,1,.;2,2,.,.,.,.,9"
    assert len(hand_in(table, "steps = [{ at = [0, 1], add = { A = 10 }, over = 0.5 }]")) == 2


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("ID,TIME,AMT,DV;1,0,10,.;1,2,.,5;2,0,25,.;2,2,.,9", "2 had 25 at time 0, but 'iv' gives 10 at"),
        ("ID,TIME,AMT,DV;1,0,10,.;1,2,.,5;2,1,10,.;2,2,.,9", "2 had 10 at time 1"),
        ("ID,TIME,AMT,DV;1,0,10,.;1,2,.,5;2,2,.,9", "2 had no dose"),
        ("ID,TIME,AMT,RATE,DV;1,0,10,5,.;1,2,.,.,5", "over 2"),
        ("ID,TIME,AMT,ADDL,II,DV;1,0,10,1,1,.;1,2,.,.,.,5", "10 at time 0, 10 at time 1"),
        ("ID,TIME,AMT,SS,II,DV;1,0,10,1,8,.;1,2,.,.,.,5", "a steady state"),
        ("ID,TIME,AMT,DV,WT;1,0,10,.,2;1,1,.,5,2;1,2,.,4,3", "WT changes within a subject"),
    ],
)
def test_other_doses_are_refused(hand_in, table, cause):
    with pytest.raises(InputError, match=f"{cause}.*doses_into"):
        hand_in(table)


def test_where_the_order_has_no_plain_amount_subjects_must_be_dosed_alike(hand_in):
    with pytest.raises(InputError, match="others had 10"):
        hand_in("ID,TIME,AMT,DV;1,0,10,.;1,2,.,5;2,0,25,.;2,2,.,9", FIXED.replace("10", '"10 * k"'))
