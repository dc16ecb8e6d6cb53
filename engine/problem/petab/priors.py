"""PEtab's prior distributions as densities of `scipy.stats`."""

import math
from collections.abc import Callable
from dataclasses import replace

from scipy import stats

from engine.errors import InputError
from engine.problem.problem import Density, Unknown

LN10 = math.log(10)

# Version 2's names, each with the number of its parameters.
FAMILIES: dict[str, tuple[int, Callable[..., Density]]] = {
    "uniform": (2, lambda low, high: Density("uniform", (), low, high - low)),
    "log-uniform": (2, lambda low, high: _log_uniform(low, high)),
    "normal": (2, lambda mean, sd: Density("norm", (), mean, sd)),
    "log-normal": (2, lambda mean, sd: _of_logarithm("norm", mean / LN10, sd / LN10)),
    "laplace": (2, lambda middle, width: Density("laplace", (), middle, width)),
    "log-laplace": (2, lambda middle, width: _of_logarithm("laplace", middle / LN10, width / LN10)),
    "cauchy": (2, lambda middle, width: Density("cauchy", (), middle, width)),
    "chisquare": (1, lambda freedom: Density("chi2", (freedom,))),
    "exponential": (1, lambda scale: Density("expon", (), 0.0, scale)),
    "gamma": (2, lambda shape, scale: Density("gamma", (shape,), 0.0, scale)),
    "rayleigh": (1, lambda scale: Density("rayleigh", (), 0.0, scale)),
}
_V1_NATURAL = {
    "uniform": "uniform",
    "normal": "normal",
    "laplace": "laplace",
    "logNormal": "log-normal",
    "logLaplace": "log-laplace",
}
_V1_SCALED = {
    "parameterScaleUniform": "uniform",
    "parameterScaleNormal": "normal",
    "parameterScaleLaplace": "laplace",
}
V1_TYPES = (*_V1_NATURAL, *_V1_SCALED)


def _of_logarithm(name: str, loc: float, scale: float) -> Density:
    """The standard states these as densities of the value itself, which decides where the best fit lies."""
    return Density(name, (), loc, scale, of_log10=True, stated_for_value=True)


def _log_uniform(low: float, high: float) -> Density:
    if min(low, high) <= 0:
        raise InputError("the ends of a log-uniform prior must be positive.")
    return _of_logarithm("uniform", math.log10(low), math.log10(high) - math.log10(low))


def v2_density(name: str, parameters: list[float]) -> Density:
    count, make = FAMILIES[name]
    if len(parameters) != count:
        raise InputError(f"a {name} prior takes {count} numbers, not {len(parameters)}.")
    density = make(*parameters)
    if not all(map(math.isfinite, parameters)) or min([density.scale, *density.shapes]) <= 0:
        raise InputError(f"these numbers give no {name} distribution: its width must be positive and finite.")
    return density


def v1_density(name: str, parameters: list[float], scale: str) -> Density:
    if name in _V1_NATURAL:
        return v2_density(_V1_NATURAL[name], parameters)
    density = v2_density(_V1_SCALED[name], parameters)
    if scale == "lin":
        return density
    unit = LN10 if scale == "log" else 1.0
    return replace(density, loc=density.loc / unit, scale=density.scale / unit, of_log10=True)


def v2_terms(unknown: Unknown) -> tuple[str, list[float]]:
    """The name and the numbers of an unknown's prior in version 2."""
    density = unknown.density
    prefix, unit = ("log-", LN10) if (density.of_log10 if density else unknown.log) else ("", 1.0)
    if density is None or density.name == "uniform":
        return f"{prefix}uniform", [unknown.lower, unknown.upper]
    name = {"norm": "normal", "chi2": "chisquare", "expon": "exponential"}.get(density.name, density.name)
    if name in ("normal", "laplace", "cauchy"):
        return prefix + name, [unit * density.loc, unit * density.scale]
    return name, [*density.shapes, density.scale][: FAMILIES[name][0]]


def v1_terms(unknown: Unknown) -> tuple[str, list[float]] | None:
    """The same for version 1, if it has such a prior."""
    family, numbers = v2_terms(unknown)
    scaled = {f"log-{own}": name for name, own in _V1_SCALED.items()}
    if unknown.log and unknown.density and unknown.density.stated_for_log10 and family in scaled:
        return scaled[family], [unknown.density.loc, unknown.density.scale]
    natural = {own: name for name, own in _V1_NATURAL.items()}
    return (natural[family], numbers) if family in natural else None


def with_prior(unknown: Unknown, density: Density) -> Unknown:
    """Narrows the bounds to where the density is positive. One that is flat as searched is no density."""
    low, high = (_natural(density, end) for end in _frozen(density).support())
    # An end that is a bound, but for the rounding of its logarithm, leaves the bound alone.
    lower = unknown.lower if math.isclose(low, unknown.lower, rel_tol=1e-13) else max(low, unknown.lower)
    upper = unknown.upper if math.isclose(high, unknown.upper, rel_tol=1e-13) else min(high, unknown.upper)
    narrowed = replace(unknown, lower=lower, upper=upper, density=density)
    if lower >= upper or not _mass(narrowed) > 0:
        raise InputError("the prior has no weight between the bounds.")
    is_flat = density.name == "uniform" and density.of_log10 == unknown.log and not density.stated_for_value
    return replace(narrowed, density=None) if is_flat else narrowed


def log_density(unknown: Unknown, value: float) -> float:
    """Of the natural value, under the prior cut at the bounds. NaN if that prior is improper."""
    if not unknown.lower <= value <= unknown.upper:
        return -math.inf
    density = unknown.density
    of_log10 = density.of_log10 if density else unknown.log
    if of_log10 and value <= 0:
        return -math.inf
    stretch = math.log(value * LN10) if of_log10 else 0.0
    if density is None or density.name == "uniform":
        width = _own(of_log10, unknown.upper) - _own(of_log10, unknown.lower)
        return -math.log(width) - stretch if math.isfinite(width) else math.nan
    return float(_frozen(density).logpdf(_own(of_log10, value))) - math.log(_mass(unknown)) - stretch


def _mass(unknown: Unknown) -> float:
    assert unknown.density is not None
    frozen = _frozen(unknown.density)
    low, high = (_own(unknown.density.of_log10, bound) for bound in (unknown.lower, unknown.upper))
    # Far out in the upper tail, only the survival function keeps its precision.
    return float(
        frozen.sf(low) - frozen.sf(high) if frozen.cdf(low) > 0.5 else frozen.cdf(high) - frozen.cdf(low)
    )


def _frozen(density: Density) -> stats.rv_continuous:
    return getattr(stats, density.name)(*density.shapes, density.loc, density.scale)


def _own(of_log10: bool, natural: float) -> float:
    if not of_log10:
        return natural
    return math.log10(natural) if natural > 0 else -math.inf


def _natural(density: Density, own: float) -> float:
    if not density.of_log10:
        return float(own)
    return 10 ** float(own) if own < 308 else math.inf
