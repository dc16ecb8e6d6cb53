"""The coordinates in which a model is taken as linear around some members."""

import numpy as np

from engine.arrays import Floats, Ints
from engine.fit.optimise.local import definite
from engine.fit.posterior import Posterior
from engine.fit.prior import LN10, SHARED
from engine.problem.problem import Unknown


def lasting_unknowns(posterior: Posterior) -> list[Unknown]:
    """Those that outlast a result, and are not yet known exactly."""
    return [unknown for unknown in posterior.space.free_unknowns if not unknown.per_result]


class Coordinates:
    """They are the lasting unknowns on their searched scales, and the parts that copies of per-result
    unknowns share: `size` in all. Rows of readings have `fresh` more, for the next result's own copies."""

    def __init__(self, posterior: Posterior, members: Floats) -> None:
        space = posterior.space
        self.posterior, self.members, self.unknowns = posterior, members, lasting_unknowns(posterior)
        self._shared = [column for (column,) in space.fresh_prior.families.values()]
        self.size = len(self.unknowns) + len(self._shared)
        self.fresh, self.fresh_precision = len(space.fresh_prior.sd), space.fresh_prior.pull.copy()
        self.fresh_precision[self._shared, self._shared] /= 1 - SHARED
        per_result = [unknown for unknown in space.of_problem if unknown.per_result]
        # The prior's widths come from quantiles. A precision over 1 would pass for a sight of the spread.
        deviations = [k for k, unknown in enumerate(per_result) if unknown.deviation_of]
        self.fresh_precision[deviations, deviations] = 1

        aimed = [*self.unknowns, *per_result]
        self._columns = np.array([space.of_problem.index(unknown) for unknown in aimed], np.int64)
        self.vectors = space.for_new_result(members)
        self._stretch = np.where([u.log for u in aimed], LN10 * self.vectors[:, self._columns], 1.0)

    def in_coordinates(self, gradients: Floats, members: Ints | slice = slice(None)) -> Floats:
        """From gradients by the problem's own unknowns, which may be overwritten, at these of the members."""
        if not np.array_equal(self._columns, np.arange(gradients.shape[2])):
            gradients = gradients.take(self._columns, axis=2)
        gradients *= self._stretch[members, None]
        if not self._shared:
            return gradients
        lasting, fresh = np.split(gradients, [len(self.unknowns)], axis=2)
        return np.concatenate([lasting, fresh[..., self._shared], fresh], axis=2)

    def fitted_precision(self) -> Floats:
        """[member, coordinate, coordinate], from the prior and the data so far."""
        space, lasting = self.posterior.space, len(self.unknowns)
        # Ordered as the lasting unknowns, the shared parts, and then the copies of per-result unknowns.
        places = np.r_[:lasting, self.size : self.size + len(space.free) - lasting].astype(int)
        total = self.size + len(space.free) - lasting
        precision = np.zeros((len(self.members), total, total))
        curvature = self.posterior.quadratic(space.points(self.members)).curvature
        precision[:, places[:, None], places] = curvature + space.prior.pull
        for place, (name, (fresh,)) in enumerate(space.fresh_prior.families.items(), lasting):
            # What is known of a family's shared part, given its copies so far.
            family = places[space.prior.families.get(name, [])]
            information = 1 / SHARED + len(family) / (1 - SHARED)
            row = np.zeros(total)
            row[place], row[family] = 1, -1 / (1 - SHARED) / information
            precision += np.outer(row, row) * information / space.fresh_prior.sd[fresh] ** 2
        return definite(marginalise(precision, self.size))


def marginalise(precision: Floats, kept: int) -> Floats:
    """The precision of the first coordinates, when the rest are not known (a Schur complement)."""
    if precision.shape[1] == kept:
        return precision
    cross, rest = precision[:, :kept, kept:], precision[:, kept:, kept:]
    return precision[:, :kept, :kept] - cross @ np.linalg.solve(definite(rest), cross.transpose(0, 2, 1))
