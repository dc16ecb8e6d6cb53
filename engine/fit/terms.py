"""One reading's share of the likelihood, as formulas of the model's value and the noise's width."""

import math
from dataclasses import dataclass
from typing import Literal

from engine.model.expr import ONE, ZERO, Expr, apply, symbol, where

MODEL, ABSOLUTE, RELATIVE, READING, INDIVIDUALS = INPUTS = tuple(
    symbol(f"@{name}") for name in ("model", "absolute", "relative", "reading", "individuals")
)
LOG_FACTORS = {"log": 1.0, "log10": 1 / math.log(10)}
FINEST = 1e-5
_TINY = 1e-100
_RAREST = 1e-12  # a probability under this is the solver's noise

# "exact" is the likelihood. "working" is the same with noise of at least FINEST times the value: the square
# of any finer precision would swamp the prior in a sum of floating-point numbers.
# "rough" compares asinh-transformed values, which has fewer false optima.
# "expected" is the information in a reading not yet made; READING is then the floor.
View = Literal["exact", "working", "rough", "expected"]


@dataclass(frozen=True, order=True)
class Kind:
    """Readings of one kind share their formulas."""

    distribution: str
    scale: str
    censored: int
    absolute_varies: bool
    relative_varies: bool


@dataclass(frozen=True)
class Terms:
    """`cost` is the negative log-likelihood less a constant, and `error` its non-negative twin, like χ².

    The slopes are the cost's derivatives by the model's value and by the width. The roots are the square
    roots of the curvatures in the same two directions. READING is already on the noise's scale.
    """

    cost: Expr
    error: Expr
    model_slope: Expr
    model_root: Expr
    width_slope: Expr = ZERO
    width_root: Expr = ZERO


WIDTH = apply("sqrt", ABSOLUTE * ABSOLUTE + (RELATIVE * MODEL) * (RELATIVE * MODEL) + _TINY**2)
WIDTH_BY_MODEL = RELATIVE * RELATIVE * MODEL / WIDTH
WIDTH_BY_ABSOLUTE = ABSOLUTE / WIDTH
WIDTH_BY_RELATIVE = RELATIVE * MODEL * MODEL / WIDTH


def terms_of(kind: Kind, view: View) -> Terms:
    if kind.distribution == "count":
        return _count()
    mean, stretch = _on_scale(kind.scale)
    if view == "rough":
        return _rough(kind, mean, stretch)
    z = (READING - mean) / WIDTH
    if view == "expected":
        standard = _expected(kind, z)
    elif kind.censored:
        standard = _censored(kind, z)
    else:
        standard = _normal(z) if kind.distribution == "normal" else _laplace(z)
    return Terms(
        standard.cost,
        standard.error,
        standard.model_slope * stretch / WIDTH,
        standard.model_root * stretch / WIDTH,
        standard.width_slope / WIDTH,
        standard.width_root / WIDTH,
    )


def _on_scale(scale: str) -> tuple[Expr, Expr]:
    """The model's value on the noise's scale, and its derivative."""
    if scale == "linear":
        return MODEL, ONE
    vanishes = apply("lt", MODEL, _TINY)
    positive = where(vanishes, _TINY, MODEL)
    return LOG_FACTORS[scale] * apply("log", positive), where(vanishes, 0.0, LOG_FACTORS[scale] / positive)


def _normal(z: Expr) -> Terms:
    # The width's curvature is 2 on average. Growing with z², it keeps a far-off step from overshooting.
    square = z * z
    return Terms(0.5 * square + apply("log", WIDTH), square, -z, ONE, 1 - square, apply("sqrt", 1 + square))


def _laplace(z: Expr) -> Terms:
    size = apply("abs", z)
    sign = where(apply("lt", z, 0), -1.0, 1.0)
    reweighted = 1 / apply("sqrt", size + 0.3)
    return Terms(size + apply("log", WIDTH), 2 * size, -sign, reweighted, 1 - size, apply("sqrt", 0.5 + size))


def _censored(kind: Kind, z: Expr) -> Terms:
    margin = -kind.censored * z
    log_chance, hazard = _log_cdf(kind, margin)
    curvature = hazard * (hazard + margin) if kind.distribution == "normal" else hazard * hazard
    root = apply("sqrt", apply("min", apply("abs", curvature), 1))
    return Terms(-log_chance, -2 * log_chance, -kind.censored * hazard, root, hazard * margin, root * margin)


def _log_cdf(kind: Kind, z: Expr) -> tuple[Expr, Expr]:
    """The log-probability of noise under z, and its derivative."""
    if kind.distribution == "normal":
        log_chance = apply("log_ndtr", z)
        hazard = apply("exp", -0.5 * z * z - 0.5 * math.log(2 * math.pi) - log_chance)
        return log_chance, where(apply("lt", z, -1e3), -z, hazard)
    tail = 0.5 * apply("exp", -apply("abs", z))
    below = apply("lt", z, 0)
    return where(below, z - math.log(2), apply("log", 1 - tail)), where(below, 1.0, tail / (1 - tail))


def _expected(kind: Kind, z: Expr) -> Terms:
    """Fisher information, less what a floor z widths above the mean hides."""
    width_information = 2.0 if kind.distribution == "normal" else 1.0
    if not kind.censored:
        return Terms(ZERO, ZERO, ZERO, ONE, ZERO, ONE * math.sqrt(width_information))
    z = apply("max", apply("min", z, 8), -8)
    log_chance, hazard = _log_cdf(kind, z)
    hidden = apply("exp", log_chance)
    kept = 1 - hidden + hidden * hazard * (hazard + (z if kind.distribution == "normal" else 0))
    roots = apply("sqrt", apply("abs", kept)), apply("sqrt", apply("abs", width_information * (1 - hidden)))
    return Terms(ZERO, ZERO, ZERO, roots[0], ZERO, roots[1])


def _count() -> Terms:
    """Poisson cells whose probabilities sum to 1 have the multinomial's likelihood and information."""
    chance = where(apply("lt", MODEL, _RAREST), _RAREST, MODEL)
    expected = INDIVIDUALS * chance
    cost = expected - READING + READING * apply("log", apply("max", READING, 1e-9) / expected)
    return Terms(cost, 2 * cost, INDIVIDUALS - READING / chance, apply("sqrt", INDIVIDUALS / chance))


def _rough(kind: Kind, mean: Expr, stretch: Expr) -> Terms:
    if kind.scale == "linear":
        z = (_asinh(READING * RELATIVE / ABSOLUTE) - _asinh(MODEL * RELATIVE / ABSOLUTE)) / RELATIVE
        root = 1 / WIDTH
    else:
        z, root = (READING - mean) / ABSOLUTE, stretch / ABSOLUTE
    if kind.censored:
        z = where(apply("lt", kind.censored * z, 0), 0.0, z)
    return Terms(0.5 * z * z, z * z, -z * root, root)


def _asinh(x: Expr) -> Expr:
    # Written out, because `log` is vectorised and `asinh` is not.
    size = apply("log", apply("abs", x) + apply("sqrt", x * x + 1))
    return where(apply("lt", x, 0), -size, size)
