"""Choosing each open node's split. The result is a forest of stumps: the nodes, then their children."""

from typing import NamedTuple

import numpy as np

from id3spark.data.hashing import frozen
from id3spark.data.parcels import Parcel
from id3spark.jit import inner, kernel
from id3spark.learn.counts import count_row
from id3spark.learn.node_table import ALL, KNOWN, NodeTable, node_table, squeeze
from id3spark.learn.settings import Settings
from id3spark.learn.splits import FREE_BRANCHES, TIE, multiway, pool, shown_cut, threshold
from id3spark.model.tree import Stop, Tree, graft, leaves

_NO_SPLIT, _GAIN = int(Stop.NO_SPLIT), int(Stop.GAIN)
_ALL_BITS = np.uint64(2**64 - 1)


class Candidates(NamedTuple):
    """Each attribute's best split at the node in hand."""

    gain: np.ndarray
    merit: np.ndarray
    """What splits are ranked by; -inf where there is none."""
    branches: np.ndarray


class Children(NamedTuple):
    counts: np.ndarray
    route_code: np.ndarray
    route_branch: np.ndarray
    used: np.ndarray
    """How many children and routes are filled in."""


class Rows(NamedTuple):
    """Coded rows in order of node; those of node i are bounds[i] to bounds[i + 1]."""

    codes: np.ndarray
    labels: np.ndarray
    weights: np.ndarray
    bounds: np.ndarray


def search_table(nodes: Tree, table: np.ndarray, settings: Settings, kind: np.dtype) -> Tree:
    """Split lone leaves by their (nodes, bins, classes) counts, which are used up."""
    none = Rows(np.empty((0, 0), kind), np.empty(0, np.uint16), np.empty(0), np.empty(0, np.int64))
    return _stumps(nodes, table, none, np.full(nodes.size, settings.bins), settings)


def search_rows(nodes: Tree, block: Parcel, bounds: np.ndarray, settings: Settings) -> Tree:
    """Split lone leaves by their rows."""
    rows = Rows(block["codes"], block["label"], block.get("weight", np.empty(0)), bounds)
    return _stumps(nodes, np.zeros((1, settings.bins, settings.classes)), rows, np.diff(bounds), settings)


def _stumps(nodes: Tree, tables: np.ndarray, rows: Rows, sizes: np.ndarray, settings: Settings) -> Tree:
    attributes = len(settings.numeric)
    widest = np.diff(settings.offsets)[~settings.numeric].max(initial=3)
    room = int(np.minimum(sizes, widest).sum())
    children = Children(
        np.empty((room, settings.classes)),
        np.empty(room, np.int32),
        np.empty(room, np.int32),
        np.zeros(2, np.int64),
    )
    _search(
        nodes,
        tables,
        Rows(*map(frozen, rows)),
        Settings(*(frozen(part) if isinstance(part, np.ndarray) else part for part in settings)),  # type: ignore[arg-type]
        node_table(settings, int(sizes.max()) * attributes + 1),
        np.zeros(-(-settings.bins // 64), np.uint64),
        Candidates(np.empty(attributes), np.empty(attributes), np.empty(attributes, np.int64)),
        children,
    )
    born, routes = children.used
    below = leaves(children.counts[:born], np.repeat(nodes.depth + 1, nodes.arity), settings.ranks)
    stumps = graft(nodes, [(np.empty(0, np.int64), below)])
    return stumps._replace(
        route_code=children.route_code[:routes].copy(), route_branch=children.route_branch[:routes].copy()
    )


@kernel
def _search(
    nodes: Tree,
    tables: np.ndarray,
    rows: Rows,
    settings: Settings,
    table: NodeTable,
    touched: np.ndarray,
    found: Candidates,
    children: Children,
) -> None:
    """One kernel serves tables and rows, so that the search is compiled once."""
    for node in range(len(nodes.attribute)):
        dense = tables[0 if len(rows.bounds) else node]
        start, end = (rows.bounds[node], rows.bounds[node + 1]) if len(rows.bounds) else (0, 0)
        few = len(rows.bounds) > 0 and (end - start) * len(settings.numeric) < 2 * len(dense)
        for row in range(start, end):
            weight = rows.weights[row] if len(rows.weights) else 1.0
            count_row(rows.codes[row], rows.labels[row], weight, settings.offsets, dense)
            for attribute in range(len(settings.numeric) * few):
                at = np.uint64(settings.offsets[attribute] + rows.codes[row, attribute])
                touched[at >> np.uint64(6)] |= np.uint64(1) << (at & np.uint64(63))
        if not few:
            touched[:] = _ALL_BITS
        classes = squeeze(dense, touched, nodes.counts[node], settings, table)
        _try_attributes(table, classes, settings, found)
        _rank(found, nodes.candidates[node], nodes.gains[node])
        winner = nodes.candidates[node, 0]
        if winner < 0:
            nodes.stop[node] = _NO_SPLIT
        elif settings.min_gain > 0 and found.gain[winner] < settings.min_gain:
            nodes.stop[node] = _GAIN
        else:
            branches = found.branches[winner]
            if settings.guarded and branches > FREE_BRANCHES:
                low, high = table.starts[winner], table.starts[winner + 1]
                low += settings.fractional and table.codes[low] == 0
                branches = pool(table, low, high, classes) or branches
            _set_test(nodes, node, winner, branches, table, settings, children)
            _add_children(nodes, node, table, classes, settings, children)


@inner
def _try_attributes(table: NodeTable, classes: int, settings: Settings, found: Candidates) -> None:
    total = 0.0
    for k in range(classes):
        table.sums[ALL, k] = 0.0
        for at in range(table.starts[1]):
            table.sums[ALL, k] += table.counts[at * classes + k]
        total += table.sums[ALL, k] * table.class_weights[k]
    for attribute in range(len(found.gain)):
        low, high = table.starts[attribute], table.starts[attribute + 1]
        found.merit[attribute], found.branches[attribute] = -np.inf, 0
        if high - low < 2:
            continue
        for k in range(classes):
            table.sums[KNOWN, k] = table.sums[ALL, k] - table.counts[low * classes + k] * (
                table.codes[low] == 0
            )
        if settings.numeric[attribute]:
            removed, bits, branches = threshold(table, low, high, classes, settings)
        else:
            removed, bits, branches = multiway(table, low, high, classes, settings)
            bits *= settings.offsets[attribute + 1] - settings.offsets[attribute] - 1 > FREE_BRANCHES
        if branches:
            found.gain[attribute], found.branches[attribute] = max(removed, 0.0) / total, branches
            found.merit[attribute] = (removed - bits * settings.guarded) / total


@inner
def _rank(found: Candidates, ranked: np.ndarray, gains: np.ndarray) -> None:
    for rank in range(len(ranked)):
        best, merit = -1, -np.inf
        for attribute in range(len(found.merit)):
            if found.merit[attribute] > merit + TIE:
                best, merit = attribute, found.merit[attribute]
        if best < 0:
            break
        ranked[rank], gains[rank] = best, np.rint(found.gain[best] * 1e9) / 1e9
        found.merit[best] = -np.inf


@inner
def _set_test(
    nodes: Tree,
    node: int,
    attribute: int,
    branches: int,
    table: NodeTable,
    settings: Settings,
    children: Children,
) -> None:
    low, high = table.starts[attribute], table.starts[attribute + 1]
    known = low + (table.codes[low] == 0)
    nodes.attribute[node], nodes.arity[node] = attribute, branches
    nodes.first[node] = len(nodes.attribute) + children.used[0]
    if known > low and not settings.fractional:
        nodes.missing[node] = table.groups[low]
    if not settings.numeric[attribute]:
        nodes.route_start[node], nodes.route_size[node] = children.used[1], high - known
        for at in range(known, high):
            children.route_code[children.used[1]] = table.codes[at]
            children.route_branch[children.used[1]] = table.groups[at]
            children.used[1] += 1
    elif table.groups[high - 1] == 0:  # known against missing
        nodes.other[node] = 0
    else:
        while table.groups[known] == 0:
            known += 1
        edges = settings.edges[settings.offsets[attribute] :]
        nodes.cut[node] = shown_cut(edges, table.codes[known - 1], table.codes[known])


@inner
def _add_children(
    nodes: Tree, node: int, table: NodeTable, classes: int, settings: Settings, children: Children
) -> None:
    low, high = table.starts[nodes.attribute[node]], table.starts[nodes.attribute[node] + 1]
    counts = children.counts[children.used[0] : children.used[0] + nodes.arity[node]]
    children.used[0] += nodes.arity[node]
    counts[:] = 0.0
    shared = settings.fractional and table.codes[low] == 0
    known = 0.0
    for at in range(low + shared, high):
        known += table.sizes[at]
        for k in range(classes):
            counts[table.groups[at], table.classes[k]] += table.counts[at * classes + k]
    for branch in range(len(counts) * shared):
        share = counts[branch].sum() / known
        for k in range(classes):
            counts[branch, table.classes[k]] += share * table.counts[low * classes + k]
