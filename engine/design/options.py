"""What the operator is told of each experiment that is proposed, or came close."""

from collections.abc import Sequence

import numpy as np

from engine.design.candidates.menu import OpenMenu
from engine.design.candidates.screening import Candidates
from engine.design.criteria.aim import MODEL, PARAM, PRED, shares
from engine.design.criteria.gains import expected_gains, gain_errors
from engine.design.policies.policy import Choice
from engine.record.reports import Option

_RUNNERS_UP = 5
_MOST_PINS = 6
_NOTICEABLE = 0.9  # of an interval's width


def options(
    candidates: Candidates, menu: OpenMenu, choice: Choice, following: int
) -> tuple[list[Option], list[Option]]:
    """The chosen ones, and the runners-up. Each gain is that of the experiment alone."""
    chosen, rest = choice.plan[: menu.situation.count], choice.plan[menu.situation.count :][:following]
    others = [move for move in choice.ranking if move not in chosen][:_RUNNERS_UP]
    moves, experiments = list(dict.fromkeys([*chosen, *others])), candidates.experiments
    singles = [(move,) for move in moves]
    gains, unsure = expected_gains(candidates.simulated, singles), gain_errors(candidates.simulated, singles)
    at_stake = candidates.space.criterion.losses_now.sum(axis=(1, 2)) != 0

    def option(move: int, before: Sequence[int], then: Sequence[int]) -> Option:
        experiment, place = experiments[move], moves.index(move)
        removed, errors = gains.removed[:, place].round(6).tolist(), unsure.total[:, place].round(6).tolist()
        widths = np.sqrt(shares(gains.after[place], gains.now))
        narrowed = [k for k in np.argsort(widths, kind="stable")[:_MOST_PINS] if widths[k] < _NOTICEABLE]
        return Option(
            experiment=experiment.id,
            description=experiment.description,
            price=menu.prices.quote(experiment).price(menu.prices.quote(experiments[k]) for k in before),
            gain_param=removed[PARAM],
            gain_param_error=errors[PARAM],
            gain_pred=removed[PRED] if at_stake[PRED] else None,
            gain_pred_error=errors[PRED] if at_stake[PRED] else None,
            gain_models=removed[MODEL] if at_stake[MODEL] else None,
            pins={candidates.simulated.quantities.names[k]: round(float(widths[k]), 3) for k in narrowed},
            settings=experiment.settings,
            then=[experiments[later].id for later in then],
            follow_ups=choice.follow_ups.get(move, []),
        )

    return [option(move, chosen[:k], rest) for k, move in enumerate(chosen)], [
        option(m, [], []) for m in others
    ]
