"""Lays readings out so that one solve gives them all, and turns its answer into likelihood terms."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from engine.arrays import Bools, Floats
from engine.fit.forward import Forward
from engine.fit.likelihood.correlation import Drift, Timeline
from engine.fit.likelihood.groups import Group, Stretch
from engine.fit.likelihood.views import COUPLING, Form, View, factors_of, terms_of
from engine.noise.kind import INPUTS, Expected, compiled
from engine.solve.simulator import Request


class Details(NamedTuple):
    """Each is [vector, reading]. `slopes` turn a change of the model's value into noise widths."""

    errors: Floats
    slopes: Floats
    residuals: Floats


class Observer:
    """The first `size` positions of a solution hold the model's values. Noise levels that vary follow."""

    def __init__(self, forward: Forward, stretches: Sequence[Stretch], columns: int) -> None:
        by_form: dict[Form, list[Stretch]] = defaultdict(list)
        for stretch in sorted(stretches, key=lambda stretch: stretch.owner):
            by_form[stretch.form].append(stretch)
        ordered = [stretch for members in by_form.values() for stretch in members]
        requests = [Request(s.series.protocol, s.series.formula, s.times, s.columns) for s in ordered]
        self.size = end = sum(len(stretch.times) for stretch in ordered)
        self.positions: dict[Stretch, slice] = {}
        self.information_rows: dict[Stretch, list[slice]] = {}
        self._groups: dict[Form, Group] = {}
        start = 0
        for form, members in by_form.items():
            group = self._groups[form] = Group(members, start, end)
            requests += group.level_requests
            for stretch in members:
                self.positions[stretch] = own = slice(start, start + len(stretch.times))
                shift = end - group.model.start
                second = [slice(own.start + shift, own.stop + shift)] if group.levels else []
                self.information_rows[stretch] = [own, *second]
                start = own.stop
            end += len(group.levels) * group.size
        self.width = end
        self.plan = forward.simulator.plan(requests, columns)

        self.drift: Drift | None = None
        if drifting := [stretch for stretch in ordered if stretch.correlation_time]:
            timeline = self.timeline(drifting)
            self.drift = Drift(timeline, np.array([s.correlation_time for s in drifting])[timeline.series])
            self.visit_owners = np.array([stretch.owner for stretch in drifting])[timeline.series]

    def timeline(self, stretches: Sequence[Stretch], among: Bools | None = None) -> Timeline:
        """Of their readings that count and have a time, which a steady state has not."""
        among = np.ones(self.size, bool) if among is None else among
        kept = [
            np.flatnonzero(np.isfinite(s.times) & (s.trust * among[self.positions[s]] > 0)) for s in stretches
        ]
        return Timeline(
            [(self.positions[s].start + own, s.times[own]) for s, own in zip(stretches, kept, strict=True)]
        )

    def totals(self, values: Floats, owners: int, view: View) -> Floats:
        """[cost or error, vector, owner]."""
        totals = np.zeros((2, len(values), owners))
        for group in self._groups.values():
            # Picking out owners costs a single solution more than its sums do.
            totals[:, :, slice(None) if len(group.owners) == owners else group.owners] += group.sums(
                values, view
            )
        if drift := self._drift_in(view):
            with np.errstate(over="ignore", invalid="ignore"):
                errors = drift.extra_errors(self._residuals(values, view))
                np.add.at(totals[1].T, self.visit_owners, errors.T)
                np.add.at(totals[0].T, self.visit_owners, 0.5 * errors.T)
        return totals

    def details(self, values: Floats, view: View = "working") -> Details:
        """Of each reading on its own, whatever its neighbours are."""
        parts = [np.empty((3, len(values), 0))]
        for form, group in self._groups.items():
            terms = terms_of(form, "exact")
            parts.append(compiled(terms.error, terms.model_root, terms.residual)(*group.inputs(values, view)))
        return Details(*np.concatenate(parts, axis=2))

    def expected(self, values: Floats, stretch: Stretch) -> Expected:
        """What these solutions say of one stretch."""
        group, own = self._groups[stretch.form], self.positions[stretch]
        within = slice(own.start - group.model.start, own.stop - group.model.start)
        model, absolute, relative, _, trust = (each[..., within] for each in group.inputs(values, "working"))
        return Expected(model, absolute, relative, trust)

    def linearise(self, values: Floats, rows: Floats, view: View) -> Floats:
        """The cost's gradient. `rows` come in as the solution's gradients, and are changed in place so that
        their Gram matrix is the cost's curvature."""
        gradient = np.zeros((len(values), rows.shape[2]))
        drift = self._drift_in(view)
        coupling = drift.extra_slopes(self._residuals(values, view)) if drift else np.zeros(self.size)
        for form, group in self._groups.items():
            factors = compiled(*factors_of(form, view), inputs=(*INPUTS, COUPLING))(
                *group.inputs(values, view), coupling[..., group.model]
            )
            slopes, roots = factors[: 1 + len(group.levels)], factors[1 + len(group.levels) :]
            own_root, *width_roots = roots
            blocks = [rows[:, positions] for positions in (group.model, *group.levels)]
            for slope, block in zip(slopes, blocks, strict=True):
                gradient += (slope[:, None] @ block)[:, 0]
            # The first level's rows become those of the width, which the model's value may move too.
            if group.levels:
                blocks[1] *= width_roots[1][..., None]
                blocks[1] += width_roots[0][..., None] * blocks[0]
            if len(group.levels) == 2:
                blocks[1] += width_roots[2][..., None] * blocks[2]
                blocks[2][...] = 0
            blocks[0] *= own_root[..., None]
        if drift:
            drift.whiten(rows)
        return gradient

    def _drift_in(self, view: View) -> Drift | None:
        return self.drift if view in ("exact", "working") else None

    def _residuals(self, values: Floats, view: View) -> Floats:
        groups = self._groups.items()
        return np.hstack(
            [compiled(terms_of(f, view).residual)(*g.inputs(values, view))[0] for f, g in groups]
        )
