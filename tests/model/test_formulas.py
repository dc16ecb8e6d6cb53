import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from engine.errors import InputError
from engine.model.expr import TIME, evaluate, symbol
from engine.model.formula import parse_formula

VALUES = {"a": 7.0, "b": -2.0, "c": 0.3}
MEANINGS = {
    "log(a)": math.log(7),
    "ln(a) + log10(a) + log(2, a)": math.log(7) + math.log10(7) + math.log2(7),
    "floor(log10(993 + a)) + ceil(log10(1 / (993 + a))) + floor(log10(1000))": 3,
    "-b^2": -4,
    "b^3^2": -512,
    "a - b - c": 8.7,
    "a / b / c": -35 / 3,
    "rem(-a, 2) + 10 * quotient(-a, 2)": -31,
    "a % b": 1,
    "root(3, 4 * b)": -2,
    "factorial(4) + ceil(c) + floor(b * c)": 24,
    "piecewise(1, a < b, 2, b < c, 3)": 2,
    "(b < c < a) + 2 * (a >= 7) + 4 * (a != 7)": 3,
    "xor(a > 0, b < 0, c > 0) + 2 * implies(a < 0, b > 0)": 3,
    "(a > 0 || b > 0) && c < 0 || b > 0": 0,
    "piecewise(2, a < 0 || (b > 0 && c > 0), 3, a > 0 && b < 0, 4)": 3,
    "piecewise(5, c, 6)": 5,
    "max(a, b, c) - min(a, b, c)": 9,
    "sec(c) + arccot(a) + arcsech(c)": 1 / math.cos(0.3) + math.atan(1 / 7) + math.acosh(1 / 0.3),
    "1.1e-3 * pi": 0.0011 * math.pi,
}


def value(text, values=VALUES):
    return evaluate([parse_formula(text, values)], values)[0]


@pytest.mark.parametrize(("text", "expected"), MEANINGS.items())
def test_meaning(text, expected):
    assert value(text) == pytest.approx(expected, rel=1e-14)


def test_antimony_means_the_same(load):
    model = load("a = 7; b = -2; c = 0.3\n" + "".join(f"y{k} := {text}\n" for k, text in enumerate(MEANINGS)))
    values = evaluate([model.rules[f"y{k}"] for k in range(len(MEANINGS))], VALUES)
    assert values == pytest.approx(list(MEANINGS.values()), rel=1e-14)


def test_other_spellings():
    assert value("a ** 2 − b × 3") == 55
    assert value("log2(a + 1)") == pytest.approx(3)


@pytest.mark.parametrize(
    "name", ["time", "pi", "exp", "gamma", "lambda", "inf", "true", "E", "e1", "_0_", "κ"]
)
def test_the_users_symbol_wins(name):
    assert value(f"exp(0) + 1e1 * {name}", {name: 2.0}) == 21


def test_time_is_built_in():
    assert parse_formula("time * a", VALUES) is TIME * symbol("a")


@given(st.floats(allow_nan=False, allow_infinity=False, allow_subnormal=False))
def test_numbers_are_read_to_the_last_bit(number):
    assert parse_formula(repr(number), ()).value == number


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("a +", "syntax error"),
        ("2 a", "syntax error"),
        ("aa + 1", "'aa' is not known. Did you mean 'a'"),
        ("sine(a)", "no function 'sine'. Did you mean 'sin'"),
        ("exp(a, b)", "exp"),
        ("delay(a, 1)", "delay"),
        ("normal(a, 1)", "'normal' is not supported"),
        ("a > 0 || (b) > 0 && c < 0", "two ways"),
        ("rateOf(a)", "rateOf"),
        ("a\0 + b", "character"),
        ("__import__('os')", "not known"),
        ("(" * 100_000 + "a" + ")" * 100_000, "limit"),
        ("-" * 1_000_000 + "a", "limit"),
    ],
    ids=lambda text: text[:20],
)
def test_refusals(text, cause):
    with pytest.raises(InputError, match=cause):
        parse_formula(text, VALUES)


@given(st.text("ab1.e+-*/^(),<>=!&|%{}[] ", max_size=12))
def test_any_text_is_a_formula_of_known_names_or_refused(text):
    try:
        formula = parse_formula(text, VALUES)
    except InputError:
        return
    assert isinstance(float(evaluate([formula], VALUES)[0]), float)


def test_a_long_sum_is_no_deep_recursion():
    assert value(" - ".join(["a"] * 5000)) == -7 * 4998
