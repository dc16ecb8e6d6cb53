"""Sorts scenarios by their simulated results, as the branches of a chance node."""

import math

import numpy as np

from engine.arrays import Floats, Ints

_FEWEST = 6  # scenarios in a branch: with fewer, the best next purchase is a guess
_NOISE_ALONE = 2.0  # results are in noise widths, so a variance under this is mostly noise


def group_results(results: Floats) -> list[Ints]:
    """The rows of `results` [scenario, component] in each group, by bisecting 2-means.

    The groups are at most two thirds of √n in number, so that with more scenarios both they and their sizes
    grow (double progressive widening, Couëtoux et al. 2011).
    """
    splits = [_best_split(results, np.arange(len(results)))]
    while len(splits) < math.sqrt(len(results)) / 1.5:
        widest = max(range(len(splits)), key=lambda k: splits[k][0])
        removed, parts = splits[widest]
        if not removed:
            break
        splits[widest : widest + 1] = [_best_split(results, part) for part in parts]
    return [np.sort(np.concatenate(parts)) for _, parts in splits]


def _best_split(results: Floats, rows: Ints) -> tuple[float, list[Ints]]:
    """The cut across the group's main axis that removes most of its sum of squares, and how much that is."""
    count, centred = len(rows), results[rows] - results[rows].mean(axis=0)
    if count < 2 * _FEWEST:
        return 0.0, [rows]
    variances, axes = np.linalg.eigh(centred.T @ centred / count)
    if variances[-1] < _NOISE_ALONE * (1 + math.sqrt(results.shape[1] / count)) ** 2:
        return 0.0, [rows]
    along = centred @ axes[:, -1]
    order, sizes = np.argsort(along, kind="stable"), np.arange(1, count)
    removed = np.cumsum(along[order])[:-1] ** 2 * count / (sizes * (count - sizes))
    # A cut among results that only noise tells apart would show the tree what no lab could see.
    usable = (sizes >= _FEWEST) & (sizes <= count - _FEWEST) & (np.diff(along[order]) > 0)
    cut = int(np.argmax(removed * usable))
    return float(removed[cut] * usable[cut]), np.split(rows[order], [cut + 1])
