"""Where a campaign stands when it asks for advice."""

from collections.abc import Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Situation:
    """`left` is net of pending orders. `bought` and `pending` have an id for each purchase. `prices` replaces
    the menu's, set-up aside. `count` experiments are wanted."""

    left: float
    bought: tuple[str, ...] = ()
    pending: tuple[str, ...] = ()
    excluded: frozenset[str] = frozenset()
    count: int = 1
    prices: Mapping[str, float] = field(default_factory=dict)
