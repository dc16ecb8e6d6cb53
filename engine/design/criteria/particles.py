"""The version spaces of all rivals as one sample. Some of its particles also serve as scenarios."""

from collections.abc import Sequence

import numpy as np

from engine.arrays import Bools, Floats, Ints
from engine.design.criteria.coordinates import lasting_unknowns
from engine.design.criteria.criterion import MODEL_ROW, OTHER_ROWS, PRED_ROW, Quantities
from engine.design.criteria.scales import PredictionScale
from engine.fit.belief import Belief
from engine.fit.posterior import Posterior

_PREDICTION_COMPONENTS = 16  # curves are smooth, so further ones carry next to nothing of D_pred
_FEWEST_FOR_SPREAD = 8  # distinct members
_REDUNDANT = 1e-10  # the variance of a combination of features that is taken to be constant
_BY_CHANCE = 0.01  # independent particles that are taken for near copies of a truth


class Particles:
    """They weigh alike, and come one rival after another. `members[r]` are rival r's, and `rivals` has each
    particle's model index. Those of one rival with the same number in `families` are not independent.

    The errors to be made small are sums of variances of `features` [particle, column]: the unknowns, the
    predictions' principal components, and an indicator for each model. Column c counts in the row
    `rows[c]` of a criterion's errors, among the particles that `have` it. `spread` has each row's error now,
    unless that row is `unsampled`: a fit that failed may have left only its best point.
    """

    def __init__(
        self,
        posteriors: Sequence[Posterior],
        beliefs: Sequence[Belief],
        counts: Sequence[tuple[int, int]],
        quantities: Quantities,
        predictions: PredictionScale,
    ) -> None:
        """`counts` has, for each rival, the most particles and the number of scenarios."""
        self.posteriors, self.members = posteriors, list[Floats]()
        points, scenarios, variances, families = [], [], [], []
        few: list[bool] = []
        self._chains: list[Ints | None] = []
        for posterior, belief, (most, scenario_count) in zip(posteriors, beliefs, counts, strict=True):
            members = belief.members
            own = posterior.space.points(members)[:, : len(lasting_unknowns(posterior))]
            kept = _stratified(own, most, alone=len(posteriors) == 1)
            scenarios.append(sum(map(len, self.members)) + _evenly(len(kept), scenario_count))
            self.members.append(members[kept])
            self._chains.append(chains := np.array(belief.lineage.chains)[kept] if belief.lineage else None)
            points.append(own[kept] - own[kept].mean(axis=0))
            variances.append(own.var(axis=0))
            few.append(len(np.unique(kept)) < _FEWEST_FOR_SPREAD)
            families.append(np.arange(len(kept)) if few[-1] else kept if chains is None else chains)
        self._points = points
        self.families: Ints = np.concatenate(families)
        self.scenarios: Ints = np.concatenate(scenarios)
        self.rivals = np.repeat(np.arange(len(posteriors)), list(map(len, self.members)))

        have_unknown = self.rivals[:, None] == quantities.rivals
        unknowns = np.zeros(have_unknown.shape)
        unknowns[have_unknown] = np.concatenate([own.ravel() for own in points])
        predicted = np.vstack(list(map(predictions.values, posteriors, self.members)))
        components = _leading_components(predicted)
        models = np.eye(len(posteriors))[self.rivals, : len(posteriors) * (len(posteriors) > 1)]
        others = np.hstack([components, models - models.mean(axis=0)])
        self.features = np.hstack([unknowns, others])
        self.have = np.hstack([have_unknown, np.ones(others.shape, bool)])
        size = len(quantities.names) + OTHER_ROWS
        later = np.repeat([size + PRED_ROW, size + MODEL_ROW], [components.shape[1], models.shape[1]])
        self.rows = np.concatenate([np.arange(len(quantities.names)), later])
        self.summing = np.eye(size)[self.rows]  # [column, row]
        self.spread = np.concatenate([*variances, others.var(axis=0)]) @ self.summing
        # Features of unit length, times `whitening`, are orthonormal as far as they are not redundant.
        standard = self.features / (np.linalg.norm(self.features, axis=0) + 1e-300)
        strengths, axes = np.linalg.eigh(standard.T @ standard)
        self.whitening = axes / np.sqrt(np.maximum(strengths, _REDUNDANT))
        self.white_features = standard @ self.whitening
        unsampled = np.array(few)[quantities.rivals]
        self.unsampled: Bools = np.append(unsampled, [unsampled.any()] * OTHER_ROWS)

    def __len__(self) -> int:
        return len(self.rivals)

    def scenario_members(self, rival: int) -> Floats:
        own = self.scenarios[self.rivals[self.scenarios] == rival]
        return self.members[rival][own - np.searchsorted(self.rivals, rival)]

    def kin(self) -> Bools:
        """[scenario, particle]: its truth, and the other states of the truth's chain. Those would explain its
        results too well, and so make any experiment seem to tell much."""
        found = np.arange(len(self)) == self.scenarios[:, None]
        for rival, (points, chains) in enumerate(zip(self._points, self._chains, strict=True)):
            own = np.flatnonzero(self.rivals == rival)
            scenarios = np.flatnonzero(self.rivals[self.scenarios] == rival)
            truths = self.scenarios[scenarios] - own[0]
            related = _too_near(points, truths) if chains is None else chains[truths, None] == chains
            found[np.ix_(scenarios, own)] |= related
        return found


def _too_near(points: Floats, centres: Ints) -> Bools:
    """[centre, point]: near copies, for members whose chains are not known.

    Of independent points in d dimensions, the number within r grows as r^d. Two ranks well beyond any copies
    give d, and with it the radius within which next to none should lie.
    """
    from scipy.spatial.distance import cdist  # slow to import, and seldom needed

    standard = points / (points.std(axis=0) + 1e-300)
    distances = cdist(standard[centres], standard)
    rank = len(points) // 16
    inner, outer = np.partition(distances, [rank, 4 * rank], axis=1)[:, [rank, 4 * rank]].T
    if not inner.all():  # too few distinct points to tell
        return np.zeros(distances.shape, bool)
    reciprocal = max(np.median(np.log(outer / inner)) / np.log(4), 1 / points.shape[1])  # of d
    return distances < inner[:, None] * (_BY_CHANCE / rank) ** reciprocal


def _stratified(points: Floats, count: int, alone: bool) -> Ints:
    """Distinct points, in order along their main axis, so that every k-th of them is an even sample.

    A copy of the truth would explain its results too well. Only a rival that must fill its share has any.
    """
    _, distinct = np.unique(points @ np.sqrt(np.arange(2, points.shape[1] + 2)), return_index=True)
    centred = points[distinct] - points[distinct].mean(axis=0)
    centred /= centred.std(axis=0) + 1e-300
    axis = np.linalg.eigh(centred.T @ centred)[1][:, -1:].sum(axis=1)
    ordered = distinct[np.argsort(centred @ axis, kind="stable")]
    return ordered[_evenly(len(ordered), min(count, len(ordered)) if alone else count)]


def _evenly(total: int, count: int) -> Ints:
    return ((np.arange(count) + 0.5) * total / count).astype(np.int64)


def _leading_components(values: Floats) -> Floats:
    """A failed solve counts as typical."""
    solved = np.isfinite(values)
    means = np.where(solved, values, 0).sum(axis=0) / np.maximum(solved.sum(axis=0), 1)
    left, sizes, _ = np.linalg.svd(np.where(solved, values - means, 0), full_matrices=False)
    kept = min(_PREDICTION_COMPONENTS, int(np.sum(sizes > 1e-4 * sizes[:1] + 1e-9)))
    return left[:, :kept] * sizes[:kept]
