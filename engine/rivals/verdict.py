"""Whether the doubt between the models is settled, in a word and in sentences."""

from collections.abc import Iterator, Sequence

from scipy import special

from engine.design.situation import Rival
from engine.fit.likelihood.allowances import SLIP_CHANCE
from engine.record.models import Decision, chance, where_it_fails
from engine.rivals.odds import least_probability, nearest_rival, winners_under_wider_priors

_TOO_MANY_SLIPS = 0.01  # the chance of so many, below which they are the model's fault
_SPARE_POINTS = 8  # with so many, residuals of 3 noise widths are a misfit 9 times in 10 or more
_MOST_NAMED = 4


def decision(rivals: Sequence[Rival], decide_at: float) -> Decision:
    leader, named = rivals[0], f"{rivals[0].name} ({chance(rivals[0].probability)})"
    # With no data, every evidence is 1 under any prior, and the lead is by the weights or by chance.
    wider = winners_under_wider_priors(rivals) if leader.posterior.data else {}
    found = Decision(state="open", model=leader.name, decide_at=decide_at, wider_priors=wider, explanation=[])
    contender = next((rival for rival in rivals if rival.probability > 1 - decide_at and fits(rival)), None)
    if contender and not fits(leader):
        lines = [
            f"The model is not settled: {named} leads, but {_failure(leader)}. "
            f"{contender.name} ({chance(contender.probability)}) explains the data."
        ]
    elif not fits(leader):
        found["state"] = "none"
        opening = (
            "The leading model does not explain"
            if any(map(fits, rivals))
            else "None of these models explains"
        )
        lines = [f"{opening} the data, so nothing is settled. Change or add a model with `eden amend`."]
        lines += [f"{rival.name} {_failure(rival)}." for rival in rivals if not fits(rival)]
    elif leader.probability < decide_at:
        lines = [f"The model is not settled: {named} leads, and it takes {decide_at:g}."]
    elif not is_firm(rivals, decide_at):
        lines = [f"The model is not settled: {named} leads, but {_why_not_firm(rivals)}."]
    else:
        found["state"] = "settled"
        lines = [f"Among these models, the data settle on {named}."] if len(rivals) > 1 else []
        if is_untested(leader):
            lines.append("There are too few different readings to show whether it too is wrong.")
    found["explanation"] = [*lines, *_on_wider_priors(wider)]
    return found


def has_passed(rivals: Sequence[Rival], decide_at: float) -> bool:
    """Whether the leader is above `decide_at` by more than the error of the computing."""
    return least_probability(rivals) >= decide_at


def is_firm(rivals: Sequence[Rival], decide_at: float) -> bool:
    return has_passed(rivals, decide_at) and not rivals[0].belief.is_unconverged


def _why_not_firm(rivals: Sequence[Rival]) -> str:
    remedy = "`eden refine` may settle it with no new result"
    if rivals[0].belief.is_unconverged:
        return f"its fit has not converged. {remedy}"
    if (nearest := nearest_rival(rivals)).belief.is_unconverged:
        return f"the fit of {nearest.name} has not converged. {remedy}"
    return f"its Monte Carlo error reaches down to {least_probability(rivals):.5g}"


def reading_count(rival: Rival) -> int:
    """Of those that have noise."""
    measured = (each for data_set in rival.posterior.data for each in data_set.measured)
    return sum(len(each.values) for each in measured if each.series.noise.distribution != "exact")


def is_untested(rival: Rival) -> bool:
    """Even a wrong model can pass through as many points as it has unknowns, however often they are read."""
    points = {
        (m.series.protocol, m.series.observable, time)
        for data_set in rival.posterior.data
        for m in data_set.measured
        if m.series.noise.distribution != "exact"
        for time in m.series.times.tolist()
    }
    return len(points) < len(rival.posterior.space.free) + _SPARE_POINTS


def fits(rival: Rival) -> bool:
    """A wrong model can pass off what it misses as slips, but not many of them."""
    noise = rival.belief.noise
    ruled = sum(ruling["slip"] for data_set in rival.posterior.data for ruling in data_set.rulings)
    slips = len(noise.get("outliers", [])) - ruled
    too_many = slips > 1 and special.bdtrc(slips - 1, reading_count(rival), SLIP_CHANCE) < _TOO_MANY_SLIPS
    return not (noise.get("misfits") or too_many)


def _failure(rival: Rival) -> str:
    noise = rival.belief.noise
    places = where_it_fails(noise.get("misfits", []), noise.get("outliers", []))
    more = f"; and {len(places) - _MOST_NAMED:,} more" if len(places) > _MOST_NAMED else ""
    return f"misses {'; '.join(places[:_MOST_NAMED])}{more}"


def _on_wider_priors(winners: dict[str, list[str]]) -> Iterator[str]:
    for winner, unknowns in winners.items():
        named = " or ".join(unknowns[:_MOST_NAMED])
        which = f"a tenfold wider prior for {named}" if unknowns else "all priors tenfold wider"
        yield f"The lead rests on the priors: with {which}, {winner} would lead."
