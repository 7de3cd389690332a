"""Trying every attribute at one node, and ranking them."""

import math
from typing import NamedTuple

import numpy as np

from id3spark.jit import inner, separate
from id3spark.learn.criteria import mass, x_log_x
from id3spark.learn.groups import grouped
from id3spark.learn.node_table import ALL, KNOWN, NodeTable
from id3spark.learn.settings import TOLERANCE, Settings
from id3spark.learn.splits import FREE_BRANCHES, multiway, threshold

UNFIT = -1e6
"""Added to the merit of a split that C4.5 would not take."""


class Candidates(NamedTuple):
    """Each attribute's best split at the node in hand."""

    gain: np.ndarray
    charged: np.ndarray
    """The gain, less what the choice cost."""
    merit: np.ndarray
    """What splits are ranked by; -inf where there is none."""
    branches: np.ndarray


@separate
def try_attributes(
    table: NodeTable, classes: int, central: int, grouping: bool | None, settings: Settings, found: Candidates
) -> float:
    """Returns the node's weight. The attribute `central`, if any, is cut near its median.

    `grouping` is None for multiway splits. Numba then leaves the other searches out, and compiles in half the time.
    """
    total = 0.0
    for k in range(classes):
        table.sums[ALL, k] = 0.0
        for at in range(table.starts[1]):
            table.sums[ALL, k] += table.counts[at * classes + k]
        total += table.sums[ALL, k] * table.class_weights[k]
    per_bit = 1.0 * (settings.guarded or settings.strict)
    if settings.gini:  # what chance gains under Gini, for each bit that it gains under entropy
        per_bit *= (
            2
            * math.log(2)
            * mass(table.sums[ALL], table.class_weights, classes, True)
            / total
            / (classes - 1)
        )
    for attribute in range(len(found.gain)):
        low, high = table.starts[attribute], table.starts[attribute + 1]
        found.merit[attribute], found.branches[attribute] = -np.inf, 0
        if high - low < 2 or not settings.usable[attribute]:
            continue
        for k in range(classes):
            table.sums[KNOWN, k] = table.sums[ALL, k] - table.counts[low * classes + k] * (
                table.codes[low] == 0
            )
        many_valued = (
            settings.guarded
            and settings.offsets[attribute + 1] - settings.offsets[attribute] > FREE_BRANCHES + 1
        )
        if settings.numeric[attribute]:
            removed, bits, branches = threshold(table, low, high, classes, attribute == central, settings)
        elif grouping is None:
            removed, bits, branches = multiway(table, low, high, classes, settings)
            bits *= many_valued
        else:
            removed, bits, branches = grouped(table, low, high, classes, many_valued, settings)
        if branches:
            found.gain[attribute], found.branches[attribute] = max(removed, 0.0) / total, branches
            found.merit[attribute] = found.charged[attribute] = (removed - bits * per_bit) / total
    if settings.ratio:
        _by_gain_ratio(table, settings, found)
    return total


@inner
def _by_gain_ratio(table: NodeTable, settings: Settings, found: Candidates) -> None:
    """C4.5's rule: the highest ratio among the splits of at least average gain."""
    total, counted = 0.0, 0
    for attribute in range(len(found.gain)):
        out = settings.numeric[attribute] or found.charged[attribute] < -TOLERANCE
        out = out and found.charged[attribute] < TOLERANCE
        if found.branches[attribute] and settings.averaged[attribute] and not out:
            total, counted = total + found.charged[attribute], counted + 1
    for attribute in range(len(found.gain)):
        if found.branches[attribute]:
            gain = found.charged[attribute]
            ratio = gain / max(
                _split_information(table, attribute, found.branches[attribute], settings), 1e-12
            )
            fit = counted > 0 and gain >= total / counted - 1e-3 and ratio > TOLERANCE
            fit = fit and (gain > TOLERANCE or not settings.numeric[attribute])
            found.merit[attribute] = ratio if fit else UNFIT + gain


@inner
def _split_information(table: NodeTable, attribute: int, branches: int, settings: Settings) -> float:
    """Missing values that are shared out count as one more branch."""
    low, high = table.starts[attribute], table.starts[attribute + 1]
    sizes = table.keys[: branches + 1]
    sizes[:] = 0.0
    for at in range(low, high):
        sizes[branches if settings.fractional and table.codes[at] == 0 else table.groups[at]] += table.sizes[
            at
        ]
    spread = x_log_x(sizes.sum())
    for size in sizes:
        spread -= x_log_x(size)
    return spread / sizes.sum()


@inner
def rank(found: Candidates, tie: float, ranked: np.ndarray, gains: np.ndarray) -> float:
    """Fill in a node's candidates, best first. Returns the winner's merit."""
    top = -np.inf
    for place in range(len(ranked)):
        best, merit = -1, -np.inf
        for attribute in range(len(found.merit)):
            if found.merit[attribute] > merit + tie:
                best, merit = attribute, found.merit[attribute]
        if best < 0:
            break
        ranked[place], gains[place], top = best, np.rint(found.gain[best] * 1e9) / 1e9, max(top, merit)
        found.merit[best] = -np.inf
    return top
