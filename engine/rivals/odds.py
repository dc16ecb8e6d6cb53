"""From evidence to probabilities, and how far those rest on the priors' widths."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from scipy import special

from engine.arrays import Floats
from engine.design.situation import Rival
from engine.fit.belief import Belief
from engine.fit.posterior import Posterior
from engine.fit.prior import LN10, Prior, to_search
from engine.problem.problem import Unknown

WIDER = 10.0
_IMPOSSIBLE = -1e300  # the log-evidence of a model that cannot be solved
_EDGE = 0.05  # of a flat prior's width: the strip whose members show the likelihood at a bound
_LEAST_PRECISION = 0.15  # in the prior's units; the members' own scatter can feign less
_ERROR_POINTS = 512
_HUGE_ERROR = 100.0  # so that a model that cannot be solved stays out of the running
_MARGIN = 2.0  # standard errors
_UNMIXED_ERROR = math.log(100) / _MARGIN  # unmixed chains may have seen a hundredth of the evidence


def weighed(
    posteriors: Mapping[str, Posterior], beliefs: Mapping[str, Belief], weights: Mapping[str, float]
) -> list[Rival]:
    """Those that have a belief, the most probable first. By Bayes' rule, p ∝ weight × evidence."""
    names = [name for name in posteriors if name in beliefs]
    odds = np.array([log_evidence(posteriors[n], beliefs[n]) + math.log(weights.get(n, 1)) for n in names])
    probabilities = special.softmax(odds)
    return [
        Rival(names[k], float(probabilities[k]), posteriors[names[k]], beliefs[names[k]])
        for k in np.argsort(-odds, kind="stable")
    ]


def log_evidence(posterior: Posterior, belief: Belief) -> float:
    """A belief's is given the revealed values. But those are data too, which some priors foresaw better."""
    found = belief.log_evidence
    if found is None or not math.isfinite(found):
        return _IMPOSSIBLE
    space = posterior.space
    revealed = [u for u in space.unknowns if u.name in space.revealed and u.lower < u.upper]
    if not revealed:
        return found
    prior, values = Prior(revealed), np.array([[space.revealed[u.name] for u in revealed]])
    stretch = sum(math.log(LN10 * max(v, u.lower)) for u, v in zip(revealed, values[0], strict=True) if u.log)
    point = prior.clip(to_search(revealed, values))  # a measurement stands, even outside the bounds
    return found - float(prior.cost(point)[0]) - prior.log_normaliser - stretch


def probability_errors(rivals: Sequence[Rival]) -> Floats:
    """The spread of the probabilities as each log-evidence varies by its Monte Carlo error."""
    shifts = _errors(rivals) * np.random.default_rng(0).standard_normal((_ERROR_POINTS, len(rivals)))
    return special.softmax(_log_probabilities(rivals) + shifts, axis=1).std(axis=0)


def least_probability(rivals: Sequence[Rival]) -> float:
    """The leader's, with the log-odds of each rival against it raised by twice their Monte Carlo error."""
    return float(_at_worst(rivals)[0])


def nearest_rival(rivals: Sequence[Rival]) -> Rival:
    """The one that stands most in the way of a verdict."""
    return rivals[1 + int(_at_worst(rivals)[1:].argmax())]


def _at_worst(rivals: Sequence[Rival]) -> Floats:
    # An unconverged fit's own estimate of its error cannot be trusted.
    errors = np.maximum(_errors(rivals), [_UNMIXED_ERROR * rival.belief.is_unconverged for rival in rivals])
    margins = np.append(0, _MARGIN * np.hypot(errors[1:], errors[0]))
    return special.softmax(_log_probabilities(rivals) + margins)


def _errors(rivals: Sequence[Rival]) -> Floats:
    return np.fmin([rival.belief.log_evidence_error or 0.0 for rival in rivals], _HUGE_ERROR)


def winners_under_wider_priors(rivals: Sequence[Rival]) -> dict[str, list[str]]:
    """By other model that would then lead: the unknowns whose prior alone, made tenfold wider in every model
    that has it, does that. The list is empty where it takes the widening of all of them."""
    factors = [_widening_factors(rival) for rival in rivals]
    now, found = _log_probabilities(rivals), dict[str, list[str]]()
    for unknown in dict.fromkeys(name for own in factors for name in own):
        if winner := int(np.argmax(now + [own.get(unknown, 0.0) for own in factors])):
            found.setdefault(rivals[winner].name, []).append(unknown)
    if winner := int(np.argmax(now + [sum(own.values()) for own in factors])):
        found.setdefault(rivals[winner].name, [])
    return found


def _log_probabilities(rivals: Sequence[Rival]) -> Floats:
    return np.log(np.maximum([rival.probability for rival in rivals], 1e-300))


def _widening_factors(rival: Rival) -> dict[str, float]:
    """By unknown, the change in the log-evidence if its prior were wider on the scale that is searched."""
    space = rival.posterior.space
    points = space.points(rival.belief.members)
    return {
        unknown.name: _widening_factor(unknown, points[:, k], space.prior, k)
        for k, unknown in enumerate(space.free_unknowns)
        if not (unknown.per_result or unknown.deviation_of)
    }


def _widening_factor(unknown: Unknown, members: Floats, prior: Prior, column: int) -> float:
    """It is 1/10 for an unknown that the data pin down, and 1 for one that they say nothing of."""
    if unknown.density is None:
        # Past each bound, the likelihood is taken to stay as it is there.
        lower, upper = prior.lower[column], prior.upper[column]
        strip = min(_EDGE * (upper - lower), members.std() / 2 + 1e-300)
        near = np.mean(members < lower + strip) + np.mean(members > upper - strip)
        heights = min(near * (upper - lower) / strip, 2 * WIDER)
        return math.log((1 + (WIDER - 1) / 2 * heights) / WIDER)
    # A Gaussian likelihood N(centre, 1 / precision) gives the evidence N(centre; 0, width² + 1 / precision).
    standard = (members - prior.centre[column]) / prior.sd[column]
    precision = 1 / (standard.var() + 1e-100) - 1
    if precision < _LEAST_PRECISION:
        return 0.0
    centre = standard.mean() * (1 + 1 / precision)
    narrow, wide = 1 + 1 / precision, WIDER**2 + 1 / precision
    return float(math.log(narrow / wide) + centre**2 * (1 / narrow - 1 / wide)) / 2
