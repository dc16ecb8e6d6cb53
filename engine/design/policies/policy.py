"""What a policy is asked, and what it answers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from engine.design.candidates.screening import Candidates
from engine.record.reports import FollowUp, TreeReport
from engine.record.settings import Settings
from engine.workers.executor import Work


@dataclass(frozen=True, eq=False)
class Question:
    """`count` experiments are wanted at once. `settings` gives those in force, which may change meanwhile.

    If there are `openings`, the first purchase is to be one of those moves.
    """

    candidates: Candidates
    count: int
    step_budget: float
    settings: Callable[[], Settings]
    seed: Sequence[int]
    work: Work
    openings: Sequence[int] = ()


@dataclass(frozen=True, eq=False)
class Choice:
    """`plan` is in buying order. `ranking` has the first moves that were weighed, the best first.

    `follow_ups` say, for some of those, what would be bought next after each kind of result.
    """

    plan: list[int]
    ranking: list[int]
    follow_ups: dict[int, list[FollowUp]] = field(default_factory=dict)
    tree: TreeReport | None = None
    notes: Sequence[str] = ()


class Policy(Protocol):
    def __call__(self, question: Question) -> Choice | None:
        """None if the settings have changed so that the question must be put again."""
