"""Profile likelihoods for people: of a run's latest fit, or of data that are fitted first."""

from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from engine.arrays import Floats
from engine.desk.evidence import Evidence
from engine.errors import InputError
from engine.fit.belief import Belief
from engine.fit.optimise.best_fit import for_best_fit
from engine.fit.point_estimate import PointSearch
from engine.fit.posterior import Posterior
from engine.fit.profiles import profile
from engine.problem.keys import matching
from engine.record.profiles import ProfileReport, store_profiles
from engine.record.run import RunDirectory
from engine.solve.runs import PRECISE
from engine.workers.executor import Work

_MEMBERS_AS_STARTS = 16


def profile_run(
    run: RunDirectory, names: Sequence[str], work: Work, model: str | None = None, keep: bool = True
) -> dict[str, ProfileReport]:
    """Of this model, or else the leading one, whose profiles are kept for the report if they can be."""
    state = run.state()
    if state.fit_due:
        raise InputError(f"{run.path} has data that are not fitted yet. Try again when its fit is done.")
    evidence, fit = Evidence(run, state), state.fits[-1]
    model = evidence.model_named(state, model)
    belief = Belief.from_arrays(run.belief(fit, model))
    posterior = Posterior(evidence.campaign.problems[model], evidence.data(state, model))
    posterior = posterior.tuned(belief.accuracy).allowing(belief.noise)
    starts = posterior.space.points(np.vstack([belief.optima, belief.members[:_MEMBERS_AS_STARTS]]))
    found = _reports(posterior, starts, _columns(posterior, names), work)
    if keep and model == fit.leading_model:
        with suppress(OSError):
            store_profiles(run, fit, found)
    return found


def profile_data(
    posterior: Posterior, names: Sequence[str], seed: int, work: Work
) -> dict[str, ProfileReport]:
    columns = _columns(posterior, names)
    settled, best = PointSearch(posterior, seed, work).run()
    return _reports(
        for_best_fit(settled.posterior), np.vstack([best.point, settled.optima.points]), columns, work
    )


def _columns(posterior: Posterior, names: Sequence[str]) -> list[int]:
    """With no names, all the unknowns but the copies that each result has."""
    unknowns = posterior.space.free_unknowns
    free = [unknown.name for unknown in unknowns]
    if not posterior.observer.size or not free:
        raise InputError(
            "There is nothing to profile: that needs noisy readings, and an unknown left to fit."
        )
    if known := [name for name in names if name in posterior.space.revealed]:
        raise InputError(f"{known[0]!r} is known exactly, so it has no profile.")
    wanted = {
        found for name in names for found in ([name] if name in free else matching(name, free, "an unknown"))
    }
    return [
        k for k, unknown in enumerate(unknowns) if unknown.name in wanted or not (names or unknown.per_result)
    ]


def _reports(
    posterior: Posterior, starts: Floats, columns: list[int], work: Work
) -> dict[str, ProfileReport]:
    """Where the noise is not as stated, `nllh` rises from the stated one as the settled likelihood does."""
    space, reports = posterior.space, {}
    profiles = profile(posterior, starts, columns, work)
    best = profiles[0].points[[np.abs(profiles[0].costs - profiles[0].least).argmin()]]
    least_nllh = posterior.negative_log_likelihood(space.vectors(best), PRECISE)[0]
    for each in profiles:
        unknown = space.free_unknowns[each.column]
        values = space.vectors(each.points)[:, space.free[each.column]]
        ends = [None if np.isinf(end) else 10**end if unknown.log else end for end in each.ends]
        reports[unknown.name] = ProfileReport(
            values=values.tolist(),
            nllh=(least_nllh + each.costs - each.least).tolist(),
            interval95=ends,
            best=float(space.vectors(best)[0, space.free[each.column]]),
            log=unknown.log,
        )
    return reports
