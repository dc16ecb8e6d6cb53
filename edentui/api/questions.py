"""The questions that spend nothing, as methods of a campaign and of a study."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from edentui.api.answers import Answer
from edentui.api.told import as_texts, one_or_many
from edentui.terminal import answers
from engine.errors import InputError
from engine.record.events import Chosen
from engine.workers.executor import Work

if TYPE_CHECKING:
    from engine.questions.sources import StandingSource


class Questions:
    """Errors are posterior standard deviations. On a log scale, 0.2 is about 20%."""

    _source: StandingSource

    def _work(self) -> AbstractContextManager[Work]:
        raise NotImplementedError

    def assess(self, *experiments: Any, settings: Mapping[str, Any] | None = None) -> Answer:
        """What these would give together: ids or proposals, one by one or in a list. As `eden assess`."""
        from engine.questions.assess import assess

        ids = [_experiment_id(one) for each in experiments for one in one_or_many(each)]
        with self._work() as work:
            found = assess(self._source.standing(work), ids, plain_settings(settings), work)
        return Answer(found, answers.of_assessment)

    def plan(
        self,
        budget: float | None = None,
        goal: Mapping[str, float] | None = None,
        *,
        goals: Mapping[str, float] | None = None,
    ) -> Answer:
        """What the money left, or this `budget`, would buy; or the least sum for a `goal`.

        A goal is given as {"k1": 0.2}. `goals` is another spelling, after the campaign file's table.
        """
        from engine.questions.plan import plan

        with self._work() as work:
            found = plan(self._source.standing(work), budget, {**(goals or {}), **(goal or {})}, work)
        return Answer(found, answers.of_plan, "plan")

    def predict(
        self,
        observe: str | Sequence[str],
        times: ArrayLike,
        perturbation: str | None = None,
        set: Mapping[str, Any] | None = None,
    ) -> Answer:
        """The members' mean and 90% interval, under a perturbation and with any values `set`."""
        from engine.questions.predict import predict

        grid = np.ravel(np.asarray(times)).tolist()
        with self._work() as work:
            standing = self._source.standing(work)
            found = predict(standing, as_texts(observe), grid, perturbation, plain_settings(set), work)
        return Answer(found, answers.of_forecast, "forecast")


def plain_settings(settings: Mapping[str, Any] | None) -> Chosen:
    """NumPy's numbers and arrays, and tuples, as JSON has them."""
    return {name: np.asarray(value).tolist() for name, value in (settings or {}).items()}


def _experiment_id(given: Any) -> str:
    if not isinstance(name := getattr(given, "experiment", given), str):
        raise InputError(f"Expected a proposal or an experiment's id, not {given!r}.")
    return name
