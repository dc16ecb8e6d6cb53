"""The forms in which a likelihood is used, and the compiled code for each."""

import math
from dataclasses import dataclass, replace
from functools import cache
from typing import Literal

from engine.fit.likelihood.sums import StretchSums
from engine.model.expr import ZERO, Expr, apply, substitute, symbol, walk
from engine.noise.kind import INPUTS, Kind, Terms

# "exact" is the likelihood.
# "working" is the same with noise of at least FINEST times the value: the square of any finer precision
# would swamp the prior in a sum of floating-point numbers.
# "rough" has fewer false optima, and serves the first steps of a search.
# "robust" has Student's tails, so that no reading can pull the fit far. It serves the search for slips.
# "expected" has only the information in readings not yet made.
View = Literal["exact", "working", "rough", "robust", "expected"]
FINEST = 1e-5
_STUDENT_DEGREES = 4  # the usual choice (Lange, Little and Taylor 1989)

# The slope that a residual gets through its correlated neighbours.
COUPLING = symbol("@coupling")


@dataclass(frozen=True)
class Form:
    """Readings of one form share their formulas."""

    kind: Kind
    censored: int
    absolute_varies: bool
    relative_varies: bool


@cache
def terms_of(form: Form, view: View) -> Terms:
    if view == "expected":
        return form.kind.expected_terms()
    if view == "rough":
        return replace(form.kind.rough_terms(form.censored), width_slope=ZERO, width_root=ZERO)
    terms = form.kind.terms(form.censored)
    return _with_heavy_tails(terms) if view == "robust" and not form.kind.is_joint else terms


@cache
def sums_of(form: Form, view: View) -> StretchSums:
    terms = terms_of(form, view)
    formulas = [terms.cost, terms.error]
    return StretchSums(formulas if view == "exact" else _quicker(formulas), INPUTS)


def _quicker(formulas: list[Expr]) -> list[Expr]:
    """Without the roots that are only squared again or logged, and with logarithms right to 1e-11."""
    changes: dict[Expr, Expr] = {}
    for node in walk(formulas):
        if node.op == "log":
            inner = node.args[0]
            factor, inner = (0.5, inner.args[0]) if inner.op == "sqrt" else (1.0, inner)
            changes[node] = factor * math.log(2) * apply("log2", *substitute([inner], changes))
        elif (
            node.op == "mul"
            and (z := node.args[0]) is node.args[1]
            and z.op == "div"
            and z.args[1].op == "sqrt"
        ):
            above, below = substitute([z.args[0], z.args[1].args[0]], changes)
            changes[node] = above * above / below
    return substitute(formulas, changes)


@cache
def factors_of(form: Form, view: View) -> tuple[Expr, ...]:
    """Slopes by the model's value and by each level that varies; then what multiplies their gradients."""
    terms = terms_of(form, view)
    model_slope, width_slope = terms.model_slope, terms.width_slope
    if form.kind.can_drift and not form.censored and view in ("exact", "working"):
        model_slope -= COUPLING * terms.model_root
        width_slope -= COUPLING * terms.residual * terms.normaliser_slope
    by_model, by_absolute, by_relative = form.kind.width_gradient
    by_level = [by_absolute] * form.absolute_varies + [by_relative] * form.relative_varies
    slopes = [model_slope + width_slope * by_model, *(width_slope * each for each in by_level)]
    through_width = terms.width_root * by_model
    if by_level:
        return (*slopes, terms.model_root, through_width, *(terms.width_root * each for each in by_level))
    if through_width is ZERO:
        return (*slopes, terms.model_root)
    return (*slopes, apply("sqrt", terms.model_root**2 + through_width**2))


def _with_heavy_tails(terms: Terms) -> Terms:
    """The error e costs (ν + 1)/2 · log(1 + e/ν) in place of e/2, which is Student's t for Gaussian noise."""
    nu, error = _STUDENT_DEGREES, terms.error
    weight = (nu + 1) / (nu + error)
    # The part of the cost that only normalises the density keeps its whole slope.
    normalising = terms.normaliser_slope
    return replace(
        terms,
        cost=terms.normaliser + 0.5 * (nu + 1) * apply("log", 1 + error / nu),
        model_slope=weight * terms.model_slope,
        model_root=apply("sqrt", weight) * terms.model_root,
        width_slope=normalising + weight * (terms.width_slope - normalising),
        width_root=apply("sqrt", weight) * terms.width_root,
    )
