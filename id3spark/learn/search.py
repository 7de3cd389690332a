"""Choosing each open node's split. The result is a forest of stumps: the nodes, then their children."""

from typing import NamedTuple

import numpy as np

from id3spark.data.hashing import frozen
from id3spark.data.parcels import Parcel
from id3spark.jit import inner, kernel, separate
from id3spark.learn.choice import UNFIT, Candidates, rank, try_attributes
from id3spark.learn.counts import count_row
from id3spark.learn.node_table import NodeTable, node_table, squeeze
from id3spark.learn.settings import MULTIWAY, VALUE, Settings
from id3spark.learn.splits import FREE_BRANCHES, pool, shown_cut
from id3spark.model.tree import Stop, Tree, graft, leaves

_NO_SPLIT, _GAIN = int(Stop.NO_SPLIT), int(Stop.GAIN)
_WIDTHS = np.uint8, np.uint16, np.uint32
_ALL_BITS = np.uint64(2**64 - 1)


class Searched(NamedTuple):
    stumps: Tree
    removed: np.ndarray
    """(nodes,) the impurity mass that each node's split removes, less its charge."""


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


def search_table(nodes: Tree, table: np.ndarray, forced: np.ndarray | None, settings: Settings) -> Searched:
    """Split leaves by their (nodes, bins, classes) counts.

    `forced` has an attribute for each node, or -1. Adding the number of attributes asks for a cut near the median.
    """
    none = Rows(np.empty((0, 0), np.uint8), np.empty(0, np.uint16), np.empty(0), np.empty(0, np.int64))
    return _stumps(nodes, table.copy(), none, np.full(nodes.size, settings.bins), forced, settings)


def search_rows(
    nodes: Tree, block: Parcel, bounds: np.ndarray, forced: np.ndarray | None, settings: Settings
) -> Searched:
    """Split leaves by their rows."""
    rows = Rows(block["codes"], block["label"], block.get("weight", np.empty(0)), bounds)
    return _stumps(
        nodes, np.zeros((1, settings.bins, settings.classes)), rows, np.diff(bounds), forced, settings
    )


def _stumps(
    nodes: Tree,
    tables: np.ndarray,
    rows: Rows,
    sizes: np.ndarray,
    forced: np.ndarray | None,
    settings: Settings,
) -> Searched:
    nodes, removed = leaves(nodes.counts, nodes.depth, settings.ranks), np.zeros(nodes.size)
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
        Rows(*map(frozen, rows._replace(codes=np.empty(0)))),
        tuple(frozen(rows.codes if rows.codes.dtype == kind else np.empty((0, 0), kind)) for kind in _WIDTHS),
        settings.frozen(),
        np.full(nodes.size, -1, np.int32) if forced is None else forced.astype(np.int32),
        None if settings.branching == MULTIWAY else True,
        node_table(settings, int(sizes.max(initial=0)) * attributes + 1),
        np.zeros(-(-settings.bins // 64), np.uint64),
        Candidates(
            np.empty(attributes), np.empty(attributes), np.empty(attributes), np.empty(attributes, np.int64)
        ),
        children,
        removed,
    )
    born, routes = children.used
    below = leaves(children.counts[:born], np.repeat(nodes.depth + 1, nodes.arity), settings.ranks)
    stumps = graft(nodes, [(np.empty(0, np.int64), below)])
    routed = {
        "route_code": children.route_code[:routes].copy(),
        "route_branch": children.route_branch[:routes].copy(),
    }
    return Searched(stumps._replace(**routed), removed)


@kernel
def _search(
    nodes: Tree,
    tables: np.ndarray,
    rows: Rows,
    codes: tuple[np.ndarray, np.ndarray, np.ndarray],
    settings: Settings,
    forced: np.ndarray,
    grouping: bool | None,
    table: NodeTable,
    touched: np.ndarray,
    found: Candidates,
    children: Children,
    removed: np.ndarray,
) -> None:
    """One kernel serves tables, and rows with `codes` in any one of the widths, so that it is compiled once."""
    least = (UNFIT / 2 if settings.ratio else settings.tie) if settings.strict else -np.inf
    for node in range(len(nodes.attribute)):
        dense = tables[0 if len(rows.bounds) else node]
        start, end = (rows.bounds[node], rows.bounds[node + 1]) if len(rows.bounds) else (0, 0)
        few = len(rows.bounds) > 0 and (end - start) * len(settings.numeric) < 2 * len(dense)
        if len(codes[0]):
            _count_rows(codes[0], rows, start, end, few, settings.offsets, dense, touched)
        elif len(codes[1]):
            _count_rows(codes[1], rows, start, end, few, settings.offsets, dense, touched)
        else:
            _count_rows(codes[2], rows, start, end, few, settings.offsets, dense, touched)
        if not few:
            touched[:] = _ALL_BITS
        classes = squeeze(dense, touched, nodes.counts[node], settings, table)
        if classes < 2 or table.starts[1] == 0:  # its rows were fractions too small to keep
            nodes.stop[node] = _NO_SPLIT
            continue
        weight = try_attributes(table, classes, forced[node] - len(found.gain), grouping, settings, found)
        if forced[node] >= 0 and found.branches[forced[node] % len(found.gain)]:
            found.merit[forced[node] % len(found.gain)] = np.inf
        merit = rank(found, settings.tie, nodes.candidates[node], nodes.gains[node])
        winner = nodes.candidates[node, 0]
        if winner < 0:
            nodes.stop[node] = _NO_SPLIT
        elif merit <= least or (
            forced[node] < 0
            and (found.gain[winner] < settings.min_gain or found.charged[winner] * weight < settings.min_bits)
        ):
            nodes.stop[node] = _GAIN
        else:
            removed[node], branches = found.charged[winner] * weight, found.branches[winner]
            if settings.guarded and settings.branching == MULTIWAY and branches > FREE_BRANCHES:
                low, high = table.starts[winner], table.starts[winner + 1]
                low += settings.fractional and table.codes[low] == 0
                branches = pool(table, low, high, classes) or branches
            _set_test(nodes, node, winner, branches, table, settings, children)
            _add_children(nodes, node, table, classes, settings, children)


@separate
def _count_rows(
    codes: np.ndarray,
    rows: Rows,
    start: int,
    end: int,
    few: bool,
    offsets: np.ndarray,
    dense: np.ndarray,
    touched: np.ndarray,
) -> None:
    for row in range(start, end):
        count_row(
            codes[row], rows.labels[row], rows.weights[row] if len(rows.weights) else 1.0, offsets, dense
        )
        for attribute in range(codes.shape[1] * few):
            at = np.uint64(offsets[attribute] + codes[row, attribute])
            touched[at >> np.uint64(6)] |= np.uint64(1) << (at & np.uint64(63))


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
        nodes.route_start[node] = children.used[1]
        nodes.other[node] = 1 if settings.branching == VALUE else -1
        for at in range(known, high):
            if table.groups[at] != nodes.other[node]:
                children.route_code[children.used[1]] = table.codes[at]
                children.route_branch[children.used[1]] = table.groups[at]
                children.used[1] += 1
        nodes.route_size[node] = children.used[1] - nodes.route_start[node]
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
