"""The computing in a round, and the workers that it runs on.

A task comes in three parts. Its inputs are taken from the state, under the run's guard; it computes without
the guard; and its conclusion is recorded under the guard, unless its inputs have changed in the meantime.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

from engine.design.situation import DESIGN_SEED, FIT_SEED, Rival, Situation
from engine.desk.held import HeldRun
from engine.problem.menu import find_experiment
from engine.problem.observation import DataSet
from engine.problem.problem import Problem
from engine.record import curves
from engine.record import events as ev
from engine.record.ids import base_id
from engine.record.money import total
from engine.record.reports import Advice, Progress
from engine.record.result import result_of, write_result, write_version_space
from engine.record.state import RunState
from engine.workers.executor import Work
from engine.workers.pool import Pool, open_executor

if TYPE_CHECKING:
    from engine.fit.posterior import Posterior

Conclude = Callable[[], None]
Compute = Callable[[], Conclude]
Report = Callable[[Progress], None]
Data = Mapping[str, Sequence[DataSet]]  # by model


class Rounds:
    def __init__(self, scheduler: str | None = None) -> None:
        self._scheduler = scheduler
        self._opened = ExitStack()
        self._pool: Pool | None = None
        self._last_posteriors: tuple[Mapping[str, Problem], Data, dict[str, Posterior]] | None = None

    def close(self) -> None:
        self._pool = None
        self._opened.close()

    def heed(self, state: RunState) -> None:
        """A pause or a new number of workers takes effect within the work under way."""
        if pool := self._pool:
            pool.workers = state.settings.workers
            pool.pause() if state.paused else pool.resume()

    def prepare(self, held: HeldRun) -> None:
        """What is slow the first time, and so is best done without the guard."""
        if held.state.task in ("fit", "design"):
            self._executor(held)
            _ = held.evidence.given

    def _executor(self, held: HeldRun) -> Pool:
        if self._pool is None:
            self._pool = self._opened.enter_context(
                open_executor(held.state.settings.workers, self._scheduler)
            )
            with held.guard:
                self.heed(held.state)
        return self._pool

    def _posteriors(self, problems: Mapping[str, Problem], data: Data) -> dict[str, Posterior]:
        """The fit and the search that follows it share them."""
        from engine.fit.posterior import Posterior

        if self._last_posteriors is None or self._last_posteriors[:2] != (problems, data):
            made = {name: Posterior(problem, data[name]) for name, problem in problems.items()}
            self._last_posteriors = problems, data, made
        return self._last_posteriors[2]

    def fit(self, held: HeldRun, report: Report) -> Compute:
        run, state, evidence = held.run, held.state, held.evidence
        data, settings, restated = evidence.data_by_model(state), state.settings, state.keeps_belief
        number = state.round if restated else len(state.fits)
        start = state.fits[-1] if state.warm else None

        def compute() -> Conclude:
            from engine.questions.precision import goal_reports
            from engine.questions.standing import is_decided
            from engine.rivals.learning import learn_rivals
            from engine.rivals.odds import weighed
            from engine.rivals.summary import summarise_rivals

            began, campaign = time.monotonic(), evidence.campaign
            posteriors, previous = (
                self._posteriors(campaign.problems, data),
                evidence.beliefs(start) if start else {},
            )
            if restated:
                rivals = weighed(posteriors, previous, evidence.weights)
            else:
                seed, work = (settings.seed, number, FIT_SEED), Work(self._executor(held), report)
                rivals = learn_rivals(posteriors, campaign.rivalry, previous, settings, seed, work)
            found, belief, lab = summarise_rivals(rivals, campaign.rivalry), rivals[0].belief, evidence.lab
            summary, predicted = found[rivals[0].name].summary, found[rivals[0].name].predicted
            if goals := goal_reports(rivals, campaign.goals):
                summary["goals"] = goals
            is_scored = lab and lab.can_score(belief.names)
            fitted = ev.Fitted(
                round=number,
                summary=run.store_json(summary),
                beliefs={rival.name: run.store_arrays(_arrays_of(rival)) for rival in rivals},
                curves={name: run.store_arrays(curves.to_arrays(own.curves)) for name, own in found.items()},
                spread_param=summary["spread_param"],
                spread_pred=summary["spread_pred"],
                scores=lab.score(summary, belief.names, belief.members, predicted)
                if lab and is_scored
                else None,
                misfits=len(summary["misfits"]),
                seconds=round(time.monotonic() - began, 2),
                probabilities={rival.name: rival.probability for rival in rivals if campaign.rivalry},
                goals_met=bool(goals)
                and all(g["met"] for g in goals.values())
                and is_decided(rivals, campaign),
                restated=restated,
            )

            def conclude() -> None:
                # The files come first, so whoever sees the fit in the journal finds them.
                write_version_space(run, *run.version_space(fitted))
                write_result(run, result_of(run, state, fitted))
                held.record(fitted)

            return conclude

        return compute

    def design(self, held: HeldRun, report: Report) -> Compute:
        run, state, evidence = held.run, held.state, held.evidence
        data, settings, fit, situation = (
            evidence.data_by_model(state),
            state.settings,
            state.fits[-1],
            situation_of(state),
        )

        def compute() -> Conclude:
            from engine.questions.goals import advise_towards_goals
            from engine.questions.standing import Standing
            from engine.rivals.odds import weighed

            began, advice = time.monotonic(), None
            if situation.left >= 0:
                posteriors = self._posteriors(evidence.campaign.problems, data)
                rivals = weighed(posteriors, evidence.beliefs(fit), evidence.weights)
                seed, work = (settings.seed, fit.round, DESIGN_SEED), Work(self._executor(held), report)
                standing = Standing(evidence.campaign, rivals, situation, settings, seed)
                advice = advise_towards_goals(standing, lambda: state.settings, work)
            seconds = round(time.monotonic() - began, 2)
            stored = run.store_json(advice) if advice else None
            return lambda: held.record(ev.Proposed(_offers(held, advice, situation), stored, seconds))

        return compute

    def run_lab(self, held: HeldRun) -> ev.Received:
        state, evidence = held.state, held.evidence
        order = state.pending[0]
        assert evidence.lab and order.proposal
        experiment = find_experiment(
            evidence.lab.problem, order.experiment, state.settings_of.get(order.experiment)
        )
        earlier = [p for p in state.purchases if p.status != "pending"]
        readings = evidence.lab.run(
            experiment, sum(base_id(p.experiment) == base_id(experiment.id) for p in earlier)
        )
        stored = held.run.store_arrays(readings.to_arrays())
        name = evidence.name_for(state, experiment)
        return ev.Received(
            name,
            experiment.id,
            order.proposal.id,
            order.cost,
            stored,
            len(readings),
            settings=experiment.settings,
        )


def _arrays_of(rival: Rival) -> dict[str, Any]:
    """The belief, and where they differ, its members as people read them: a reader may have no model."""
    from engine.fit.hierarchy.summary import as_reported

    belief, arrays = rival.belief, rival.belief.to_arrays()
    names, members = as_reported(rival.posterior.problem, belief.names, belief.members)
    if names != list(belief.names):
        arrays |= {"reported_names": names, "reported_members": members}
    return arrays


def situation_of(state: RunState) -> Situation:
    """Open proposals count as ordered, so approving one does not disturb a search for the next."""
    return Situation(
        left=total([state.left, *(-proposal.price for proposal in state.proposals)]),
        bought=tuple(result.experiment for result in state.results),
        pending=tuple(
            sorted([p.experiment for p in state.pending] + [p.experiment for p in state.proposals])
        ),
        excluded=frozenset(state.excluded),
        count=state.free_places,
        prices=dict(state.prices),
        paid_for=tuple(sorted({*state.paid_for, *(p.experiment for p in state.proposals)})),
        settings={p.experiment: p.settings for p in state.pending}
        | {p.experiment: p.settings for p in state.proposals},
    )


def _offers(held: HeldRun, advice: Advice | None, situation: Situation) -> list[ev.Offer]:
    """Priced here in exact decimals: the search's own sums never decide what is spent."""
    offers: list[ev.Offer] = []
    made = sum(len(search.offers) for search in held.state.searches)
    for option in advice["chosen"] if advice else ():
        experiment = find_experiment(held.evidence.problem, option["experiment"], option.get("settings"))
        before = (*situation.pending, *(offer["experiment"] for offer in offers))
        price = held.evidence.price(held.state, experiment, before)
        if total([price, *(offer["price"] for offer in offers)]) <= situation.left:
            offers.append(
                ev.Offer(
                    id=f"p{made + len(offers) + 1}",
                    experiment=experiment.id,
                    price=price,
                    settings=experiment.settings,
                )
            )
    return offers
