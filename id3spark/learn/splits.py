"""The best split on one attribute.

Each function takes the attribute's entries of a node table, [low, high), with the class counts of all of
them in `sums[ALL]` and of the known values in `sums[KNOWN]`. It sets each entry's branch, and returns the
impurity mass removed, the bits that the choice cost, and the number of branches (0 if there is no split).
"""

import math

import numpy as np

from id3spark.jit import inner
from id3spark.learn.criteria import mass, x_log_x
from id3spark.learn.node_table import ALL, KNOWN, LEFT, RIGHT, NodeTable
from id3spark.learn.settings import TOLERANCE, Settings

FREE_BRANCHES = 12
"""An attribute with more values than this is charged for each branch, so that it can't win by chance."""
TIE = 1e-11
"""Gains this close are equal, and the first wins."""


@inner
def _mass_to_divide(table: NodeTable, low: int, known: int, classes: int, settings: Settings) -> float:
    """The gain of a split that left every known value's branch pure."""
    if settings.fractional or known == low:
        return mass(table.sums[KNOWN], table.class_weights, classes)
    missing = mass(table.counts[low * classes :], table.class_weights, classes)
    return mass(table.sums[ALL], table.class_weights, classes) - missing


@inner
def multiway(
    table: NodeTable, low: int, high: int, classes: int, settings: Settings
) -> tuple[float, float, int]:
    known = low + (table.codes[low] == 0)
    removed = _mass_to_divide(table, low, known, classes, settings)
    branches, large = high - known, 0
    for at in range(known, high):
        removed -= mass(table.counts[at * classes :], table.class_weights, classes)
        large += table.sizes[at] >= settings.min_leaf - TOLERANCE
        table.groups[at] = at - known
    if known > low and not settings.fractional:
        table.groups[low] = branches
        branches += 1
        large += table.sizes[low] >= settings.min_leaf - TOLERANCE
    return removed, (branches - 1) * (classes - 1) / math.log(2), branches if large >= 2 else 0


@inner
def pool(table: NodeTable, low: int, high: int, classes: int) -> int:
    """Let the values of a many-valued split that can't be told from the node share its last branch.

    Apart, they would be too small to split on anything else. Returns the number of branches.
    """
    total = table.sums[ALL, :classes].sum()
    kept = 0
    for at in range(low, high):
        size, saved = table.sizes[at], 0.0
        for k in range(classes):
            count = table.counts[at * classes + k]
            if count > 0:
                saved += count * math.log2(count * total / (size * table.sums[ALL, k]))
        apart = size * FREE_BRANCHES >= total or saved > (classes - 1) / 2 * math.log2(1 + size) + 1
        table.pooled[at] = not apart
        kept += apart
    if kept == 0 or kept >= high - low - 1:
        return 0
    branch = 0
    for at in range(low, high):
        table.groups[at] = kept if table.pooled[at] else branch
        branch += not table.pooled[at]
    return kept + 1


@inner
def best_cut(
    table: NodeTable, low: int, high: int, classes: int, least: float, sizes: tuple[float, float]
) -> tuple[float, int, int]:
    """Move entries from `sums[RIGHT]` to `sums[LEFT]`, whose weights start as `sizes`.

    Returns the least mass that a cut leaves, the last entry left of that cut, and how many cuts leave
    `least` weight on each side.
    """
    left, right = table.sums[LEFT], table.sums[RIGHT]
    left_size, right_size = sizes
    left_total = right_total = 0.0
    for k in range(classes):
        left[k] *= table.class_weights[k]
        right[k] *= table.class_weights[k]
        left_total += left[k]
        right_total += right[k]
    tie = TIE * (left_total + right_total)
    best, best_at, cuts = np.inf, -1, 0
    for at in range(low, high - 1):
        terms = 0.0
        for k in range(classes):
            moved = table.counts[at * classes + k] * table.class_weights[k]
            left[k] += moved
            right[k] -= moved
            left_total += moved
            right_total -= moved
            terms += x_log_x(left[k]) + x_log_x(right[k])
        left_size += table.sizes[at]
        right_size -= table.sizes[at]
        if min(left_size, right_size) >= least - TOLERANCE:
            cuts += 1
            left_over = x_log_x(left_total) + x_log_x(right_total) - terms
            if left_over < best - tie:
                best, best_at = left_over, at
    return best, best_at, cuts


@inner
def threshold(
    table: NodeTable, low: int, high: int, classes: int, settings: Settings
) -> tuple[float, float, int]:
    known = low + (table.codes[low] == 0)
    own_branch = known > low and not settings.fractional
    whole = _mass_to_divide(table, low, known, classes, settings)
    size = 0.0
    for k in range(classes):
        table.sums[LEFT, k], table.sums[RIGHT, k] = 0.0, table.sums[KNOWN, k]
        size += table.sums[KNOWN, k]
    left_over, last, cuts = best_cut(table, known, high, classes, settings.min_leaf, (0.0, size))
    removed, bits, branches = whole - left_over, math.log2(max(cuts, 1)), (2 + own_branch) * (cuts > 0)
    bits += own_branch * (classes - 1) / math.log(2)
    if own_branch and min(size, table.sizes[low]) >= settings.min_leaf - TOLERANCE:
        presence = whole - mass(table.sums[KNOWN], table.class_weights, classes)
        if cuts == 0 or (settings.guarded and presence >= removed - bits and presence > bits):
            removed, bits, branches, last = presence, 0.0, 2, high - 1
    for at in range(known, high):
        table.groups[at] = at > last
    if own_branch:
        table.groups[low] = branches - 1
    return removed, bits, branches


@inner
def shown_cut(edges: np.ndarray, below: int, above: int) -> int:
    """The code of the largest candidate value that is not above the midpoint of two bins."""
    middle = edges[below] / 2 + edges[above] / 2
    while above - below > 1:
        between = (below + above) >> 1
        if edges[between] <= middle:
            below = between
        else:
            above = between
    return below
