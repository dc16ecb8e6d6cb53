import datetime
import json
import math

import numpy as np
import pytest
from click.testing import CliRunner

from edentui.api.markov import load_chain
from edentui.cli.main import eden
from engine.errors import InputError
from engine.markov.chain import read_chain
from engine.markov.ode import chain_model
from engine.model.expr import symbol
from engine.model.protocol import Protocol
from engine.solve.simulator import Request, Simulator

CHAIN = "from,to,rate\nA,B,2*k\nB,A,0.5\nB,C,1.5\n"


@pytest.fixture
def markov(tmp_path):
    def run(*options, text=CHAIN):
        (tmp_path / "chain.csv").write_text(text)
        return CliRunner().invoke(eden, ["markov", str(tmp_path / "chain.csv"), *options])

    return run


def test_the_command_prints_strict_json(markov):
    options = "--start A --set k=1 --hit C --times 0:1:0.5 --gillespie 1e3 --ensemble 10 --seed 3 --json"
    answer = json.loads(markov(*options.split()).stdout, parse_constant=pytest.fail)
    assert answer["stationary"] == answer["occupancy"] == {"A": 0, "B": 0, "C": 1}
    assert answer["hitting_time"] == pytest.approx(4 / 3)
    assert answer["probabilities"]["A"] == pytest.approx(
        [(math.exp(-t) + math.exp(-3 * t)) / 2 for t in (0, 0.5, 1)]
    )
    assert answer["ensemble"]["A"][0] == 1
    never = json.loads(
        markov("--start", "B", "--set", "k=1", "--hit", "A", "--json").stdout, parse_constant=pytest.fail
    )
    assert (never["hitting_time"], never["hitting_probability"]) == (math.inf, 0.25)


def test_tables_and_plot_keep_names_as_text(markov):
    shown = markov("--times", "0,1", "--plot", "--ascii", text="from,to,rate\n[red]A,B\x1b[2J,1\n").stdout
    assert "[red]A" in shown and "\x1b" not in shown
    assert "0.3679" in shown and "1,000 simulated individuals" in shown


def test_a_campaign_supplies_values_and_start():
    answer = json.loads(
        CliRunner().invoke(eden, ["markov", "drug_chain", "--set", "k_AB=0.2", "--json"]).stdout
    )
    assert answer["stationary"] == pytest.approx({"A": 0.2, "B": 0.4, "C": 0.4})


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffFrom;To;Rate (1/s)\r\nA;B;2*k\r\nB;A;0,5\r\nB;C;1,5\r\n;;\r\n",
        "My chain\n\nrate\tto\tfrom\tnote\n=2*k\tB\tA\tfast\n\n1/2\tA\tB\t\n1.5E0\tC\tB\t\n",
        "from, to, rate\nA, B, k\nB, A, 50%\nB, C, 1.5\nA, B, k\nC, C, 7\n",
    ],
)
def test_spellings(markov, text):
    options = "--start", "A", "--set", "k=1", "--times", "1", "--json"
    assert markov(*options, text=text).stdout == markov(*options).stdout != ""


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("from,to,rate\nA,B,1\nB,A,-1\n", "", "row 3: the rate from 'B' to 'A' is negative"),
        (CHAIN, "--set k=-1", "row 2: the rate from 'A' to 'B' is negative"),
        ("from,to,rate\nA,B,1/k\n", "--set k=0", "row 2: the rate from 'A' to 'B' is not a finite"),
        ("from,to,probability\nA,B,1\nB,A,0.5\nB,B,0.4\n", "", "row 3: the probabilities from 'B'"),
        (
            "from,to,rate\nOpen,Shut,1\nShut,open,1\nShut,Open,1\n",
            "",
            "row 3, column 2 ('to'): is 'open' the",
        ),
        ("from,to,rate\nA,,1\n", "", "row 2, column 2"),
        ("from,to,rate\nA,B,\n", "", "row 2, column 3"),
        ("from,to,rate\nA,B,2*(k\n", "", "row 2, column 3"),
        ("from,to,rate\nA,B,time\n", "", "cannot depend on time"),
        ("from;to;rate\nA;B;1,234\n", "", "ambiguous"),
        ("from,to,rate\nA,B,0,5\n", "", "under no heading"),
        ("from,to,weight\nA,B,1\n", "", "either a 'rate'"),
        (CHAIN, "", "row 2: the parameter 'k' has no value"),
        (CHAIN, "--set k=1 --set kk=2", "no parameter 'kk'"),
        (CHAIN, "--set k=1 --start Z", "no state 'Z'"),
        (CHAIN, "--set k=1 --start A=0.5", "sum to 1"),
        (CHAIN, "--set k=1 --hit Z", "no state 'Z'"),
        (CHAIN, "--set k=1 --times -1,2", "negative"),
        (CHAIN, "--set k=1 --times 0:1e9:1", "limit"),
        (CHAIN, "--set k=1 --gillespie 0", "whole number"),
    ],
)
def test_refusals(markov, text, options, cause):
    result = markov(*options.split(), text=text)
    assert (result.exit_code, result.stdout) == (2, "")
    assert cause in result.stderr


def test_states_may_differ_only_in_case():
    rows = [("Aa", "AA", 0.25), ("Aa", "Aa", 0.5), ("Aa", "aa", 0.25), ("AA", "AA", 1), ("aa", "aa", 1)]
    assert load_chain([("from", "to", "probability"), *rows]).absorption("Aa") == {"AA": 0.5, "aa": 0.5}


def test_a_fraction_that_became_a_date_is_no_subtraction():
    with pytest.raises(InputError, match="is a date"):
        load_chain([("from", "to", "rate"), ("A", "B", datetime.date(2027, 1, 2))])


def test_the_model_of_a_chain_solves_its_forward_equation():
    table = [("from", "to", "rate"), ("S", "I", "beta"), ("I", "S", "gamma/2"), ("I", "state 3", 0.3)]
    start, times = {"S": 0.75, "I": 0.25}, np.array([0.5, 4])
    model = chain_model(read_chain(table), start).with_parameters({"beta": 1, "gamma": 0.4})
    expected = load_chain(table, {"beta": 2.5, "gamma": 0.4}).probabilities(times, start)
    requests = [Request(Protocol(), symbol(state), times) for state in expected]
    simulator = Simulator(model, ["beta"], [Protocol()], [request.formula for request in requests])
    solved = simulator.plan(requests, 1).solve(np.array([[2.5]])).values[0]
    np.testing.assert_allclose(solved, np.concatenate(list(expected.values())), atol=1e-5)
