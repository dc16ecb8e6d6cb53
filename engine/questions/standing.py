"""What a question starts from: the beliefs and the money of a run, or of a campaign that has not begun."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from engine.design.candidates.menu import OpenMenu
from engine.design.criteria.aim import Aim
from engine.design.criteria.valuation import Valuation
from engine.design.situation import Rival, Situation
from engine.problem.campaign import Campaign
from engine.problem.problem import Experiment, Problem
from engine.record.events import Chosen
from engine.record.settings import Settings
from engine.rivals.advice import aim_of
from engine.rivals.verdict import has_passed
from engine.workers.executor import Executor


@dataclass(frozen=True, eq=False)
class Standing:
    """The most probable rival is first. `settings_of` has what ids stand for, and `proposed` the experiment
    of each proposal's id. `notes` go with every answer."""

    campaign: Campaign
    rivals: Sequence[Rival]
    situation: Situation
    settings: Settings
    seed: Sequence[int]
    settings_of: Mapping[str, Chosen] = field(default_factory=dict)
    proposed: Mapping[str, str] = field(default_factory=dict)
    notes: Sequence[str] = ()

    @property
    def problem(self) -> Problem:
        return self.rivals[0].posterior.problem

    @cached_property
    def menu(self) -> OpenMenu:
        return OpenMenu(self.problem, self.situation)

    @property
    def aim(self) -> Aim:
        return replace(aim_of(self.rivals, self.campaign.rivalry), reward=self.settings.reward)

    @property
    def is_decided(self) -> bool:
        return is_decided(self.rivals, self.campaign)

    def valuation(self, executor: Executor, aim: Aim | None = None) -> Valuation:
        return Valuation(self.rivals, aim or self.aim, self.seed, executor, self.menu.pending)

    def with_money(self, money: float) -> Standing:
        return replace(self, situation=replace(self.situation, left=money))

    def without_orders_of(self, experiments: Sequence[Experiment]) -> Standing:
        """As if an order for each of them, where there is one, had not been placed."""
        situation = self.situation
        pending, paid_for, left = list(situation.pending), list(situation.paid_for or ()), situation.left
        for experiment in experiments:
            if experiment.id in pending:
                pending.remove(experiment.id)
                paid_for.remove(experiment.id)
                situation = replace(situation, pending=tuple(pending), paid_for=tuple(paid_for))
                left += OpenMenu(self.problem, situation).prices.price(experiment)
        return replace(self, situation=replace(situation, left=left))


def is_decided(rivals: Sequence[Rival], campaign: Campaign) -> bool:
    """Whether the campaign has no more need to tell its models apart."""
    rivalry = campaign.rivalry
    return rivalry is None or rivalry.aim == "parameters" or has_passed(rivals, rivalry.decide_at)
