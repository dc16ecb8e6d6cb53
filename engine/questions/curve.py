"""Precision against money: the best sets found for smaller sums, and where more money stops paying."""

import math
from collections.abc import Sequence

import numpy as np

from engine.design.candidates.plan import MOST_PLANNED, DesignSpace, fill, in_buying_order
from engine.design.criteria.aim import ENTROPY
from engine.questions.cover import price_of, with_money
from engine.questions.outlook import Outlook
from engine.record.answers import CurvePoint

_SHARES_OF_THE_PRICE = (1 / 32, 1 / 16, *(k / 8 for k in range(1, 8)))
_MOST_STAGES = 24
_FLAT = 0.9  # of the errors, for twice the money. Plain repeats leave 0.71.


def frontier(outlook: Outlook, space: DesignSpace, plan: Sequence[int]) -> list[list[int]]:
    """From nothing up to the plan, in buying order, sets that each cost more and tell more than the last."""
    plan = in_buying_order(space, (), plan, MOST_PLANNED)
    price = price_of(space, plan)
    sets = [plan[:end] for end in np.unique(np.linspace(0, len(plan), _MOST_STAGES + 1).round().astype(int))]
    if len(plan) <= MOST_PLANNED:  # with few purchases, less money is best spent on quite other ones
        sets += [fill(with_money(space, share * price)) for share in _SHARES_OF_THE_PRICE]
    sets = sorted((each for each in sets if price_of(space, each) < price), key=lambda s: price_of(space, s))
    rewards = _rewards(outlook, [[], *sets])
    kept, best = [list[int]()], rewards[0]
    for moves, reward in zip(sets, rewards[1:], strict=True):
        if reward > best:
            if len(kept) > 1 and price_of(space, kept[-1]) == price_of(space, moves):
                kept.pop()
            kept.append(moves)
            best = reward
    return [*kept, plan] if plan else kept


def _rewards(outlook: Outlook, sets: Sequence[Sequence[int]]) -> list[float]:
    now, removed = outlook.criterion.losses_now.mean(axis=2), outlook.gains(sets).removed
    after = now * (1 - removed)
    after[ENTROPY] = now[ENTROPY] - removed[ENTROPY]
    return outlook.criterion.aim.value(after, now).tolist()


def worth_buying(outlook: Outlook, sets: Sequence[list[int]], least_gain: float) -> int:
    """How many of the frontier's sets come before the rest of the money would remove under `least_gain`."""
    removed = outlook.gains(sets).removed
    left = np.maximum(1 - removed, 1e-300)
    left[ENTROPY] = np.exp(-2 * np.minimum(removed[ENTROPY], 300))  # the volume of the targets' region
    still_to_gain = (1 - left[:, -1:] / left)[outlook.criterion.aim.losses].max(axis=0)
    return next((k + 1 for k, gain in enumerate(still_to_gain) if gain < least_gain), len(sets))


def points(outlook: Outlook, space: DesignSpace, sets: Sequence[list[int]]) -> list[CurvePoint]:
    gains = outlook.gains(sets)
    return [
        CurvePoint(
            price=round(price_of(space, moves), 9),
            **outlook.gain(gains, place),
            experiments=[outlook.experiments[move].id for move in moves],
            error_after=outlook.errors_after(gains, place, moves),
        )
        for place, moves in enumerate(sets)
    ]


def flat_at(curve: Sequence[CurvePoint], reach: float) -> float | None:
    """The least sum beyond which each doubling narrows every error by under a tenth.

    The curve is known up to the sum `reach`, so that can be said of at most half of it.
    """
    gains = [[point["gain"], point["gain_pred"] or 0, point["gain_models"] or 0] for point in curve]
    errors = np.sqrt(np.maximum(1 - np.array(gains), 0))
    for place, point in enumerate(curve):
        if not 2 * (price := point["price"]) <= reach:
            break
        doublings = [max(math.log2(later["price"] / price), 1) if price else 1 for later in curve[place:]]
        if (errors[place:] >= np.power(_FLAT, doublings)[:, None] * errors[place]).all():
            return price
    return None
