"""[goals]: the precision that is wanted of unknowns and predictions."""

import math
from collections.abc import Mapping, Sequence

from engine.errors import InputError
from engine.problem.keys import is_glob, matching
from engine.problem.problem import Problem


def named_goals(wanted: Mapping[str, float], problems: Sequence[Problem]) -> dict[str, float]:
    """The error wanted, by the name of an unknown of any of these rival problems or of a prediction.

    A name of its own counts before a glob, and a later glob before an earlier one.
    """
    unknowns = {unknown.name: unknown for problem in problems for unknown in problem.unknowns}
    lasting = [name for name, unknown in unknowns.items() if not unknown.per_result]
    predictions = [prediction.name for prediction in problems[0].predictions]
    goals: dict[str, float] = {}
    for key in sorted(wanted, key=lambda key: not is_glob(key)):
        if not 0 < wanted[key] < math.inf:
            raise InputError(f"the goal for {key!r} must be a positive error, such as 0.2 for about 20%.")
        if key in unknowns and key not in lasting:
            raise InputError(f"{key!r} is new for each result, so it has no one value to aim at.")
        for name in matching(key, [*lasting, *predictions], "an unknown or a prediction"):
            if name in unknowns and name in predictions:
                raise InputError(f"{name!r} is both an unknown and a prediction. Rename the prediction.")
            goals[name] = float(wanted[key])
    return {name: goals[name] for name in (*lasting, *predictions) if name in goals}
