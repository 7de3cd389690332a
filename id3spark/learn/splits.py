"""The best split on one attribute: a branch for each value, or a threshold.

Each function takes the attribute's entries of a node table, [low, high), and sets each one's branch. The class
counts of all of them are in `sums[ALL]`, and of the known values in `sums[KNOWN]`. It returns a Split: the
impurity mass removed, the bits that the choice cost, and the number of branches, which is 0 if there is none.
"""

import math

import numpy as np

from id3spark.jit import inner, separate
from id3spark.learn.criteria import mass, mass_of, term
from id3spark.learn.node_table import ALL, KNOWN, LEFT, RIGHT, NodeTable
from id3spark.learn.settings import BINARY, TOLERANCE, Settings

Split = tuple[float, float, int]
FREE_BRANCHES = 12
"""An attribute with more values than this is charged for each branch, so that it can't win by chance."""


@inner
def branch_bits(classes: int) -> float:
    return (classes - 1) / math.log(2)


@inner
def multiway(table: NodeTable, low: int, high: int, classes: int, settings: Settings) -> Split:
    missing = table.codes[low] == 0
    first = low + (missing and settings.fractional)
    removed = mass(
        table.sums[KNOWN if settings.fractional else ALL], table.class_weights, classes, settings.gini
    )
    large = 0
    for at in range(first, high):
        removed -= mass(table.counts[at * classes :], table.class_weights, classes, settings.gini)
        large += table.sizes[at] >= settings.min_leaf - TOLERANCE
        table.groups[at] = at - low - missing
    if missing:
        table.groups[low] = high - low - 1
    return removed, (high - first - 1) * branch_bits(classes), high - first if large >= 2 else 0


@separate
def pool(table: NodeTable, low: int, high: int, classes: int) -> int:
    """Let the values of a many-valued split that can't be told from the node share its last branch.

    Apart, they would be too small to split on anything else. Returns the number of branches, or 0 to pool none.
    """
    total = table.sums[ALL, :classes].sum()
    kept = 0
    for at in range(low, high):
        size, saved = table.sizes[at], 0.0
        for k in range(classes):
            count = table.counts[at * classes + k]
            if count > 0:
                saved += count * math.log2(count * total / (size * table.sums[ALL, k]))
        table.keys[at] = size * FREE_BRANCHES >= total or saved > (classes - 1) / 2 * math.log2(1 + size) + 1
        kept += table.keys[at] > 0
    if kept == 0 or kept >= high - low - 1:
        return 0
    branch = 0
    for at in range(low, high):
        table.groups[at] = branch if table.keys[at] else kept
        branch += table.keys[at] > 0
    return kept + 1


@inner
def best_cut(
    table: NodeTable, low: int, high: int, classes: int, least: float, settings: Settings
) -> tuple[float, int, int]:
    """Move entries, in the table's `order`, from `sums[RIGHT]` to `sums[LEFT]`.

    Returns the least mass that a cut leaves, the last place left of that cut, and how many cuts leave `least`
    weight on each side.
    """
    left, right, gini = table.sums[LEFT], table.sums[RIGHT], settings.gini
    left_size = right_size = left_total = right_total = 0.0
    for k in range(classes):
        left_size += left[k]
        right_size += right[k]
        left[k] *= table.class_weights[k]
        right[k] *= table.class_weights[k]
        left_total += left[k]
        right_total += right[k]
    tie = settings.tie * (left_total + right_total)
    best, best_place, cuts = np.inf, -1, 0
    for place in range(low, high - 1):
        at = table.order[place]
        left_terms = right_terms = 0.0
        for k in range(classes):
            moved = table.counts[np.uint64(at * classes + k)] * table.class_weights[k]
            left[k] += moved
            right[k] -= moved
            left_total += moved
            right_total -= moved
            left_terms += term(left[k], gini)
            right_terms += term(right[k], gini)
        left_size += table.sizes[at]
        right_size -= table.sizes[at]
        if min(left_size, right_size) >= least - TOLERANCE:
            cuts += 1
            left_over = mass_of(left_total, left_terms, gini) + mass_of(right_total, right_terms, gini)
            if left_over < best - tie:
                best, best_place = left_over, place
    return best, best_place, cuts


@inner
def threshold(
    table: NodeTable, low: int, high: int, classes: int, central: bool, settings: Settings
) -> Split:
    """`central` keeps to the cuts near the median."""
    known = low + (table.codes[low] == 0)
    placed = known > low and not settings.fractional  # the missing rows need a branch
    joined = placed and settings.branching >= BINARY  # and it must be one of the two
    size = table.sums[KNOWN, :classes].sum()
    least = max(settings.min_leaf, 0.45 * size * central)
    if settings.strict:
        least = max(least, min(0.1 * size / len(settings.class_weights), 25))
    whole = mass(table.sums[ALL if placed else KNOWN], table.class_weights, classes, settings.gini)
    apart = (
        mass(table.counts[low * classes :], table.class_weights, classes, settings.gini) if placed else 0.0
    )
    removed, last, cuts, missing_branch = -np.inf, -1, 0, 2
    for side in range(1 + joined):
        for k in range(classes):
            missing = table.counts[low * classes + k] * joined
            table.sums[LEFT, k], table.sums[RIGHT, k] = (
                missing * (1 - side),
                table.sums[KNOWN, k] + missing * side,
            )
        left_over, place, tried = best_cut(table, known, high, classes, least, settings)
        cuts += tried
        if whole - left_over - apart * (not joined) > removed + settings.tie * size:
            removed, last, missing_branch = (
                whole - left_over - apart * (not joined),
                place,
                side if joined else 2,
            )
    branches = (2 + (placed and not joined)) * (cuts > 0)
    bits = math.log2(max(cuts, 1)) + (branches == 3) * branch_bits(classes)
    if placed and min(size, table.sizes[low]) >= settings.min_leaf - TOLERANCE:
        presence = whole - apart - mass(table.sums[KNOWN], table.class_weights, classes, settings.gini)
        simpler = settings.guarded and not settings.gini and presence >= removed - bits and presence > bits
        if cuts == 0 or presence > removed + TOLERANCE or simpler:
            removed, bits, branches, last, missing_branch = presence, 0.0, 2, high - 1, 1
    for at in range(known, high):
        table.groups[at] = at > last
    if placed:
        table.groups[low] = missing_branch
    return removed, bits, branches


@inner
def shown_cut(edges: np.ndarray, below: int, above: int) -> int:
    """The code of the largest candidate value that is not above the midpoint of two bins."""
    middle = edges[below] / 2 + edges[above] / 2
    middle += 4e-16 * abs(middle)  # 0.15 lies midway between 0.1 and 0.2, however they round
    while above - below > 1:
        between = (below + above) >> 1
        if edges[between] <= middle:
            below = between
        else:
            above = between
    return below
