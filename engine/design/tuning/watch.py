"""What bars a design, quickly and for many at once: its price, and the constraints on a few members."""

from collections.abc import Sequence

import numpy as np

from engine.arrays import Floats
from engine.design.tuning.layout import DesignLayout
from engine.design.tuning.safety import ModelMembers, binds, margin_at_risk, risks_to_aim_at, without_failures
from engine.design.tuning.templates import Remembered, Template, in_chunks, opened, with_points
from engine.model.expr import evaluate
from engine.model.protocol import INPUT
from engine.problem.setting import input_names
from engine.solve.runs import WORK_PER_SECOND, Accuracy
from engine.solve.simulator import Request

_MEMBERS, _TIMES = 96, 64  # what they miss is mended by an offset from the full check
_ACCURACY = Accuracy(rtol=1e-5, atol=1e-10)
_KEPT = 1e6  # the margin of a model that lacks the constraint


def prices(layout: DesignLayout, designs: Floats) -> Floats:
    """Of all of a design's purchases together."""
    family, purchases = layout.family, layout.purchases(designs)
    if family.price_formula is None:
        return np.full(len(designs), family.price * layout.copies)
    inputs: dict[str, Floats] = {}
    for setting in layout.settings:
        names = input_names(setting.name, setting.size) if setting.kind != "number" else [setting.name]
        inputs |= dict(zip(names, purchases[:, layout.columns[setting.name]].T, strict=True))
    (each,) = evaluate([family.price_formula], {INPUT + name: values for name, values in inputs.items()})
    return each.reshape(len(designs), -1).sum(axis=1)


class ConstraintWatch:
    """`names` are the constraints that the settings can break."""

    def __init__(
        self, layout: DesignLayout, templates: Sequence[Template], models: Sequence[ModelMembers]
    ) -> None:
        self._layout, self._probabilities = layout, [model.probability for model in models]
        can_matter = any(setting.kind != "times" for setting in layout.settings)
        self._risks = {
            name: risk
            for name, risk in risks_to_aim_at(models).items()
            if can_matter
            and any(_requests(t, model, name) for t, model in zip(templates, models, strict=True))
        }
        self.names = list(self._risks)
        self._models = [
            _Margins(templates[k], model, self.names) for k, model in enumerate(models) if self.names
        ]

    @property
    def seconds(self) -> float:
        return sum(model.seconds for model in self._models)

    def margins(self, designs: Floats) -> Floats:
        """[design, purchase, constraint]: each is kept where this is not negative."""
        if not self.names:
            return np.empty((len(designs), self._layout.copies, 0))
        found = [model.margins(self._layout.purchases(designs)) for model in self._models]
        at_risk = [
            margin_at_risk([each[:, k] for each in found], self._probabilities, risk)
            for k, risk in enumerate(self._risks.values())
        ]
        return np.stack(at_risk, axis=-1).reshape(len(designs), self._layout.copies, -1)


class _Margins:
    def __init__(self, template: Template, model: ModelMembers, names: Sequence[str]) -> None:
        self._template, self._vectors = template, model.vectors[:_MEMBERS]
        requests = [_requests(template, model, name) for name in names]
        self._ends = np.cumsum([sum(len(request.times) for request in each) for each in requests])
        everything = [request for each in requests for request in each]
        self._plan = template.forward.simulator.plan(everything, len(template.forward.unknowns))
        self._least_at, self.seconds = (
            Remembered(lambda p: in_chunks(self._solve, p, _MEMBERS * self._ends[-1])),
            0.0,
        )

    def margins(self, purchases: Floats) -> Floats:
        """[purchase, constraint, member]"""
        points, which = self._template.points(purchases)
        return self._least_at(points)[which].min(axis=1)

    def _solve(self, points: Floats) -> Floats:
        solution = self._plan.solve(with_points(self._vectors, points), _ACCURACY)
        self.seconds += solution.work / WORK_PER_SECOND
        parts = np.split(
            solution.values.reshape(len(points), len(self._vectors), -1), self._ends[:-1], axis=2
        )
        return without_failures(np.stack([part.min(axis=2, initial=_KEPT) for part in parts], axis=1))


def _requests(template: Template, model: ModelMembers, name: str) -> list[Request]:
    lanes = {series.protocol: series for series in template.lanes}.values()
    return [
        Request(opened(series).protocol, constraint.margin, model.watched_times(series, constraint, _TIMES))
        for constraint in model.problem.constraints
        for series in lanes
        if constraint.name == name and binds(constraint, series.protocol)
    ]
