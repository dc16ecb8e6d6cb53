"""How much work a model can afford. Costs are counted, not timed, so a seed gives the same run every time."""

import math
from dataclasses import dataclass, replace

import numpy as np

from engine.arrays import Floats
from engine.fit.posterior import Posterior
from engine.solve.runs import WORK_PER_SECOND

PAPER_MEMBERS = 5_000
FEWEST_MEMBERS = 500
EFFECTIVE_MEMBERS = 400  # they put the ends of a 90% interval right to about 1% of the posterior
_MEMBER_STEPS = 10  # of a chain, from one member to the next
_MEMBERS_SECONDS = 30.0  # for the steps of all members: a costly model gets fewer members
_USUAL_STEPS = 40  # of a chain, for each unknown
_FRESH_STEPS = 60  # the fewest, if it starts afresh
_FROM_INSIDE = 4  # times as many, where the chains have only spread out from an optimum
# The bound on a fit's sampling, in evaluations and in seconds: 2 or 15 minutes on two cores, with the search.
_FEWEST_EVALUATIONS, _EVALUATIONS_PER_PAIR = 1.5e6, 4e4  # the second for each pair of unknowns
_FEW_UNKNOWNS, _FEW_UNKNOWNS_SECONDS, _MANY_UNKNOWNS_SECONDS = 25, 130.0, 1_200.0
_WARM_EVALUATIONS, _WARM_SECONDS = 1.2e6, (30.0, 240.0)  # for a later fit: so many, within these seconds
_WARM_OVERTIME = 2.0  # that bound is short, and to stop just before converging would waste it
_SAMPLER_OVERHEAD = 4e-6  # for each evaluation
# Seconds for which even converged chains go on: at least, for each pair of unknowns, and at most.
_SPARE_SECONDS, _SPARE_PER_PAIR, _MOST_SPARE = 0.6, 0.025, 8.0
_PLENTY = 0.6  # effective draws for each member, beyond which more are of little use
_FRESH_PLENTY = 2.0  # times the effective members needed, for a large model's first fit
_FRESH_SPARE = 25  # times the work of its fewest steps, for which that fit may go on
_PROFILE_LINEARISATIONS = 200  # for each unknown
_DENSELY_DRAWN = 3  # with no more unknowns, the first draws from the prior land on any plateau
_ISLAND_EVALUATIONS = 36_000  # that a first wave of islands takes at the least
_SCOUTING_SHARE = 0.05  # of the bound on sampling
_CHEAP_EVALUATION = 8e-6  # under this, more chains cost little
_SOON_SETTLED = 16  # unknowns: with more, the way to the posterior is long, and each chain must go it
_SURVEY_SECONDS, _LARGEST_SURVEY = 0.012, 4_000
_EPOCH_SECONDS = 0.1
_STEPS_PER_LOCAL_SEARCH = 20


@dataclass(frozen=True)
class Cost:
    """Nominal seconds on one core, for one parameter vector and all the data."""

    evaluation: float
    linearisation: float
    unknowns: int  # that are free

    @property
    def is_large(self) -> bool:
        """Whether there are too many unknowns for chains to jump between distant places."""
        return self.unknowns > _FEW_UNKNOWNS


def measure_cost(posterior: Posterior, points: Floats) -> Cost:
    readings, size = posterior.observer.width, len(posterior.names)
    sensitive = posterior.solve(points, gradients=True).work / len(points)
    return Cost(
        evaluation_seconds(posterior, points),
        sensitive / WORK_PER_SECOND + 3e-11 * size * (readings * (size + 30) + 20 * size**2) + 2e-5,
        points.shape[1],
    )


def evaluation_seconds(posterior: Posterior, points: Floats) -> float:
    solving = posterior.solve(points).work / len(points) / WORK_PER_SECOND
    return solving + 2e-9 * posterior.observer.width + 2e-8 * len(posterior.names) + 1e-6


def local_searches(cost: Cost) -> int:
    """For one thread in one epoch. Fewer than eight would leave the solver's lanes idle."""
    return int(np.clip(_EPOCH_SECONDS / (_STEPS_PER_LOCAL_SEARCH * cost.linearisation) // 8 * 8, 8, 24))


def survey_size(cost: Cost) -> int:
    """Draws from the prior that look for narrow optima. Only a very cheap model affords enough to help."""
    draws = min(round(_SURVEY_SECONDS / cost.evaluation), _LARGEST_SURVEY)
    return draws if draws >= _LARGEST_SURVEY / 2 else 0


@dataclass(frozen=True)
class Effort:
    """What a caller may ask of a fit beyond the usual, or spare it."""

    share: float = 1.0  # of the usual bound on work; under 1, also of the effective members
    evidence_error: float = math.inf  # it works on until the log-evidence's standard error is this small
    most_seconds: float = math.inf  # counted


@dataclass(frozen=True)
class Goal:
    """When the sampler stops. Seconds are counted ones."""

    members: int
    effective: float  # members, of the worst unknown
    evidence_error: float
    chains: int
    fewest_steps: int  # of a chain
    fewest_steps_from_inside: int  # if it has only spread out from an optimum
    with_islands: bool  # whether optima that the prior's particles lack get chains of their own
    seconds: float  # it gives up here
    overtime: float  # or at so many times that, if it has nearly converged
    spare_seconds: float  # until here it goes on, though it has converged,
    plenty: float  # unless it has so many effective members


def sampling_goal(cost: Cost, members: int, effort: Effort, warm: bool = False) -> Goal:
    """It is `warm` if it starts from an earlier fit's members."""
    # A small version space is asked for to save time, so it gets less work.
    share = effort.share * min(members / EFFECTIVE_MEMBERS, 1) ** 2
    seconds = min(max(share * _usual_bound(cost, warm), 2 * _SPARE_SECONDS), effort.most_seconds)
    effective = min(members, EFFECTIVE_MEMBERS * float(np.clip(effort.share, 0.25, 1)))
    # Chains agree well before they have found the narrow ways out of where a fresh start left them.
    steps = 0 if warm or not may_hide_modes(cost) else round(min(share, 1) * _FRESH_STEPS * cost.unknowns)
    affords_islands = _ISLAND_EVALUATIONS * cost.evaluation < seconds
    chains = _chains(cost, members, effective)
    spare, plenty = min(effort.share, 1) * _spare_seconds(cost, members), _PLENTY * members
    if cost.is_large and steps:  # a few chains in a regime that is still filling would pass for the rest
        stepping = steps * chains * (cost.evaluation + _SAMPLER_OVERHEAD)
        spare, plenty = min(seconds / 2, _FRESH_SPARE * stepping), min(_FRESH_PLENTY * effective, members)
    return Goal(
        members=members,
        effective=effective,
        evidence_error=effort.evidence_error,
        chains=chains,
        fewest_steps=steps,
        fewest_steps_from_inside=steps * (1 if cost.is_large else _FROM_INSIDE),
        with_islands=bool(steps) and affords_islands,
        seconds=seconds,
        overtime=_WARM_OVERTIME if warm and effort == Effort() else 1.0,
        spare_seconds=spare,
        plenty=plenty,
    )


def resumed_goal(cost: Cost, members: int, effort: Effort, spent: float) -> Goal:
    """To go on from a fit of the same data, for twice the seconds it has `spent`, or as long as a later fit.

    It is the hard fits that go on, so they wait for stragglers as a first fit does.
    """
    later, first = sampling_goal(cost, members, effort, warm=True), sampling_goal(cost, members, effort)
    seconds = max(later.seconds, 2 * spent)
    return replace(
        later,
        seconds=seconds,
        overtime=max(later.overtime * later.seconds / seconds, 1.0),
        spare_seconds=max(later.spare_seconds, min(first.spare_seconds, seconds / 2)),
        plenty=first.plenty,
    )


def _usual_bound(cost: Cost, warm: bool) -> float:
    """On the seconds of sampling."""
    each = cost.evaluation + _SAMPLER_OVERHEAD
    evaluations = max(_FEWEST_EVALUATIONS, _EVALUATIONS_PER_PAIR * cost.unknowns**2)
    seconds = _MANY_UNKNOWNS_SECONDS if cost.is_large else min(_FEW_UNKNOWNS_SECONDS, evaluations * each)
    return min(seconds, float(np.clip(_WARM_EVALUATIONS * each, *_WARM_SECONDS))) if warm else seconds


def _spare_seconds(cost: Cost, members: int) -> float:
    """The far ends of ridges fill last. With many unknowns, converging takes longer than this in any case."""
    pairs = 0 if cost.is_large else cost.unknowns**2
    for_all_members = float(np.clip(_SPARE_PER_PAIR * pairs, _SPARE_SECONDS, _MOST_SPARE))
    return max(for_all_members * members / PAPER_MEMBERS, _SPARE_SECONDS / 2)


def _chains(cost: Cost, members: int, effective: float) -> int:
    """Each must forget its start several times over, so few are best. But a step of a cheap model is mostly
    overhead, and with few unknowns there may be many small modes to hold."""
    if effective < 300:
        return 64
    if cost.evaluation > _CHEAP_EVALUATION or cost.unknowns > _SOON_SETTLED or members < 1_000:
        return 128
    return 1_024 if cost.unknowns <= 3 and members >= PAPER_MEMBERS else 256


def _profile_seconds(cost: Cost) -> float:
    return _PROFILE_LINEARISATIONS * cost.unknowns * cost.linearisation


def may_hide_modes(cost: Cost) -> bool:
    """Whether there are too many unknowns for draws from the prior to land on every mode."""
    return cost.unknowns > _DENSELY_DRAWN


def worth_scouting(cost: Cost, goal: Goal) -> bool:
    """Whether a fit that starts afresh looks along the profiles for plateaus."""
    is_middling = may_hide_modes(cost) and not cost.is_large
    return is_middling and _profile_seconds(cost) < _SCOUTING_SHARE * goal.seconds


def affords_profiles(cost: Cost, goal: Goal) -> bool:
    """To widen the intervals of a fit that has not converged. One that was cut short on purpose may not."""
    return _profile_seconds(cost) < max(goal.seconds / 2, _SPARE_SECONDS)


def default_members(cost: Cost) -> int:
    affordable = _MEMBERS_SECONDS / (_MEMBER_STEPS * cost.evaluation)
    return int(np.clip(affordable // 100 * 100, FEWEST_MEMBERS, PAPER_MEMBERS))


def sampling_seconds(cost: Cost, members: int) -> float:
    """What a posterior of middling difficulty takes."""
    goal = sampling_goal(cost, members, Effort())
    evaluations = goal.chains * _USUAL_STEPS * cost.unknowns + _MEMBER_STEPS * members
    return min(max(evaluations * (cost.evaluation + _SAMPLER_OVERHEAD), goal.spare_seconds), goal.seconds)


def fit_seconds(cost: Cost, members: int) -> float:
    """For a round that starts from the last."""
    search = 4 * local_searches(cost) * _STEPS_PER_LOCAL_SEARCH * (cost.linearisation + 5 * cost.evaluation)
    return search + sampling_seconds(cost, members)
