"""Event tables, against closed forms of a one-compartment drug."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.cohorts import Study
from engine.errors import InputError
from engine.fit.hierarchy.subjects import Subjects
from engine.solve.runs import PRECISE

MODEL = "gut' = -ka * gut; A' = ka * gut - k * WT * A; gut = 0; A = 0; ka = 2; k = 1; WT = 1"
K = 0.1


def load(table, entry='doses_into = "A", columns = { A = "DV" }', model=MODEL, between="subject"):
    campaign = f"""data = [{{ file = "study.csv", {entry} }}]
    noise.absolute = 1
    time_unit = "h"
    parameters.k = {{ bounds = [0.01, 1], between = "{between}" }}"""
    return Study(model, campaign, {"study.csv": table.replace(";", "\n")}).load()


def solved(*arguments, **options):
    """The model's value for each reading with k = 0.1, subject by subject."""
    problem = load(*arguments, **options).problem
    subjects = Subjects(problem, problem.data, PRECISE)
    own = np.full((1, 1, len(subjects.names)), np.log(K))
    values = subjects.solve(subjects.space.prior.centre[None], own).values[0]
    return np.concatenate([values[subjects.observer.positions[stretch]] for stretch in subjects.stretches])


def left(time):
    return np.exp(-K * time)


def infused(rate, time):
    return rate / K * (1 - left(time))


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        ("ID,TIME,AMT,DV;1,0,10,.;1,2,.,5;2,1,20,.;2,2,.,5", [10 * left(2), 20 * left(1)]),
        ("#ID  TIME AMT DV;1 0 10 . ;1   2 .  5", [10 * left(2)]),
        ("id,time,amt,dv,evid,mdv;1,0,10,0,1,1;1,1,0,0,0,1;1,1.5,0,0,2,1;1,2,0,5,0,0", [10 * left(2)]),
        ("C,ID,TIME,AMT,DV;.,1,0,10,.;C,1,1,99,.;.,1,2,.,5", [10 * left(2)]),
        ("ID,TIME (min),AMT,RATE,DV;1,0,10,0.05,.;1,120,.,.,5", [infused(3, 2)]),
        ("ID,TIME,AMT,RATE,DV;1,0,10,5,.;1,1,.,.,5;1,3,.,.,5", [infused(5, 1), infused(5, 2) * left(1)]),
        ("ID,TIME,AMT,DUR,DV;1,0,10,2,.;1,1,.,.,5", [infused(5, 1)]),
        ("ID,TIME,AMT,ADDL,II,DV;1,0,10,2,4,.;1,8,.,.,.,5", [10 * (left(8) + left(4))]),
        ("ID,TIME,AMT,SS,II,DV;1,0,10,1,4,.;1,1,.,.,.,5", [10 * left(1) / (1 - left(4))]),
        ("ID,TIME,AMT,RATE,SS,DV;1,0,0,3,1,.;1,2,.,.,.,5", [3 / K * left(2)]),
        # A steady-state dose and a reset forget what came before.
        ("ID,TIME,AMT,SS,II,DV;1,0,99,.,.,.;1,5,10,1,4,.;1,6,.,.,.,5", [10 * left(1) / (1 - left(4))]),
        ("ID,TIME,AMT,EVID,DV;1,0,99,1,.;1,9,.,0,5;1,0,10,4,.;1,1,.,0,5", [99 * left(9), 10 * left(1)]),
        # At one time, the order of the rows says whether a reading is a trough or a peak.
        (
            "ID,TIME,AMT,DV;1,0,.,0;1,0,10,.;1,0,.,5;1,4,.,5;1,4,10,.;1,4,.,6",
            [0, 10, 10 * left(4), 10 * left(4) + 10],
        ),
        ("ID,TIME,AMT,DV,WT;1,0,10,.,2;1,1,.,5,.;2,0,10,.,3;2,1,.,5,3", [10 * left(2), 10 * left(3)]),
        ("ID,TIME,AMT,DV,WT;1,0,10,.,2;1,1,.,5,2;1,2,.,5,3", [10 * left(2), 10 * left(5)]),
        # A trough at a repeat's time stays one when the times are converted.
        ("ID,TIME (min),AMT,ADDL,II,DV;1,0,10,1,20,.;1,20,.,.,.,5", [10 * left(1 / 3)]),
        ("ID,TIME,AMT,Duration,DV;1,0,10,2,.;1,1,.,.,5", [infused(5, 1)]),
    ],
)
def test_doses_and_covariates(table, expected):
    assert solved(table) == pytest.approx(expected, rel=1e-5, abs=1e-9)


@settings(max_examples=10)
@given(st.lists(st.tuples(st.integers(0, 20), st.integers(1, 50), st.integers(0, 9)), min_size=1, max_size=6))
def test_any_boluses_and_infusions_add_up(doses):
    table = "ID,TIME,AMT,DUR,DV;" + "".join(f"1,{t},{a},{d},.;" for t, a, d in sorted(doses)) + "1,30,.,.,5"
    expected = sum((infused(a / d, d) if d else a) * left(30 - t - d) for t, a, d in doses)
    assert solved(table) == pytest.approx([expected], rel=1e-6)


def test_compartments_observables_lags_and_fractions():
    table = "ID,TIME,AMT,CMT,DVID,DV;1,0,10,1,.,.;1,0,4,2,.,.;1,0.25,.,.,1,5;1,1,.,.,2,5"
    entry = """doses_into = { 1 = "gut", 2 = "A" }, columns = { A = "DV", gut = "DV" },
        lag = { gut = 0.5 }, fraction = { gut = 0.8 }""".replace("\n", "")
    assert solved(table, entry) == pytest.approx([4 * left(0.25), 8 * np.exp(-1)], rel=1e-6)


def test_a_dose_and_a_reading_see_the_covariate_of_their_own_row():
    model = "A' = -k * A; A = 0; k = 1; WT = 1; FED = 0; y := A / WT"
    table = "ID,TIME,AMT,DV,WT,FED;1,0,10,.,2,0;1,0,.,5,2,0;1,4,.,5,4,0;1,4,10,.,4,1;1,4,.,5,4,1;1,5,.,5,5,0"
    entry = 'doses_into = "A", columns = { y = "DV" }, fraction = "1 - FED / 2"'
    peak = 10 * left(4) + 5
    assert solved(table, entry, model) == pytest.approx([5, 10 * left(4) / 4, peak / 4, peak * left(1) / 5])
    with pytest.raises(InputError, match="'lag' cannot depend"):
        load(table, entry + ', lag = "FED"', model)


@pytest.mark.parametrize("lag", ["1", '"10 * k"'])
def test_a_lag_at_steady_state(lag):
    table, entry = "ID,TIME,AMT,SS,II,DV;1,0,10,1,%d,.;1,0.5,.,.,.,5;1,2,.,.,.,5", 'doses_into = "A"'
    entry += f', columns = {{ A = "DV" }}, lag = {lag}'
    peak = 10 / (1 - left(12))
    assert solved(table % 12, entry) == pytest.approx([peak * left(11.5), peak * left(1)], rel=1e-5)
    with pytest.raises(InputError, match="interval must hold"):
        load(table % 1, entry)


def test_one_flag_cannot_censor_two_columns():
    with pytest.raises(InputError, match="several columns"):
        load(
            "ID,TIME,AMT,DV,DV2,CENS;1,0,10,.,.,.;1,2,.,0.5,7,1",
            'doses_into = "A", columns = { A = "DV", gut = "DV2" }',
        )


def test_a_dose_is_an_amount_also_where_the_state_is_a_concentration():
    model = "compartment V = 5; species A in V = 0; A -> ; k * A * V; k = 1"
    assert solved("ID,TIME,AMT,DV;1,0,10,.;1,2,.,5", model=model) == pytest.approx([2 * left(2)], rel=1e-6)


@pytest.mark.parametrize(
    "table",
    [
        "ID,TIME,AMT,DV,CENS;1,0,10,.,.;1,2,.,0.5,1",
        "ID,TIME,AMT,DV;1,0,10,.;1,2,.,<0.5",
        "ID,TIME,AMT,DV,MDV,BLQ,LLOQ;1,0,10,.,1,0,.;1,2,.,0,1,1,0.5",
        "ID,TIME,AMT,DV,LLOQ;1,0,10,.,.;1,2,.,BLQ,0.5",
        "ID,TIME,AMT,DV,LLOQ;1,0,10,0,0.5;1,2,.,0,0.5",
    ],
)
def test_readings_under_the_limit_of_quantification(table):
    (measured,) = load(table).problem.data[0].measured
    assert (measured.values.tolist(), measured.censored.tolist()) == ([0.5], [-1])


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("TIME,AMT,DV;0,10,.;1,.,5", "needs a column ID"),
        ("ID,TIME,AMT,DV;1,0,10,.;1,2,.,5;2,0,10,.;1,0,10,.", "row 5.*cannot go back"),
        ("ID,TIME,AMT,RATE,DV;1,0,10,-2,.;1,2,.,.,5", "modelled rate"),
        ("ID,TIME,AMT,SS,II,DV;1,0,10,2,4,.;1,2,.,.,.,5", "SS must be one of 0, 1"),
        ("ID,TIME,AMT,ADDL,DV;1,0,10,2,.;1,2,.,.,5", "no column II"),
        ("ID,TIME,AMT,CMT,DV;1,0,10,1,.;1,1,10,2,.;1,2,.,2,5", "several compartments"),
        ("ID,TIME,AMT,DVID,DV;1,0,10,.,.;1,2,.,1,5;1,2,.,2,80", "needs an observable"),
        ("ID,TIME,AMT,DV,FOOD;1,0,10,.,0;1,2,.,5,1", r'ignore = \["FOOD"\]'),
        ("ID,TIME,AMT,DV,WT;1,0,10,.,.;1,2,.,5,.", "subject 1 has no value"),
        ("ID,TIME,AMT,DV,BLQ;1,0,10,.,0;1,2,.,0,1", "needs its limit"),
        ("ID,TIME,DOSE,DV;1,0,10,.;1,2,.,5", "needs a column AMT"),
        ("ID,TIME,AMT,DV;1,0,10,.;1,2,10,5;1,3,.,9", "dose's row can have no reading"),
        ("ID,TIME,AMT,RATE,DUR,DV;1,0,10,5,1,.;1,2,.,.,.,5", "must be AMT / RATE"),
        ("ID,TIME,AMT,DUR,SS,II,DV;1,0,10,5,1,4,.;1,2,.,.,.,.,5", "interval must hold"),
        ("ID,TIME,AMT,EVID,CMT,DV;1,0,10,1,1,.;1,1,.,2,-1,.;1,2,.,0,1,5", "negative CMT"),
    ],
)
def test_what_cannot_be_honoured_is_refused(table, cause):
    with pytest.raises(InputError, match=cause):
        load(table)


def test_several_subjects_are_never_pooled():
    with pytest.raises(InputError, match=r'k = \{ bounds = \[0.01, 1\], between = "subject" \}'):
        load("ID,TIME,AMT,DV;1,0,10,.;1,2,.,5;2,0,10,.;2,2,.,5", between="result")


def test_a_followed_subject_never_loses_its_last_doses():
    campaign = """data = [{ file = "study.csv", doses_into = "A", columns = { A = "DV" } }]
    noise.absolute = 1
    parameters.k = { bounds = [0.01, 1], between = "subject" }
    predictions.own = { subject = 1, observe = "A", times = [9] }"""
    table = "ID,TIME,AMT,SS,II,DV\n1,0,10,.,.,.\n1,2,.,.,.,5\n1,8,50,1,4,."
    with pytest.raises(InputError, match="after its last reset"):
        Study(MODEL, campaign, {"study.csv": table}).load()
