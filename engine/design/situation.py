"""Where a campaign stands when it asks for advice."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from engine.fit.belief import Belief
    from engine.fit.posterior import Posterior
    from engine.record.events import Chosen

FIT_SEED, DESIGN_SEED = 0, 1  # the last part of a round's seeds


@dataclass(frozen=True, eq=False)
class Rival:
    """One model of the campaign. All rivals' problems have the same experiments and predictions."""

    name: str
    probability: float
    posterior: Posterior
    belief: Belief


@dataclass(frozen=True)
class Situation:
    """`left` is net of pending orders. `bought` and `pending` have an id for each purchase. `count`
    experiments are wanted. `prices` replaces the menu's, set-up aside.

    `paid_for` has the purchases whose set-ups stand. By default those are the bought and the pending.
    `settings` are what the ids of pending experiments stand for.
    """

    left: float
    bought: tuple[str, ...] = ()
    pending: tuple[str, ...] = ()
    excluded: frozenset[str] = frozenset()
    count: int = 1
    prices: Mapping[str, float] = field(default_factory=dict)
    paid_for: tuple[str, ...] | None = None
    settings: Mapping[str, Chosen] = field(default_factory=dict)
