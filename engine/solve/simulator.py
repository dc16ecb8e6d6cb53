"""A model, its protocols and the formulas to read, ready to be solved for many parameter vectors."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from engine.arrays import Floats, Ints
from engine.errors import InputError
from engine.model.expr import Expr
from engine.model.lower import lower
from engine.model.model import Model
from engine.model.protocol import Protocol
from engine.solve.runs import ModelRun
from engine.solve.solver import Plan, Solver


@dataclass(frozen=True, eq=False)
class Request:
    """Unknown k is column `columns[k]` of the parameter vectors, or with None column k."""

    protocol: Protocol
    formula: Expr
    times: Floats
    columns: Ints | None = None


class Simulator:
    def __init__(
        self,
        model: Model,
        unknowns: Sequence[str],
        protocols: Sequence[Protocol],
        formulas: Sequence[Expr],
        alone: bool = False,
    ) -> None:
        self._schedules = {protocol: k for k, protocol in enumerate(dict.fromkeys(protocols))}
        self._readouts = {formula: k for k, formula in enumerate(dict.fromkeys(formulas))}
        self.system, self.schedules = lower(model, unknowns, list(self._schedules), list(self._readouts))
        self.solver = Solver(self.system, self.schedules, alone)

    def plan(self, requests: Sequence[Request], columns: int, by_unknown: bool = False) -> Plan:
        """Requests with equal protocol and columns share one integration. Answers come in request order."""
        identity = np.arange(len(self.system.unknowns))
        groups: dict[tuple[int, tuple[int, ...]], list[tuple[Floats, Ints, Ints]]] = {}
        position = 0
        for request in requests:
            times = np.asarray(request.times, float)
            _check_times(times, request.protocol.start)
            own_columns = tuple(
                (identity if request.columns is None else np.asarray(request.columns)).tolist()
            )
            readouts = np.full(len(times), self._readouts[request.formula])
            part = (times, readouts, np.arange(position, position + len(times)))
            groups.setdefault((self._schedules[request.protocol], own_columns), []).append(part)
            position += len(times)
        runs = [
            ModelRun(
                schedule, np.array(own_columns, np.int64), *map(np.concatenate, zip(*parts, strict=True))
            )
            for (schedule, own_columns), parts in groups.items()
        ]
        return self.solver.plan(runs, position, by_unknown)


def _check_times(times: Floats, start: float) -> None:
    early = times[~(times >= start)]
    if len(early):
        raise InputError(f"there can be no reading at time {early[0]:g}: the simulation starts at {start:g}")
