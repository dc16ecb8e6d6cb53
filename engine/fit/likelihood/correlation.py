"""Serial correlation: residuals that are Δt apart have the correlation exp(-Δt / τ).

Such noise is a Markov process (Ornstein–Uhlenbeck), so each residual needs only the one before it, and the
likelihood costs time in proportion to the readings. Replicates are not told apart from one time to the next,
so it is their mean that drifts; their scatter around it counts as independent.
"""

from collections.abc import Sequence

import numpy as np

from engine.arrays import Floats, Ints

MOST_CORRELATION = 0.995  # two readings at nearly one time still differ a little


class Timeline:
    """The readings of some series, by series and then by time. A *visit* is one time of one series."""

    def __init__(self, series: Sequence[tuple[Ints, Floats]]) -> None:
        """Each series is its readings' positions, and their times."""
        positions = np.concatenate([own for own, _ in series])
        times = np.concatenate([own for _, own in series])
        numbers = np.repeat(np.arange(len(series)), [len(own) for own, _ in series])
        order = np.lexsort((times, numbers))
        self.positions, times, numbers = positions[order], times[order], numbers[order]
        new_series = np.diff(numbers, prepend=-1) > 0
        gaps = np.where(new_series, np.inf, np.diff(times, prepend=0))
        self.starts = np.flatnonzero(gaps > 0)
        self.replicates = np.diff(self.starts, append=len(times))
        self.gaps, self.series = gaps[self.starts], numbers[self.starts]

    def gather(self, residuals: Floats) -> Floats:
        """[..., reading] to [..., visit]: the replicates' mean, scaled to the variance of one."""
        own = residuals[..., self.positions]
        if len(self.starts) == len(self.positions):
            return own
        return np.add.reduceat(own, self.starts, axis=-1) / np.sqrt(self.replicates)

    def scatter(self, by_visit: Floats) -> Floats:
        """The transpose of `gather`, for the readings at `positions`."""
        return np.repeat(by_visit / np.sqrt(self.replicates), self.replicates, axis=-1)


class Drift:
    """A timeline with a correlation time for each visit, or one for all."""

    def __init__(self, timeline: Timeline, correlation_times: Floats | float) -> None:
        self.timeline = timeline
        self._carried = np.minimum(np.exp(-timeline.gaps / correlation_times), MOST_CORRELATION)
        self._fresh = np.sqrt(1 - self._carried**2)
        self.log_widths = np.log(self._fresh)  # by visit; their sum is half the log-determinant

    def innovations(self, visits: Floats) -> Floats:
        """What is new in each visit's residual. Innovations are independent, with variance 1."""
        return (visits - self._carried * np.roll(visits, 1, axis=-1)) / self._fresh

    def extra_errors(self, residuals: Floats) -> Floats:
        """[vector, visit]: what the correlation adds to the sum of squares."""
        visits = self.timeline.gather(residuals)
        return self.innovations(visits) ** 2 - visits**2

    def extra_slopes(self, residuals: Floats) -> Floats:
        """[vector, reading]: the derivative of half those errors by each residual."""
        visits = self.timeline.gather(residuals)
        weighted = self.innovations(visits) / self._fresh
        slopes = np.zeros_like(residuals)
        by_visit = weighted - np.roll(self._carried * weighted, -1, axis=-1) - visits
        slopes[:, self.timeline.positions] = self.timeline.scatter(by_visit)
        return slopes

    def whiten(self, rows: Floats) -> None:
        """Turns rows [vector, reading, unknown] of independent readings into those of correlated ones."""
        columns = rows.swapaxes(1, 2)
        visits = self.timeline.gather(columns)
        columns[..., self.timeline.positions] += self.timeline.scatter(self.innovations(visits) - visits)


def independent_shares(times: Floats, correlation_time: float) -> Floats:
    """How much of an independent reading each of these is worth.

    With C the correlation matrix, these are the entries of C⁻¹1: exact for a signal that changes slowly.
    """
    shares, finite = np.ones(len(times)), np.isfinite(times)
    distinct, visit = np.unique(times[finite], return_inverse=True)
    sides = np.tanh(np.diff(distinct, prepend=-np.inf, append=np.inf) / (2 * correlation_time))
    shares[finite] = ((sides[:-1] + sides[1:]) / 2)[visit]
    return shares
