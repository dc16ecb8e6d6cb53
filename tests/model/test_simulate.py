import math
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

import edentui as eden
from edentui.cli.main import eden as command

CASES = Path(__file__).parent / "cases"
DECAY = "x' = -k * x; x = 1; k = 1; twice := 2 * x"
CHAIN = "from,to,rate\nclosed,open state,k\nopen state,closed,1\n"


@pytest.mark.parametrize(
    ("case", "formula", "time", "expected"),
    [
        ("pulse", "x", 10, 0.1),
        ("swap", "10 * a + b", 2, 21),
        ("names", "E", 2, math.exp(-1)),
        ("robertson", "A", 40, 0.7158271),
    ],
)
def test_cases_from_the_field(load, curve, case, formula, time, expected):
    path = CASES / f"{case}.ant"
    assert curve(load(path.read_text()), formula, [0, time])[1] == pytest.approx(expected, rel=1e-6)
    assert eden.load_model(path).simulate([0, time], formula)[1, 0] == pytest.approx(expected, rel=1e-5)


def test_a_single_failure_says_when_and_one_in_a_batch_costs_only_itself():
    model = eden.load_model(CASES / "blowup.ant")
    with pytest.raises(eden.SolveError, match=r"at time (1|0\.9999\d*|1\.0000\d*):"):
        model.simulate([0, 2])
    values = model.simulate([0, 2], parameters={"k": [0.1, 1, math.nan, 0.25]})
    assert values[:, 1, 0] == pytest.approx([1.25, math.nan, math.nan, 2], rel=1e-4, nan_ok=True)


def test_a_large_batch_keeps_its_order(write):
    k, times = np.linspace(0, 2, 1001), np.array([1, 0, 2])
    values = eden.load_model(write(DECAY)).simulate(times, parameters={"k": k, "x": 3})
    assert values == pytest.approx(3 * np.exp(-np.outer(k, times))[..., None] * [1, 2], rel=1e-4)


def test_shapes(write):
    model = eden.load_model(write(DECAY))
    assert model.simulate([0, 1, 2], parameters={"k": 2}).shape == (3, 2)
    assert model.simulate([0, 1, 2], "x", parameters={"k": [2]}).shape == (1, 3, 1)
    assert model.simulate([0, 1, 2], parameters={"k": []}).shape == (0, 3, 2)
    assert model.simulate([]).shape == (0, 2)


def test_tiny_units_need_no_option(write):
    values = eden.load_model(write(DECAY)).simulate([5], "x", parameters={"x": 1e-12})
    assert values[0, 0] == pytest.approx(1e-12 * math.exp(-5), rel=1e-4, abs=0)


def test_an_edited_file_is_a_new_model(write):
    for k in (1, 2):
        model = eden.load_model(write(f"x' = -{k} * x; x = 1", "same.ant"))
        assert model.simulate([1])[0, 0] == pytest.approx(math.exp(-k), rel=1e-5)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"times": [-1]}, "time -1"),
        ({"times": [math.nan]}, "time nan"),
        ({"times": "soon"}, "times must be"),
        ({"observe": ["twise"]}, "Did you mean 'twice'"),
        ({"observe": [["x"]]}, "as text"),
        ({"parameters": {"K": 1}}, "Did you mean 'k'"),
        ({"parameters": {"twice": 1}}, "rule"),
        ({"parameters": {"k": None}}, "must be a number"),
        ({"parameters": {"k": [1, 2], "x": [1, 2, 3]}}, "differ in length"),
        ({"rtol": 0}, "rtol"),
    ],
)
def test_refusals(write, arguments, cause):
    with pytest.raises(eden.InputError, match=cause):
        eden.load_model(write(DECAY)).simulate(**{"times": [1], **arguments})


def run(path, *options):
    return CliRunner().invoke(command, ["simulate", str(path), "--times", "0:2:1", *options])


def table(result):
    header, *rows = result.stdout.splitlines()
    return header, np.loadtxt(rows, delimiter=",")


def test_the_command_prints_csv(write):
    header, rows = table(run(write(DECAY), "--observe", "twice,max(x, 1)", "--set", "k=2", "--set", "x=3"))
    assert header == 'time,twice,"max(x, 1)"'
    assert rows == pytest.approx(np.array([[0, 6, 3], [1, 6 * math.exp(-2), 1], [2, 6 * math.exp(-4), 1]]))


def test_the_command_takes_a_markov_chain(write):
    header, rows = table(run(write(CHAIN, "chain.csv"), "--set", "k=3", "--start", "open state"))
    assert header == "time,closed,open state"
    assert rows[:, 1] == pytest.approx((1 - np.exp(-4 * rows[:, 0])) / 4)


@pytest.mark.parametrize(
    ("name", "text", "options", "status", "cause"),
    [
        ("m.ant", "x' = x^2; x = 1", [], 1, "failed at time"),
        ("m.ant", "x' = -k * x; x = 1", [], 2, "no value is given for 'k'"),
        ("m.ant", "k = 1", [], 2, "--observe"),
        ("m.ant", DECAY, ["--start", "x"], 2, "no Markov chain"),
        ("m.docx", DECAY, [], 2, ".ant"),
        ("m.csv", CHAIN, [], 2, "'k'"),
        ("m.csv", CHAIN, ["--set", "k=-1"], 2, "negative"),
    ],
)
def test_the_command_ends_with_one_message(write, name, text, options, status, cause):
    result = run(write(text, name), *options)
    assert (result.exit_code, result.stdout) == (status, "")
    assert cause in result.stderr
    assert result.stderr.count("\n") == 1


def test_a_tiny_curve_that_starts_from_zero_is_right_by_default(tmp_path):
    (tmp_path / "tiny.ant").write_text("x' = 1e-15 - x; y' = 1e-12 * cos(time); x = 0; y = 0")
    times = np.array([1.0, 7.0, 20.0])
    x, y = eden.load_model(tmp_path / "tiny.ant").simulate(times).T
    assert x == pytest.approx(-1e-15 * np.expm1(-times), rel=1e-3, abs=0)
    assert y == pytest.approx(1e-12 * np.sin(times), rel=1e-3, abs=0)
