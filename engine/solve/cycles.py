"""When the state under repeated doses counts as periodic."""

from collections.abc import Iterable

from engine.model.expr import symbols_in
from engine.model.system import System

# The change in one cycle must stay within tolerance for this share of the cycles so far. They come to about
# ten time constants, so that is the change which is still to come.
CYCLES_AHEAD = 0.1
MOST_CYCLES = 5_000  # enough for a half-life of some 200 cycles


def must_settle(system: System, read: Iterable[int]) -> list[bool]:
    """Not a sink, such as the amount excreted, which grows for ever but is neither read nor acts."""
    of_events = [formula for event in system.events for formula in event.formulas]
    needed = {*symbols_in([*system.rates, *of_events]), *(system.states[k] for k in read)}
    return [name in needed for name in system.states]
