"""Taking back the splits that only fit noise.

Two tests run from the leaves up, and a split stays if it passes either:

- errors: the subtree is expected to misclassify fewer rows than a leaf, by C4.5's pessimistic estimate;
- chance: the subtree and the labels given it take fewer bits to write than a leaf and its labels. This keeps
  a split whose class rates differ although both sides predict the same class.

A node's fate depends only on what is below it, so a task can prune its own subtrees.
"""

from statistics import NormalDist

import numpy as np

from id3spark.learn.settings import Settings
from id3spark.model.tree import Stop, Tree, cut_back, entropy, tidy

CUT_ERRORS = 0.05
"""Under `auto`, what a threshold must save for each bit that it took to choose it."""
MARGIN = 0.1
"""A subtree must save more errors than this."""


def prune(tree: Tree, settings: Settings, roots: int = 1) -> Tree:
    """The pruned tree, tidy."""
    tree = tidy(tree, roots)
    if not settings.prune_errors:
        return tree
    levels = tree.levels(roots)
    weighted = tree.counts * settings.class_weights
    sizes = weighted.sum(axis=1)
    errors = pessimistic_errors(sizes, sizes - weighted.max(axis=1), settings.confidence)
    worth = _pays(
        tree, levels, errors, CUT_ERRORS * settings.prune_chance * _cut_bits(tree, settings), MARGIN
    )
    if settings.prune_chance:
        worth |= _pays(
            tree,
            levels,
            _leaf_bits(tree),
            1 + np.log2(len(settings.numeric)) + _cut_bits(tree, settings),
            0.0,
        )
    return tidy(cut_back(tree, np.flatnonzero((tree.arity > 0) & ~worth), Stop.PRUNED), roots)


def pessimistic_errors(sizes: np.ndarray, errors: np.ndarray, confidence: float) -> np.ndarray:
    """The upper confidence limit on the errors of leaves with these weights and training errors."""
    z = NormalDist().inv_cdf(1 - confidence)
    at_least_one = np.maximum(errors, 1)
    rate = np.minimum((at_least_one + 0.5) / sizes, 1)
    spread = z * np.sqrt(rate * (1 - rate) / sizes + z * z / (4 * sizes * sizes))
    wilson = sizes * (rate + z * z / (2 * sizes) + spread) / (1 + z * z / sizes)
    extra = np.where(rate < 1, wilson - at_least_one, np.maximum(sizes - at_least_one, 0))
    with_none = sizes * (1 - confidence ** (1 / sizes))
    return errors + np.where(errors < 1, with_none + errors * (extra - with_none), extra)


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
    return np.log2(np.where(tree.cut >= 0, np.maximum(cuts, 1), 1))
