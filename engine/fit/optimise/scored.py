"""Points of the search space with their costs."""

from dataclasses import dataclass

import numpy as np

from engine.arrays import Floats

_SAME_POINT = 0.01  # in prior standard deviations


@dataclass(frozen=True, eq=False)
class Scored:
    points: Floats
    costs: Floats

    def __add__(self, other: "Scored") -> "Scored":
        return Scored(np.concatenate([self.points, other.points]), np.concatenate([self.costs, other.costs]))

    def __getitem__(self, kept: np.ndarray) -> "Scored":
        return Scored(self.points[kept], self.costs[kept])

    def best(self, count: int) -> "Scored":
        """The best points that were solved, in order."""
        order = np.argsort(self.costs, kind="stable")[:count]
        return self[order[np.isfinite(self.costs[order])]]

    def best_distinct(self, count: int, scale: Floats) -> "Scored":
        """The same without near-duplicates."""
        scaled, kept = self.points / scale, list[int]()
        for index in np.argsort(self.costs, kind="stable"):
            if len(kept) == count or not np.isfinite(self.costs[index]):
                break
            if not (np.abs(scaled[kept] - scaled[index]).max(axis=1, initial=0) < _SAME_POINT).any():
                kept.append(index)
        return self[np.array(kept, int)]
