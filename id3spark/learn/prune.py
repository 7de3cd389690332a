"""Taking back the splits that only fit noise.

Two tests run from the leaves up, and a split stays if it passes either:

- errors: the subtree is expected to misclassify fewer rows than a leaf, by C4.5's pessimistic estimate;
- chance: the subtree and the labels given it take fewer bits to write than a leaf and its labels. This keeps
  a split whose class rates differ although both sides predict the same class.

A node's fate depends only on what is below it, so a task can prune its own subtrees.
"""

import math
from statistics import NormalDist

import numpy as np

from id3spark.jit import inner, kernel
from id3spark.learn.settings import BINARY, SUBSETS, Settings
from id3spark.model.tree import Stop, Tree, cut_back, entropy, tidy

CUT_ERRORS = 0.05
"""Under `auto`, what a threshold must save for each bit that it took to choose it."""
MARGIN = 0.1
"""A subtree must save more errors than this."""


def prune(tree: Tree, settings: Settings, roots: int = 1) -> Tree:
    """The pruned tree, tidy."""
    tree = tidy(tree, roots)
    if not (settings.prune_errors or settings.strict):
        return tree
    levels = tree.levels(roots)
    weighted = tree.counts * settings.class_weights
    sizes = weighted.sum(axis=1)
    errors = sizes - weighted.max(axis=1)
    if settings.prune_errors:
        charges = pessimistic_errors(sizes, errors, settings.confidence)
        worth = _pays(
            tree, levels, charges, CUT_ERRORS * settings.prune_chance * _cut_bits(tree, settings), MARGIN
        )
    else:  # even unpruned, C4.5 keeps no subtree that makes as many errors as a leaf
        worth = _pays(tree, levels, errors, np.zeros(tree.size), 1e-3)
    if settings.prune_errors and settings.prune_chance:
        worth |= _pays(
            tree,
            levels,
            _leaf_bits(tree),
            1 + np.log2(len(settings.numeric)) + _cut_bits(tree, settings),
            0.0,
        )
    return tidy(cut_back(tree, np.flatnonzero((tree.arity > 0) & ~worth), Stop.PRUNED), roots)


def pessimistic_errors(sizes: np.ndarray, errors: np.ndarray, confidence: float) -> np.ndarray:
    charges = np.empty(len(sizes))
    _pessimistic_each(sizes, errors, confidence, NormalDist().inv_cdf(1 - confidence), charges)
    return charges


@inner
def pessimistic(size: float, errors: float, confidence: float, z: float) -> float:
    """The upper confidence limit on a leaf's errors. `z` is the normal quantile of 1 - confidence."""
    at_least_one = max(errors, 1.0)
    extra = max(size - at_least_one, 0.0)
    if at_least_one + 0.5 < size:
        rate = (at_least_one + 0.5) / size
        spread = z * math.sqrt(rate * (1 - rate) / size + z * z / (4 * size * size))
        extra = size * (rate + z * z / (2 * size) + spread) / (1 + z * z / size) - at_least_one
    if errors < 1:
        with_none = size * (1 - confidence ** (1 / size))
        extra = with_none + errors * (extra - with_none)
    return errors + extra


@kernel
def _pessimistic_each(
    sizes: np.ndarray, errors: np.ndarray, confidence: float, z: float, charges: np.ndarray
) -> None:
    for at in range(len(sizes)):
        charges[at] = pessimistic(sizes[at], errors[at], confidence, z)


def _pays(
    tree: Tree, levels: list[np.ndarray], as_leaf: np.ndarray, test: np.ndarray, margin: float
) -> np.ndarray:
    """Which nodes' best subtree costs less than a leaf would."""
    best, pays = as_leaf.copy(), np.zeros(tree.size, bool)
    for level, below in zip(levels[-2::-1], levels[:0:-1], strict=True):
        nodes = level[tree.arity[level] > 0]
        subtree = test[nodes] + np.add.reduceat(best[below], tree.first[nodes] - below[0])
        pays[nodes] = subtree + margin < as_leaf[nodes]
        best[nodes] = np.where(pays[nodes], subtree, as_leaf[nodes])
    return pays


def _leaf_bits(tree: Tree) -> np.ndarray:
    sizes = tree.counts.sum(axis=1)
    rates = np.maximum((tree.counts > 0).sum(axis=1) - 1, 1)
    return sizes * entropy(tree.counts) + rates / 2 * np.log2(1 + sizes)


def _cut_bits(tree: Tree, settings: Settings) -> np.ndarray:
    cuts = np.minimum(np.diff(settings.offsets)[tree.attribute] - 2, tree.counts.sum(axis=1))
    grouping = np.maximum(tree.route_size - 2, 0) * (settings.branching in (SUBSETS, BINARY))
    return np.log2(np.where(tree.cut >= 0, np.maximum(cuts, 1), 1)) + grouping
