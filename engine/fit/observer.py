"""Lays readings out so that one solve gives them all, and turns its answer into likelihood terms."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import groupby

import numpy as np

from engine.arrays import Bools, Floats, Ints
from engine.fit import terms
from engine.fit.forward import Forward
from engine.fit.sums import StretchSums
from engine.fit.terms import Kind, View
from engine.kernel.formulas import compile_elementwise
from engine.model.expr import ZERO, Expr, apply, symbol
from engine.problem.observation import Series
from engine.solve.simulator import Request

_WEIGHT = symbol("@weight")
_ROUGH_RELATIVE = 0.1
_ROUGH_ABSOLUTE = 0.05  # of the series' typical reading


@dataclass(frozen=True, eq=False)
class Stretch:
    """Readings of one series that are censored alike. Those with one `owner` are summed together."""

    series: Series
    times: Floats
    values: Floats
    censored: int
    owner: int
    columns: Ints | None = None

    @property
    def kind(self) -> Kind:
        noise = self.series.noise
        varies = not noise.absolute.is_number, not noise.relative.is_number
        return Kind(noise.distribution, noise.scale, self.censored, *varies)


@dataclass(frozen=True, eq=False)
class Springs:
    """They tie each position of a solution to its anchor. `roots` are the square roots of their stiffness."""

    anchors: Floats
    roots: Floats

    def strain(self, values: Floats) -> Floats:
        strain = values - self.anchors
        strain *= self.roots
        return strain


@dataclass(frozen=True, eq=False)
class Variation:
    """Each vector's own version of the data: weights on the readings, and springs in place of some."""

    weights: Floats
    springs: Springs | None = None

    def __getitem__(self, vectors: Ints | slice) -> "Variation":
        springs = self.springs and Springs(self.springs.anchors[vectors], self.springs.roots[vectors])
        return Variation(self.weights[vectors], springs)


class Observer:
    """The first `size` positions of a solution hold the model's values. Noise levels that vary follow."""

    def __init__(self, forward: Forward, stretches: Sequence[Stretch], columns: int) -> None:
        ordered = sorted(stretches, key=lambda stretch: (stretch.kind, stretch.owner))
        requests = [Request(s.series.protocol, s.series.formula, s.times, s.columns) for s in ordered]
        self.size = end = sum(len(stretch.times) for stretch in ordered)
        self.positions: dict[Stretch, slice] = {}
        self.information_rows: dict[Stretch, list[slice]] = {}
        self._groups: list[_Group] = []
        start = 0
        for _, members in groupby(ordered, key=lambda stretch: stretch.kind):
            group = _Group(list(members), start, end)
            self._groups.append(group)
            requests += group.level_requests
            for stretch in group.stretches:
                self.positions[stretch] = own = slice(start, start + len(stretch.times))
                shift = end - group.model.start
                second = [slice(own.start + shift, own.stop + shift)] if group.levels else []
                self.information_rows[stretch] = [own, *second]
                start = own.stop
            end += len(group.levels) * group.size
        self.width = end
        self.plan = forward.simulator.plan(requests, columns)

    def totals(self, values: Floats, owners: int, view: View, variation: Variation | None = None) -> Floats:
        """[cost or error, vector, owner]."""
        totals = np.zeros((2, len(values), owners))
        for group in self._groups:
            own_weights = group.ones if variation is None else variation.weights[:, group.model]
            sums = _sums(group.kind, view)(group.edges, *group.inputs(values, view), own_weights)
            totals[:, :, group.owners] += sums
        if variation and variation.springs:
            strain = variation.springs.strain(values)
            totals[0, :, 0] += 0.5 * np.einsum("nr,nr->n", strain, strain)
        return totals

    def tie(self, values: Floats, owners: Bools, weights: Floats) -> Variation:
        """Puts springs to these values, as stiff as the readings, in place of the readings of some owners."""
        roots, tied = np.ones((*values.shape, 1)), np.zeros(self.width, bool)
        with np.errstate(all="ignore"):
            self.linearise(values, roots, "working")
        for stretch, places in self.information_rows.items():
            for positions in places:
                tied[positions] = owners[stretch.owner]
        return Variation(weights * ~tied[: self.size], Springs(values, np.abs(roots[..., 0]) * tied))

    def details(self, values: Floats, view: View = "working") -> Floats:
        """[error, or the factor from a change of the model's value to noise widths; vector, reading]."""
        parts = [_details(group.kind)(*group.inputs(values, view)) for group in self._groups]
        return np.concatenate([np.empty((2, len(values), 0)), *parts], axis=2)

    def linearise(
        self, values: Floats, rows: Floats, view: View, variation: Variation | None = None
    ) -> Floats:
        """The cost's gradient. `rows` come in as the solution's gradients, and are changed in place so that
        their Gram matrix is the cost's curvature."""
        gradient = np.zeros((len(values), rows.shape[2]))
        springs = variation and variation.springs
        strain = springs.strain(values) if springs else values
        for group in self._groups:
            own_weights = group.ones if variation is None else variation.weights[:, group.model]
            factors = _factors(group.kind, view)(*group.inputs(values, view), own_weights)
            slopes, roots = factors[: 1 + len(group.levels)], factors[1 + len(group.levels) :]
            if springs:
                for k, positions in enumerate([group.model, *group.levels[:1]]):
                    slopes[k] += springs.roots[:, positions] * strain[:, positions]
                    roots[2 * k] += springs.roots[:, positions]
            own_root, *width_roots = roots
            blocks = [rows[:, positions] for positions in (group.model, *group.levels)]
            for slope, block in zip(slopes, blocks, strict=True):
                gradient += (slope[:, None] @ block)[:, 0]
            if group.levels:
                blocks[1] *= width_roots[1][..., None]
                blocks[1] += width_roots[0][..., None] * blocks[0]
            if len(group.levels) == 2:
                blocks[1] += width_roots[2][..., None] * blocks[2]
                blocks[2][...] = 0
            blocks[0] *= own_root[..., None]
        return gradient


class _Group:
    """All stretches of one kind."""

    def __init__(self, stretches: list[Stretch], start: int, spare: int) -> None:
        self.stretches, self.kind = stretches, stretches[0].kind
        sizes = [len(stretch.times) for stretch in stretches]
        noises = [stretch.series.noise for stretch in stretches]
        self.size = sum(sizes)
        self.model = slice(start, start + self.size)
        self.ones = np.ones(self.size)
        self.owners, firsts = np.unique(np.repeat([s.owner for s in stretches], sizes), return_index=True)
        self.edges = np.append(firsts, self.size)

        readings = np.concatenate([stretch.values for stretch in stretches]).astype(float)
        if self.kind.scale != "linear":
            readings = terms.LOG_FACTORS[self.kind.scale] * np.log(np.maximum(readings, 1e-300))
        self._data = readings, np.repeat([float(noise.individuals) for noise in noises], sizes)

        self.levels: list[slice] = []
        self.level_requests: list[Request] = []
        self._widths: list[Floats | slice] = []
        for formulas in ([noise.absolute for noise in noises], [noise.relative for noise in noises]):
            if formulas[0].is_number:
                self._widths.append(np.repeat([formula.value for formula in formulas], sizes))
                continue
            first = spare + len(self.levels) * self.size
            self.levels.append(slice(first, first + self.size))
            self._widths.append(self.levels[-1])
            self.level_requests += [
                Request(s.series.protocol, formula, s.times, s.columns)
                for s, formula in zip(stretches, formulas, strict=True)
            ]
        self._working_widths = self._coarsened(readings)
        self._rough_widths: list[Floats | slice] = [
            np.repeat(each, sizes) for each in zip(*map(_rough_widths, stretches), strict=True)
        ]

    def _coarsened(self, readings: Floats) -> list[Floats | slice]:
        absolute, relative = self._widths
        if isinstance(absolute, slice) or isinstance(relative, slice):
            return [absolute, relative]
        if self.kind.scale != "linear":
            return [np.maximum(absolute, terms.FINEST), relative]
        if not readings.any():  # not made yet
            return [absolute, np.maximum(relative, terms.FINEST)]
        return [np.maximum(absolute, terms.FINEST * np.abs(readings)), relative]

    def inputs(self, values: Floats, view: View) -> list[Floats]:
        """In the order of terms.INPUTS."""
        widths = {"exact": self._widths, "rough": self._rough_widths}.get(view, self._working_widths)
        return [
            values[:, self.model],
            *(values[:, w] if isinstance(w, slice) else w for w in widths),
            *self._data,
        ]


def _rough_widths(stretch: Stretch) -> tuple[float, float]:
    """Stand-ins where a level is unknown or zero."""
    noise = stretch.series.noise
    absolute, relative = (
        abs(level.value) if level.is_number else 0 for level in (noise.absolute, noise.relative)
    )
    typical = float(np.sqrt(np.mean(stretch.values**2))) or 1.0
    fallback = _ROUGH_ABSOLUTE * typical if noise.scale == "linear" else _ROUGH_RELATIVE
    return absolute or fallback, relative or _ROUGH_RELATIVE


@cache
def _sums(kind: Kind, view: View) -> StretchSums:
    own = terms.terms_of(kind, view)
    return StretchSums([_WEIGHT * own.cost, own.error], [*terms.INPUTS, _WEIGHT])


@cache
def _details(kind: Kind) -> Callable[..., Floats]:
    own = terms.terms_of(kind, "exact")
    return compile_elementwise([own.error, own.model_root], [name.name for name in terms.INPUTS])


@cache
def _factors(kind: Kind, view: View) -> Callable[..., Floats]:
    """Slopes by the model's value and by each level that varies; then what multiplies their gradients."""
    own = terms.terms_of(kind, view)
    by_level: list[Expr] = [terms.WIDTH_BY_ABSOLUTE] * kind.absolute_varies
    by_level += [terms.WIDTH_BY_RELATIVE] * kind.relative_varies
    slopes = [
        own.model_slope + own.width_slope * terms.WIDTH_BY_MODEL,
        *(own.width_slope * d for d in by_level),
    ]
    through_width = own.width_root * terms.WIDTH_BY_MODEL
    if by_level:
        roots = [own.model_root, through_width, *(own.width_root * d for d in by_level)]
    else:
        roots = [
            own.model_root if through_width is ZERO else apply("sqrt", own.model_root**2 + through_width**2)
        ]
    formulas = [*(_WEIGHT * slope for slope in slopes), *(apply("sqrt", _WEIGHT) * root for root in roots)]
    return compile_elementwise(formulas, [name.name for name in (*terms.INPUTS, _WEIGHT)])
