"""Splits in which several values of a categorical attribute share a branch. See `splits` for the conventions.

Unless missing values are shared out, they count as one more value here.
"""

import math

import numpy as np

from id3spark.jit import inner, separate
from id3spark.learn.criteria import mass, mass_of, term, x_log_x
from id3spark.learn.node_table import ALL, GROUPS, KNOWN, LEFT, MOST_GROUPS, RIGHT, NodeTable
from id3spark.learn.settings import BINARY, TOLERANCE, VALUE, Settings
from id3spark.learn.splits import FREE_BRANCHES, Split, best_cut, branch_bits

EVERY_GROUPING = 10
"""With three classes or more, every two-way grouping of this many values is tried."""
MERGE_BITS = 1.0
"""What a branch of a grouped split must earn."""


@separate
def grouped(
    table: NodeTable, low: int, high: int, classes: int, many_valued: bool, settings: Settings
) -> Split:
    low += settings.fractional and table.codes[low] == 0
    if high - low < 2:
        return 0.0, 0.0, 0
    sums = table.sums[KNOWN if settings.fractional else ALL]
    whole = mass(sums, table.class_weights, classes, settings.gini)
    bits = (high - low - 1) * branch_bits(classes) * 0.75 * many_valued
    if settings.branching == VALUE:
        left_over, branches = _one_against_the_rest(table, low, high, classes, sums, settings), 2
        bits = math.log2(high - low) * many_valued
    elif settings.branching == BINARY and (classes == 2 or high - low > EVERY_GROUPING):
        left_over, branches = _best_ordered(table, low, high, classes, sums, settings), 2
    elif settings.branching == BINARY:
        left_over, branches = _best_of_all(table, low, high, classes, sums, settings), 2
    else:
        left_over, branches = _merged(table, low, high, classes, sums, whole - bits, settings)
    if left_over == np.inf:
        return 0.0, 0.0, 0
    if settings.branching != VALUE:
        _number_in_order(table, low, high)
    return whole - left_over, bits, branches


@inner
def _two_masses(
    table: NodeTable, side: np.ndarray, sums: np.ndarray, classes: int, settings: Settings
) -> float:
    """The mass of `side` and of the rest, or infinity if either is too light."""
    size = rest = total = other = terms = other_terms = 0.0
    for k in range(classes):
        size += side[k]
        rest += sums[k] - side[k]
        here, there = side[k] * table.class_weights[k], (sums[k] - side[k]) * table.class_weights[k]
        total, terms = total + here, terms + term(here, settings.gini)
        other, other_terms = other + there, other_terms + term(there, settings.gini)
    if min(size, rest) < settings.min_leaf - TOLERANCE:
        return np.inf
    return mass_of(total, terms, settings.gini) + mass_of(other, other_terms, settings.gini)


@separate
def _one_against_the_rest(
    table: NodeTable, low: int, high: int, classes: int, sums: np.ndarray, settings: Settings
) -> float:
    best, chosen, tie = np.inf, low, settings.tie * sums[:classes].sum()
    for at in range(low, high):
        left_over = _two_masses(table, table.counts[at * classes :], sums, classes, settings)
        if left_over < best - tie:
            best, chosen = left_over, at
    for at in range(low, high):
        table.groups[at] = at != chosen
    return best


@separate
def _best_of_all(
    table: NodeTable, low: int, high: int, classes: int, sums: np.ndarray, settings: Settings
) -> float:
    """In Gray code's order, so that one value changes sides at a time."""
    side = table.sums[LEFT]
    side[:classes] = 0.0
    best, chosen, tie = np.inf, 0, settings.tie * sums[:classes].sum()
    for step in range(1, 1 << (high - low - 1)):
        members, moved = step ^ (step >> 1), 0
        while not step >> moved & 1:
            moved += 1
        for k in range(classes):
            side[k] += table.counts[(low + moved) * classes + k] * (2 * (members >> moved & 1) - 1)
        left_over = _two_masses(table, side, sums, classes, settings)
        if left_over < best - tie:
            best, chosen = left_over, members
    for at in range(low, high):
        table.groups[at] = chosen >> (at - low) & 1
    return best


@separate
def _best_ordered(
    table: NodeTable, low: int, high: int, classes: int, sums: np.ndarray, settings: Settings
) -> float:
    """Cut the values in order of a class's rate. With two classes that finds the best grouping."""
    best, tie = np.inf, settings.tie * sums[:classes].sum()
    for by in range(classes if classes > 2 else 1):
        if classes > FREE_BRANCHES and sums[by] * classes < sums[:classes].sum():
            continue  # with many classes, only the commoner ones
        _sort_by_rate(table, low, high, classes, by)
        for k in range(classes):
            table.sums[LEFT, k], table.sums[RIGHT, k] = 0.0, sums[k]
        left_over, last, _ = best_cut(table, low, high, classes, settings.min_leaf, settings)
        if left_over < best - tie:
            best = left_over
            for place in range(low, high):
                table.groups[table.order[place]] = place > last
    return best


@separate
def _merged(
    table: NodeTable, low: int, high: int, classes: int, sums: np.ndarray, whole: float, settings: Settings
) -> tuple[float, int]:
    """Merge the two groups that differ least until two are left, and keep the stage with the best gain ratio."""
    groups = count = _starting_groups(table, low, high, classes, sums)
    rows, owner, chosen = table.sums[GROUPS:], table.owners[0], table.owners[1]
    masses, sizes = table.group_figures[0], table.group_figures[1]
    for group in range(groups):
        owner[group] = group
        masses[group] = mass(rows[group], table.class_weights, classes, settings.gini)
        sizes[group] = rows[group, :classes].sum()
    best, kept_mass, kept = -np.inf, np.inf, 0
    while True:
        left_over, spread, large = 0.0, x_log_x(sums[:classes].sum()), 0
        for group in range(groups):
            if owner[group] == group:
                left_over += masses[group]
                spread -= x_log_x(sizes[group])
                large += sizes[group] >= settings.min_leaf - TOLERANCE
        merit = whole - left_over - (count - 2) * MERGE_BITS * (not settings.gini)
        merit = merit / spread if merit > 0 else merit
        if large >= 2 and merit >= best - settings.tie:
            best, kept_mass, kept = merit, left_over, count
            for group in range(groups):
                chosen[group] = owner[group]
        if count <= 2:
            break
        _merge_closest(table, groups, classes, settings)
        count -= 1
    for at in range(low, high if kept else low):
        table.groups[at] = chosen[table.groups[at]]
    return kept_mass, kept


@inner
def _starting_groups(table: NodeTable, low: int, high: int, classes: int, sums: np.ndarray) -> int:
    """A group for each value or, where there are too many, for each run of values with similar rates."""
    rows, group, passed, total = table.sums[GROUPS:], -1, 0.0, sums[:classes].sum()
    few, commonest, band = high - low <= MOST_GROUPS, 0, -1
    if not few:
        for k in range(classes):
            commonest = k if sums[k] > sums[commonest] else commonest
        _sort_by_rate(table, low, high, classes, commonest)
    for place in range(low, high):
        at = table.order[place]
        now = (
            place if few else min(int((passed + table.sizes[at] / 2) / total * MOST_GROUPS), MOST_GROUPS - 1)
        )
        if now != band:
            group, band = group + 1, now
            rows[group, :classes] = 0.0
        passed += table.sizes[at]
        table.groups[at] = group
        for k in range(classes):
            rows[group, k] += table.counts[at * classes + k]
    return group + 1


@inner
def _merge_closest(table: NodeTable, groups: int, classes: int, settings: Settings) -> None:
    rows, owner, both = table.sums[GROUPS:], table.owners[0], table.sums[LEFT]
    masses, sizes = table.group_figures[0], table.group_figures[1]
    least, first, second = np.inf, 0, 0
    for a in range(groups):
        for b in range(a + 1, groups if owner[a] == a else 0):
            if owner[b] == b:
                for k in range(classes):
                    both[k] = rows[a, k] + rows[b, k]
                lost = mass(both, table.class_weights, classes, settings.gini) - masses[a] - masses[b]
                if lost < least - 1e-9:
                    least, first, second = lost, a, b
    for k in range(classes):
        rows[first, k] += rows[second, k]
    masses[first] += masses[second] + least
    sizes[first] += sizes[second]
    for group in range(groups):
        owner[group] = first if owner[group] == second else owner[group]


@inner
def _number_in_order(table: NodeTable, low: int, high: int) -> None:
    """Number the branches by their first value, taking a missing value last."""
    numbers, used = table.owners[0], 0
    numbers[:] = -1
    for step in range(high - low):
        at = low + (step + (table.codes[low] == 0)) % (high - low)
        if numbers[table.groups[at]] < 0:
            numbers[table.groups[at]] = used
            used += 1
        table.groups[at] = numbers[table.groups[at]]


@separate
def _sort_by_rate(table: NodeTable, low: int, high: int, classes: int, by: int) -> None:
    """A Shell sort of `order`, which needs no memory of its own."""
    for at in range(low, high):
        table.order[at], table.keys[at] = at, table.counts[at * classes + by] / table.sizes[at]
    gap = high - low
    while gap > 1:
        gap = max(gap * 5 // 11, 1)
        for start in range(low + gap, high):
            moving, place = table.order[start], start
            while place >= low + gap and table.keys[table.order[place - gap]] > table.keys[moving]:
                table.order[place] = table.order[place - gap]
                place -= gap
            table.order[place] = moving
