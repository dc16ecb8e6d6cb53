"""The Fisher information of a result whose subjects, and which itself, deviate from the typical values.

It is that of the model taken as linear in the deviations (first order; Mentré et al. 1997). In noise widths,
a subject's readings then have the covariance V = 1 + Z Zᵀ, where Z has their slopes by the deviations. The
information is Xᵀ V⁻¹ X for what moves their mean, and tr(V⁻¹ ∂V V⁻¹ ∂V) / 2 for the spreads and the noise.
"""

import math
from collections.abc import Sequence

import numpy as np
from scipy import linalg

from engine.arrays import Floats, Ints
from engine.fit.optimise.local import definite
from engine.fit.prior import LN10, SHARED
from engine.fit.space import Space
from engine.problem.observation import Series
from engine.problem.problem import Problem


class MixedEffects:
    """Rows have the `size` coordinates of a `Linearisation` around the `members`, and then its fresh ones."""

    def __init__(self, problem: Problem, space: Space, members: Floats, size: int) -> None:
        fresh = [unknown.name for unknown in problem.unknowns if unknown.per_result]
        self._size = size
        self._of_subjects = np.array(
            [size + fresh.index(v.deviation_name) for v in problem.variations if v.level == "subject"], int
        )
        # By member, the slope of the logarithm of each deviation's spread by each coordinate.
        self._stretch = np.zeros((len(members), size + len(fresh), size + len(fresh)))
        free = [unknown.name for unknown in space.free_unknowns]
        for variation in (each for each in problem.variations if each.spread_name in free):
            column = free.index(variation.spread_name)
            stretch = LN10 if space.free_unknowns[column].log else 1 / members[:, space.free[column]]
            self._stretch[:, size + fresh.index(variation.deviation_name), column] = stretch

    def matrices(self, rows: Sequence[Floats], curves: Sequence[Series], replicates: int) -> Floats:
        """With all subjects' deviations integrated out. Each row stands for `replicates` readings."""
        means, widths = _split(rows, curves)
        # As in PopED's reduced matrix, noise that grows with a value is not counted on to tell that value.
        widths = np.where(means.any(axis=1, keepdims=True), 0.0, widths)
        gram, own = means.mT @ means + widths.mT @ widths, self._of_subjects
        if len(own):
            left = np.asarray(np.linalg.inv(gram[:, own[:, None], own] + np.eye(len(own))), float)
            gram -= gram[:, :, own] @ left @ gram[:, own]
            gram += self._of_spreads(np.eye(len(own)) - left, own)
            if widths.any():
                gram += self._of_noise(means[..., own], widths / math.sqrt(replicates), left)
            gram[:, own], gram[:, :, own] = 0, 0
        return curves[0].subjects * gram

    def of_results_spreads(self, matrices: Floats) -> Floats:
        """`matrices` have the prior precision of the fresh coordinates in them."""
        fresh = np.arange(self._size, matrices.shape[1])
        left = np.linalg.inv(definite(matrices[:, fresh[:, None], fresh]))
        return self._of_spreads(np.eye(len(fresh)) - left, fresh)

    def _stretch_of(self, deviations: Ints, count: int) -> Floats:
        own = self._stretch[:, deviations]
        return np.resize(own, (count, *own.shape[1:]))

    def _of_spreads(self, seen: Floats, deviations: Ints) -> Floats:
        """`seen` is Zᵀ V⁻¹ Z, and the logarithm of a spread has ∂V = 2 z zᵀ."""
        stretch = self._stretch_of(deviations, len(seen))
        return 2 * stretch.mT @ seen**2 @ stretch

    def _of_noise(self, slopes: Floats, widths: Floats, left: Floats) -> Floats:
        """What the levels of the noise lose to the deviations, and share with the spreads.

        They have ∂V = √2 diag(widths), and V⁻¹ = 1 - Z `left` Zᵀ.
        """
        moved = slopes @ left  # V⁻¹ Z
        leverages = (moved * slopes).sum(axis=2, keepdims=True)
        bent = np.einsum("nra,nrj,nrk->najk", widths, moved, slopes)
        shared = math.sqrt(2) * widths.mT @ moved**2 @ self._stretch_of(self._of_subjects, len(left))
        return (
            np.einsum("najk,nbkj->nab", bent, bent)
            - 2 * widths.mT @ (leverages * widths)
            + shared
            + shared.mT
        )


def _split(rows: Sequence[Floats], curves: Sequence[Series]) -> tuple[Floats, Floats]:
    """Each reading's row for its mean, and that for the width of its noise."""
    pairs = [
        (own, 0 * own)
        if series.noise.absolute.is_number and series.noise.relative.is_number
        else np.split(own, 2, axis=1)
        for own, series in zip(rows, curves, strict=True)
    ]
    means, widths = (np.concatenate(each, axis=1) for each in zip(*pairs, strict=True))
    return means, widths


def precision_of_members(space: Space, members: Floats, lasting: int) -> Floats:
    """Of the first `lasting` unknowns, and then of the parts that per-result unknowns share."""
    points = space.points(members)[:, :lasting]
    # The diagonal keeps a handful of members from seeming to lie in a plane.
    covariance = np.atleast_2d(np.cov(points.T)) + np.diag(points.var(axis=0) + 1e-12) / len(points)
    shared = [1 / (SHARED * space.fresh_prior.sd[k] ** 2) for (k,) in space.fresh_prior.families.values()]
    return linalg.block_diag(np.linalg.inv(covariance), np.diag(shared))
