"""The one simulator that serves a whole problem, compiled once in each process."""

import uuid
import weakref
from collections import OrderedDict
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

from engine.model.expr import Expr, symbols_in
from engine.model.model import Model
from engine.model.protocol import Protocol
from engine.problem.observation import Series
from engine.problem.problem import Problem
from engine.solve.simulator import Simulator

_KEPT_IN_A_WORKER = 4


class Forward:
    def __init__(
        self, model: Model, unknowns: Sequence[str], protocols: Sequence[Protocol], formulas: Sequence[Expr]
    ) -> None:
        self.model, self.unknowns = model, tuple(unknowns)
        self.protocols, self.formulas = dict.fromkeys(protocols), dict.fromkeys(formulas)
        self._token = uuid.uuid4().hex

    @cached_property
    def simulator(self) -> Simulator:
        return Simulator(self.model, self.unknowns, list(self.protocols), list(self.formulas))

    def covering(self, curves: Sequence[Series]) -> "Forward":
        """With their protocols and formulas too. Other inputs to a known protocol need no new kernel."""
        if all(s.protocol in self.protocols and self.formulas.keys() >= {*formulas_of(s)} for s in curves):
            return self
        protocols = self.protocols | dict.fromkeys(series.protocol for series in curves)
        formulas = self.formulas | dict.fromkeys(f for series in curves for f in formulas_of(series))
        return Forward(self.model, self.unknowns, list(protocols), list(formulas))

    def depends_on(self, name: str, curves: Iterable[Series]) -> bool:
        """Whether readings of these curves may depend on the unknown."""
        formulas: list[Expr] = []
        name = next((each for each, f in self.model.as_varied.items() if name in symbols_in([f])), name)
        for series in curves:
            formulas += [*formulas_of(series), *series.protocol.formulas]
        return name in self._used_by_model or name in symbols_in(formulas)

    @cached_property
    def _used_by_model(self) -> set[str]:
        defined = [*self.model.rules.values(), *filter(None, self.model.initial.values())]
        return {
            *symbols_in(defined),
            *self.model.variables,
            *filter(self.model.acts_on_dynamics, (*self.unknowns, *self.model.as_varied)),
        }

    def __reduce__(self) -> tuple[Any, ...]:
        return _arrive, (self._token, self.model, self.unknowns, list(self.protocols), list(self.formulas))


_arrived: OrderedDict[str, Forward] = OrderedDict()
_of_problem: weakref.WeakKeyDictionary[Problem, Forward] = weakref.WeakKeyDictionary()


def _arrive(token: str, *parts: Any) -> Forward:
    """A worker gets the same Forward every round, and so keeps its kernels."""
    if token not in _arrived:
        _arrived[token] = Forward(*parts)
        _arrived[token]._token = token
        if len(_arrived) > _KEPT_IN_A_WORKER:
            _arrived.popitem(last=False)
    return _arrived[token]


def formulas_of(series: Series) -> list[Expr]:
    levels = (series.noise.absolute, series.noise.relative)
    return [series.formula, *(level for level in levels if not level.is_number)]


def forward_of(problem: Problem, measured: Iterable[Series] = ()) -> Forward:
    """Covers all that the problem can buy or predict, so that no later result needs a new kernel."""
    if problem not in _of_problem:
        offered = {s: None for experiment in problem.experiments.values() for s in experiment.series}
        predicted = (series for prediction in problem.predictions for series in prediction.series)
        in_hand = (each.series for data_set in problem.data for each in data_set.measured)
        base = Forward(
            problem.model,
            [unknown.name for unknown in problem.unknowns],
            list(problem.perturbations.values()),
            list(problem.observables.values()),
        )
        _of_problem[problem] = base.covering([*offered, *predicted, *in_hand])
    return _of_problem[problem].covering(list(measured))
