import math

import pytest
from hypothesis import given
from hypothesis import strategies as st
from petab.v1.math import sympify_petab

from engine.errors import InputError
from engine.exchange.export.text import formula_text
from engine.model.expr import apply, evaluate, number, symbol, where
from engine.problem.petab.formulas import FUNCTIONS, parse

VALUES = {"a": 0.4, "b": 1.7, "E": 3.0, "pi": 5.0}


def value_of(text):
    return float(evaluate([parse(text, symbol)], VALUES)[0])


@pytest.mark.parametrize(
    "text",
    [
        *("-a^2", "2^-a", "2^b^a", "a-b-E", "a/b/E", "a*-b^2", "E*pi", "log(b, 3)", "sign(a-b)", "pow(a, b)"),
        *("piecewise(1, a>1 || b>1 && E>4, 2)", "piecewise(1, !(a>=1), 2, b!=1, 3)", "min(a,b)+max(a,b)"),
        *(f"{name}(a)" for name in FUNCTIONS if name not in {"pow", "min", "max", "piecewise"}),
    ],
)
def test_formulas_mean_what_they_mean_in_the_library(text):
    if text[:-3] in ("arcsec", "arccsc", "arccosh", "arccoth"):
        text = text.replace("(a)", "(b)")
    theirs = sympify_petab(text)
    assert value_of(text) == pytest.approx(
        float(theirs.subs({s: VALUES[s.name] for s in theirs.free_symbols}))
    )


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("(b>1)*2 + true", 3),
        ("a**2 + .5 + 5.", 5.66),
        ("1 && a", 1),
        ("-inf", -math.inf),
        ("9^9^9^9", math.inf),
    ],
)
def test_what_the_standard_or_old_files_allow_beyond_the_library(text, value):
    assert value_of(text) == pytest.approx(value)


def test_a_long_sum_is_read_and_deep_nesting_is_refused():
    assert value_of("+".join(["b"] * 1500)) == pytest.approx(1500 * 1.7)
    for text in ("(" * 500 + "a" + ")" * 500, "-" * 1500 + "a"):
        with pytest.raises(InputError, match="nested"):
            value_of(text)


def _grow(parts):
    unary = st.builds(apply, st.sampled_from(["neg", "log", "atan", "abs"]), parts)
    binary = st.sampled_from(["add", "sub", "mul", "div", "pow", "lt", "le", "eq", "min"])
    return unary | st.builds(apply, binary, parts, parts) | st.builds(where, parts, parts, parts)


@given(
    st.recursive(st.sampled_from([symbol("a"), symbol("b"), number(-2), number(1e-7)]), _grow, max_leaves=8)
)
def test_a_written_formula_reads_back_to_the_same_value(formula):
    expected = float(evaluate([formula], VALUES)[0])
    if "nan" not in repr(formula):
        assert value_of(formula_text(formula)) == pytest.approx(expected, nan_ok=True)
