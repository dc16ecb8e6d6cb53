"""Settles what the noise really is: first the slips, then the misfits, then any drift in the rest."""

import math
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from engine.arrays import Floats, Ints
from engine.fit.likelihood import misfits, slips
from engine.fit.likelihood.allowances import BINDING, Inflation
from engine.fit.likelihood.drift import correlation_times
from engine.fit.likelihood.residuals import Label, Residuals
from engine.fit.likelihood.rulings import ruled_readings
from engine.fit.likelihood.views import View
from engine.fit.optimise.cooperative import CooperativeSearch
from engine.fit.optimise.local import Stopping, descend
from engine.fit.optimise.objective import Objective
from engine.fit.optimise.scatter import WORTH_FINISHING
from engine.fit.optimise.scored import Scored
from engine.fit.posterior import Posterior
from engine.workers.executor import Work

_STARTS, _KEPT_OPTIMA = 8, 64
_HARDER = 8, 100.0  # idle epochs and counted seconds, for a search before the model is blamed
# A published problem's noise is its authors' statement, so only a reading that it rules out is a slip.
_PUBLISHED_LEVEL = 1e-20
_MOST_ACCUSED = 6
_SET_ASIDE = 1e4  # times the mean error: such a variance decides only what no other reading does
_REWEIGHTINGS = 3


@dataclass(frozen=True, eq=False)
class Settled:
    """`noise` is plain JSON, and `posterior.allowing(noise)` gives this posterior again."""

    posterior: Posterior
    optima: Scored
    noise: dict[str, Any]


def settle(
    posterior: Posterior, optima: Scored, seed: Sequence[int], work: Work, deadline: float = math.inf
) -> Settled:
    """`optima` are the posterior's, the best first. What it allows for already is judged afresh.

    After the `deadline`, of `time.time()`, it makes only local searches.
    """
    return _Settling(posterior, optima, seed, work).run(deadline)


class _Settling:
    def __init__(self, posterior: Posterior, optima: Scored, seed: Sequence[int], work: Work) -> None:
        self._seed, self._work, self._policy = seed, work, posterior.problem.real_noise
        self._level = _PUBLISHED_LEVEL if self._policy.published else slips.LEVEL
        self._given, self._starts = Residuals(posterior, optima.points[0]), optima.points
        self._optima_of = {self._given: optima.points}
        ruled = ruled_readings(posterior)
        self._ruled = np.isin(np.arange(posterior.observer.size), list(ruled))
        self._dropped = np.array([position for position, is_slip in ruled.items() if is_slip], int)

    def run(self, deadline: float) -> Settled:
        fit = self._without_slips()
        # What looks like a slip or a misfit may be a false optimum, and slips may hide each other.
        new_slips, missed = (~fit.kept & self._given.kept & ~self._ruled).any(), self._missed(fit)
        if len(fit.point) and (new_slips or missed) and time.time() < deadline:
            self._search_harder(
                fit.posterior.allowing({}), fit.point, "robust" if missed else "working", deadline
            )
            fit = self._without_slips(again=True)
        fit, blamed = self._with_misfits_widened(fit)

        correlation = self._correlation(fit, blamed)
        factors = {
            label: misfits.inflation(at, label, label[1] in correlation) for label, at in blamed.items()
        }
        fit = self._refit(fit, inflation=_inflation(factors), correlation=correlation)
        posterior = fit.posterior
        noise = {
            "outliers": [fit.describe(k) for k in np.flatnonzero(~fit.kept).tolist()],
            "inflation": _inflation(factors),
            "correlation": correlation,
            "misfits": [misfits.describe(blamed[label], label, factors[label]) for label in blamed],
            "notes": _notes(fit, correlation, len(_inflation(factors))),
        }
        points = self._optima_of[fit]
        optima = Scored(points, Objective(posterior).cost(points)).best(_KEPT_OPTIMA)
        return Settled(posterior, optima, {key: value for key, value in noise.items() if value})

    def _refit(self, before: Residuals, again: bool = False, **changes: Any) -> Residuals:
        """The best fit under other allowances, from all the optima met so far."""
        old = {key: value for key, value in before.posterior.allowances.items() if key in BINDING and value}
        new = {key: value for key, value in (old | changes).items() if value}
        if _essence(new) == _essence(old) and not again:
            return before
        posterior = before.posterior.allowing(new)
        points = self._descend(Objective(posterior, centred=True), np.vstack([before.point, self._starts]))
        fit = Residuals(posterior, points[0])
        self._optima_of[fit] = points
        return fit

    def _descend(self, objective: Objective, starts: Floats) -> Floats:
        """The optima that they lead to, the best first."""
        if not starts.shape[1]:
            return starts[:1]
        scale = objective.posterior.space.prior.sd
        chosen = Scored(starts, objective.cost(starts)).best_distinct(_KEPT_OPTIMA, scale)
        found = descend(
            objective, chosen.points, Stopping(to_beat=chosen.costs[0] + WORTH_FINISHING), damping=1.0
        )
        return found.scored.best_distinct(_KEPT_OPTIMA, scale).points

    def _without_slips(self, again: bool = False) -> Residuals:
        def leaving_out(before: Residuals, positions: Ints, again: bool = False) -> Residuals:
            outliers = [before.describe(k) for k in np.union1d(self._dropped, positions).tolist()]
            return self._refit(before, again, outliers=outliers, inflation=[], correlation={})

        fit = leaving_out(self._given, self._dropped, again)
        if not (self._policy.slips and fit.kept.any() and slips.could_hide_slips(fit, self._level)):
            return fit
        robust = self._robust_fit(fit)
        suspects = slips.suspects(robust, self._level, self._ruled)
        while len(suspects):
            without = leaving_out(fit, suspects)
            confirmed = slips.confirmed(without, suspects, self._level)
            if len(confirmed) == len(suspects):
                return without if slips.gains_enough(fit, without, self._level) else fit
            suspects = confirmed
        return fit

    def _robust_fit(self, fit: Residuals) -> Residuals:
        """A slip may have drawn every optimum far away, so some searches start afresh."""
        posterior, starts = fit.posterior, np.vstack([fit.point, self._starts[: _STARTS // 2]])
        if len(fit.point):
            fresh = posterior.space.prior.sample(np.random.default_rng([*self._seed, 0]), _STARTS)
            fresh[0] = fit.point
            rough = descend(Objective(posterior, "rough"), fresh, Stopping(tolerance=0.5, steps=25))
            starts = np.vstack([starts, rough.points])
        points = self._descend(Objective(posterior, "robust", centred=True), starts)
        self._starts = np.vstack([points[:2], self._starts])
        return Residuals(posterior, points[0])

    def _search_harder(self, posterior: Posterior, best: Floats, view: View, deadline: float) -> None:
        seed, known = (*self._seed, 1), np.vstack([best, self._starts])
        search = CooperativeSearch(posterior, known, seed, self._work, centred=True, view=view)
        search.persist(*_HARDER, deadline)
        self._starts = np.vstack([search.best.points, self._starts])

    def _missed(self, fit: Residuals) -> list[Label]:
        found = misfits.missed(fit, {})
        return found and misfits.missed(fit, self._correlation(fit, {}))

    def _correlation(self, fit: Residuals, apart: Mapping[Label, Residuals]) -> dict[str, float]:
        return correlation_times(fit, apart) if self._policy.correlation else {}

    def _with_misfits_widened(self, fit: Residuals) -> tuple[Residuals, dict[Label, Residuals]]:
        """Also the groups of readings to blame, each with the fit by which it is judged.

        One bad group can draw the fit away from good ones. So each of the worst is set aside in turn, and if
        the rest then fit, it is to blame. If that holds for several, nothing tells which is wrong.
        """
        if not (found := self._missed(fit)):
            return fit, {}
        blamed: dict[Label, Residuals] = {}
        worst = sorted(fit.groups, key=lambda label: -fit.mean_error(fit.groups[label]))
        for label in worst[:_MOST_ACCUSED] if len(worst) > 1 else ():
            aside = _SET_ASIDE * max(fit.mean_error(fit.groups[each]) for each in (label, worst[0]))
            without = self._refit(fit, inflation=_inflation({label: aside}))
            if self._missed(without) == [label]:
                blamed[label] = without
        unexplained = not blamed
        for _ in range(_REWEIGHTINGS):
            blamed |= {label: fit for label in found if unexplained and label not in blamed}
            factors = {label: misfits.inflation(at, label, drifts=False) for label, at in blamed.items()}
            fit = self._refit(fit, inflation=_inflation(factors))
            found, unexplained = self._missed(fit), True
            if set(found) <= set(blamed):
                break
        return fit, blamed


def _essence(allowances: Mapping[str, Any]) -> object:
    """All that changes the likelihood."""
    outliers = {(each["data_set"], each["reading"]) for each in allowances.get("outliers", [])}
    return outliers, allowances.get("inflation"), allowances.get("correlation")


def _inflation(factors: Mapping[Label, float]) -> list[Inflation]:
    return [Inflation(data_set=d, observable=o, factor=f) for (d, o), f in factors.items() if f > 1]


def _notes(fit: Residuals, correlation: Mapping[str, float], widened: int) -> list[str]:
    notes = []
    if widened:
        notes.append(
            f"No parameters explain {widened} of the {len(fit.groups)} series, so their readings count "
            "for less. The intervals are wider for it, but a wrong model can be further off still."
        )
    for span in dict.fromkeys(correlation.values()):
        names = [name for name, own in correlation.items() if own == span]
        listed = ", ".join(names) if len(names) <= 4 else f"{len(names)} observables"
        notes.append(
            f"The residuals of {listed} drift: readings less than about {span:.2g} apart in time err "
            "together, as they also do where a model is slightly wrong. Intervals and proposals allow for it."
        )
    return notes
