"""Where a standing comes from. Nothing is written and no lock is taken, so an engine may work meanwhile."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Protocol

from engine.design.situation import DESIGN_SEED, FIT_SEED, Rival, Situation
from engine.desk.evidence import Evidence
from engine.fit.posterior import Posterior
from engine.lab.given import given_data
from engine.lab.simulated import SimulatedLab
from engine.problem.campaign import Campaign
from engine.problem.observation import DataSet
from engine.questions.standing import Standing
from engine.record.run import RunDirectory
from engine.record.settings import Settings
from engine.record.state import RunState
from engine.rivals.learning import learn_rivals
from engine.rivals.odds import weighed
from engine.workers.executor import Work


class StandingSource(Protocol):
    @property
    def needs_a_fit(self) -> bool: ...

    def standing(self, work: Work) -> Standing:
        """Any fit that this takes is kept for the next call."""


class BeforeTheRun:
    """A campaign's priors and the data that it starts with: what a run with this seed would first believe."""

    def __init__(self, campaign: Campaign, seed: int = 0) -> None:
        self._campaign, self._settings = campaign, Settings(seed=seed)
        self._rivals: Sequence[Rival] = ()

    @property
    def needs_a_fit(self) -> bool:
        return not self._rivals

    def standing(self, work: Work) -> Standing:
        campaign, settings = self._campaign, self._settings
        if not self._rivals:
            data = given_data(campaign, SimulatedLab(campaign, settings.seed) if campaign.simulated else None)
            seed = settings.seed, 0, FIT_SEED
            self._rivals = learn_rivals(
                _posteriors(campaign, data), campaign.rivalry, {}, settings, seed, work
            )
        situation, seed = Situation(campaign.problem.budget), (settings.seed, 0, DESIGN_SEED)
        return Standing(campaign, self._rivals, situation, settings, seed, notes=[*_doubts(self._rivals)])


class DuringTheRun:
    """Where a fit is due, it is made here just as the engine will make it. Proposals are not yet orders."""

    def __init__(self, run: RunDirectory) -> None:
        self._run, self._journal = run, run.journal()
        self._evidence = Evidence(run, self._journal.state)
        self._known: tuple[object, Sequence[Rival]] = None, ()

    @property
    def needs_a_fit(self) -> bool:
        return self._journal.state.belief_due

    def standing(self, work: Work) -> Standing:
        self._journal.catch_up()
        state = self._journal.state
        if not self._evidence.is_of(state):
            self._evidence = Evidence(self._run, state)
        number = len(state.fits) if state.belief_due else state.round
        premises = self._evidence, state.revision, state.fits[-1:]
        if premises != self._known[0]:
            self._known = premises, self._rivals(state, number, work)
        situation = Situation(
            left=state.left,
            bought=tuple(result.experiment for result in state.results),
            pending=tuple(sorted(order.experiment for order in state.pending)),
            excluded=frozenset(state.excluded),
            prices=dict(state.prices),
            paid_for=tuple(state.paid_for),
            settings=state.settings_of,
        )
        proposed = {proposal.id: proposal.experiment for proposal in state.proposals}
        proposed |= {p.proposal.id: p.experiment for p in state.purchases if p.proposal}
        rivals, seed = self._known[1], (state.settings.seed, number, DESIGN_SEED)
        return Standing(
            self._evidence.campaign,
            rivals,
            situation,
            state.settings,
            seed,
            state.settings_of,
            proposed,
            [*_doubts(rivals)],
        )

    def _rivals(self, state: RunState, number: int, work: Work) -> Sequence[Rival]:
        evidence, campaign = self._evidence, self._evidence.campaign
        posteriors = _posteriors(campaign, evidence.data_by_model(state))
        beliefs = evidence.beliefs(state.fits[-1]) if state.warm else {}
        if not state.belief_due:
            return weighed(posteriors, beliefs, evidence.weights)
        seed = state.settings.seed, number, FIT_SEED
        return learn_rivals(posteriors, campaign.rivalry, beliefs, state.settings, seed, work)


def _posteriors(campaign: Campaign, data: Mapping[str, Sequence[DataSet]]) -> dict[str, Posterior]:
    return {name: Posterior(problem, data[name]) for name, problem in campaign.problems.items()}


def _doubts(rivals: Sequence[Rival]) -> Iterator[str]:
    belief = rivals[0].belief
    if belief.is_unconverged:
        yield "The fit has not converged, so the errors may be larger than they seem."
    if belief.noise.get("misfits"):
        yield "No parameters explain all the data, and this answer takes the model to be right."
