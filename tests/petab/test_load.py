"""What the standard says, against closed forms."""

import json
from math import exp, log, log10, pi

import pytest
from click.testing import CliRunner
from scipy import stats

from edentui.cli.evaluate import evaluate
from engine.errors import InputError, SolveError
from engine.exchange.evaluate import evaluate_nominal
from engine.model.expr import number, symbol
from engine.problem.petab.load import load_petab

V1_ROWS = "observableId preequilibrationConditionId simulationConditionId time measurement\n"
V2_ROWS = "observableId experimentId time measurement\n"
CHANGES, PERIODS = "conditionId targetId targetValue\n", "experimentId time conditionId\n"


def simulated(path):
    return pytest.approx(evaluate_nominal(load_petab(path)).simulations.tolist(), rel=1e-6, abs=1e-9)


@pytest.mark.parametrize("blank", ["_", "NaN", "nan", "NA"])
def test_a_blank_condition_cell_keeps_the_models_value(petab_files, blank):
    path = petab_files(
        condition=f"conditionId x u\nboth 3 2\nneither {blank} {blank}",
        measurement=V1_ROWS + "y _ neither 1 0\ny _ both 1 0\ny _ neither 0 0",
    )
    assert simulated(path) == [exp(-2), 1 + 2 * exp(-2), 1]


def test_in_version_1_only_the_state_outlasts_preequilibration(petab_files):
    path = petab_files(
        model="x' = feed - k*x; x = 1; k = 0.5; u = 1; feed = 2*u",
        condition="conditionId u x\nhigh 4 _\nusual _ _\nreset _ 7",
        measurement=V1_ROWS + "y high usual 0 0\ny high usual 1 0\ny high reset 1 0\ny _ usual inf 0",
    )
    assert simulated(path) == [4, 1 + 3 * exp(-2), 1 + 6 * exp(-2), 1]
    assert [data.name for data in load_petab(path).problem.data] == ["usual_after_high", "reset", "usual"]


def test_in_version_2_a_change_holds_until_the_next_and_readings_come_after_it(petab_files):
    path = petab_files(
        2,
        condition=CHANGES + "feed u 4\ndose x x+time\nstop u 0",
        experiment=PERIODS + "e 6 stop\ne -inf feed\ne 5 _\ne 6 dose",
        measurement=V2_ROWS + "y e 7 0\ny e 5.5 0\ny e 6 0\ny e inf 0\ny _ 0 0",
    )
    assert simulated(path) == [8 * exp(-2), 2, 8, 0, 1]


def test_the_tables_values_replace_initial_assignments(petab_files):
    path = petab_files(2, model="x' = -k*x; x = 3*k; k = 2*q; q = 5")
    assert simulated(path) == [6 * exp(-2)]


def test_a_resized_compartment_keeps_concentrations_and_amounts_as_declared(petab_files):
    path = petab_files(
        2,
        model="compartment C = 2; species A in C = 3; substanceOnly species B in C = 5; J: A => ; 0; k = 1",
        observable="observableId observableFormula noiseFormula\na A 1\nb B 1",
        condition=CHANGES + "grow C 8",
        experiment=PERIODS + "e 0 _\ne 1 grow",
        measurement=V2_ROWS + "a e 2 0\nb e 2 0",
    )
    assert simulated(path) == [3, 5]


def test_the_mapping_table_reaches_a_local_parameter(petab_files):
    path = petab_files(
        2,
        model="species x = 1; J: x => ; rate*x; rate = 0.5",
        mapping="petabEntityId modelEntityId\nk J.rate\nlevel x\nnote _",
        observable="observableId observableFormula noiseFormula\ny level 1",
    )
    model = path.with_name("model.xml")
    local = (
        '<listOfLocalParameters><localParameter id="rate" value="9"/></listOfLocalParameters></kineticLaw>'
    )
    model.write_text(model.read_text().replace("</kineticLaw>", local))
    assert simulated(path) == [exp(-2)]
    assert load_petab(path).problem.targets == ("k",)


def test_a_condition_may_define_a_parameter_of_an_observable(petab_files):
    path = petab_files(
        condition="conditionId gain\nc 3\nd k\nnever _",
        observable="observableId observableFormula noiseFormula\ny gain*x 1",
        measurement=V1_ROWS + "y _ c 0 0\ny _ d 0 0",
    )
    assert simulated(path) == [3, 2]


@pytest.mark.parametrize(
    ("version", "columns", "cells", "density", "chi2"),
    [
        (1, "noiseDistribution", "laplace", stats.laplace(exp(-2), 0.5), (0.3 - exp(-2)) ** 2 * 4),
        (1, "observableTransformation", "log", stats.lognorm(0.5, 0, exp(-2)), (log(0.3) + 2) ** 2 * 4),
        (2, "noiseDistribution", "log-laplace", stats.loglaplace(2, 0, exp(-2)), (log(0.3) + 2) ** 2 * 4),
        (
            1,
            "observableTransformation noiseDistribution",
            "log10 laplace",
            stats.loglaplace(2 / log(10), 0, exp(-2)),
            log10(0.3 / exp(-2)) ** 2 * 4,
        ),
    ],
)
def test_noise_distributions(petab_files, version, columns, cells, density, chi2):
    observable = f"observableId observableFormula noiseFormula {columns}\ny x 0.5 {cells}"
    found = evaluate_nominal(load_petab(petab_files(version, observable=observable)))
    assert (found.llh, found.chi2) == pytest.approx((density.logpdf(0.3), chi2), rel=1e-6)


def test_placeholders_are_filled_by_row_and_inherited_where_rows_agree(petab_files):
    petab = load_petab(
        petab_files(
            observable="observableId observableFormula noiseFormula\n"
            "y observableParameter1_y*x+observableParameter2_y noiseParameter1_y*y",
            measurement="observableId simulationConditionId time measurement "
            "observableParameters noiseParameters\ny c 0 4 k;1 0.5\ny c 0 4 k;2 0.5",
        )
    )
    expected = stats.norm.logpdf(4, [3, 4], [1.5, 2]).sum()
    assert evaluate_nominal(petab).llh == pytest.approx(expected)
    observable = petab.observables["y"]
    assert observable.formula_with({"observableParameter2_y": number(7)}) is symbol("k") * symbol("x") + 7
    assert "y" not in petab.problem.observables
    with pytest.raises(InputError, match="placeholder 'observableParameter2_y'"):
        observable.formula_with({})


def test_targets_are_what_acts_on_the_dynamics_even_through_a_condition(petab_files):
    path = petab_files(
        2,
        parameter="parameterId lowerBound upperBound estimate\nk 1 2 true\ngain -1 2 true\ndose 0 2 true",
        observable="observableId observableFormula noiseFormula\ny gain*x 1",
        condition=CHANGES + "c u dose",
        experiment=PERIODS + "e 0 c",
    )
    problem = load_petab(path).problem
    assert problem.targets == ("k", "dose")
    assert [unknown.log for unknown in problem.unknowns] == [True, False, False]
    with pytest.raises(InputError, match="no nominalValue for 'k'"):
        evaluate_nominal(load_petab(path))


def test_no_steady_state_is_a_failure_that_names_the_experiment(petab_files):
    path = petab_files(model="x' = k*x; x = 1; k = 1", measurement=V1_ROWS + "y c c 1 0")
    with pytest.raises(SolveError, match=r"'y' in 'c'.*no steady state"):
        evaluate_nominal(load_petab(path))


def test_a_table_saved_by_a_spreadsheet_reads_the_same(petab_files):
    path = petab_files()
    saved = "\ufeffResults;;;\r\nObservableId;simulationConditionId;Time;measurement\r\n;;;\r\ny;c;1;0,3\r\n"
    clean = evaluate_nominal(load_petab(path)).llh
    path.with_name("measurement.tsv").write_text(saved, encoding="utf-8")
    assert evaluate_nominal(load_petab(path)).llh == clean


def test_the_command_prints_json(petab_files):
    answer = json.loads(CliRunner().invoke(evaluate, [str(petab_files()), "--json"]).stdout)
    chi2 = 4 * (0.3 - exp(-2)) ** 2
    assert answer["simulations"] == pytest.approx([exp(-2)])
    assert (answer["chi2"], answer["llh"]) == pytest.approx((chi2, -chi2 / 2 - log(2 * pi * 0.25) / 2))
    assert answer["log_prior"] == pytest.approx({"k": -log(2 * log(1000))})


@pytest.mark.parametrize(
    ("periods", "times", "expected"),
    [
        ("e 0 _\ne 5 raise", (0, 5, 6), [0, 10, 10]),
        ("e -inf _\ne 5 raise", (5, 6), [10, 10]),
        ("e -inf raise\ne 0 lower\ne 2 raise", (0, 2), [10, 20]),
        ("e 5 raise", (5, 6), [10, 10]),
    ],
)
def test_a_condition_may_trigger_an_event_and_readings_follow_both(petab_files, periods, times, expected):
    path = petab_files(
        2,
        model="x' = 0*k; x = 0; k = 1; u = 0; at (u > 1), t0=false: x = x + 5*u",
        condition=CHANGES + "raise u 2\nlower u 0",
        experiment=PERIODS + periods,
        measurement=V2_ROWS + "".join(f"y e {time} 0\n" for time in times),
    )
    assert simulated(path) == expected


def test_the_clock_starts_with_the_first_period(petab_files):
    path = petab_files(
        2,
        model="x' = k*time; x = time; k = 1; at (time >= 4): x = x + 100",
        experiment=PERIODS + "e 3 _",
        measurement=V2_ROWS + "y e 3 0\ny e 4 0",
    )
    assert simulated(path) == [3, 110]


def test_equal_bounds_leave_nothing_to_estimate(petab_files):
    table = "parameterId lowerBound upperBound nominalValue estimate\nk 0.1 9 2 1\nu 3 3 3 1"
    problem = load_petab(petab_files(2, parameter=table)).problem
    assert ([unknown.name for unknown in problem.unknowns], problem.model.parameters["u"]) == (["k"], 3)


def test_a_condition_on_a_quantity_called_t_is_no_row_of_units(petab_files):
    path = petab_files(model="x' = -k * T * x; x = 1; k = 1; T = 1", condition="conditionId T\nc k")
    assert load_petab(path).problem.perturbations["c"].changes[0].value.name == "k"
