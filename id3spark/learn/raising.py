"""C4.5's pruning with subtree raising, which needs the rows and not just their counts.

From the leaves up, each node compares three pessimistic charges: as a leaf; as it is; and with its heaviest
child in its place, given all of its rows. A raised child is pruned again.

One walk does both jobs. In a trial walk it only adds up the charges of the leaves that the rows reach. Rows can
meet a test that has no branch for their value. Each such value is charged as a leaf, and becomes one at the end.
"""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from id3spark.data.hashing import frozen
from id3spark.data.parcels import Parcel
from id3spark.jit import inner, kernel, separate
from id3spark.learn.prune import MARGIN, pessimistic
from id3spark.learn.settings import TOLERANCE, Settings
from id3spark.model.routing import branch_of
from id3spark.model.tree import Stop, Tree, add_leaves, tidy

RAISING_ROWS = 100_000
"""Heavier nodes are pruned by their counts alone. It is fixed, so the tree doesn't depend on the hand-over."""
_PRUNE, _TRY, _LIST = range(3)
_NODE, _LOW, _HIGH, _MODE, _STAGE, _PARENT, _TOP = range(7)
_AS_LEAF, _BELOW, _RAISED, _LARGEST_STRAY = range(4)
_PRUNED = int(Stop.PRUNED)


class Work(NamedTuple):
    rows: np.ndarray
    weights: np.ndarray
    """With `rows`, a stack of the rows at each node on the path, and at their siblings."""
    frames: np.ndarray
    figures: np.ndarray
    slots: np.ndarray
    """(branches + codes, 2) for the node being split: each slot's rows, and where the next one goes."""
    shares: np.ndarray
    counts: np.ndarray
    strays: np.ndarray
    """Rows of (node, code, class counts...)."""


def prune_and_raise(forest: Tree, block: Parcel, bounds: np.ndarray, settings: Settings) -> Tree:
    """A tidy forest, and its roots' rows in order of root."""
    roots, widest = len(bounds) - 1, int(np.diff(settings.offsets).max()) + int(forest.arity.max())
    z, room = NormalDist().inv_cdf(1 - settings.confidence), 16 * int(np.diff(bounds).max()) + 1000
    while True:
        tree = Tree(*(array.copy() for array in forest))
        work = Work(
            *(np.empty(room, np.int32), np.empty(room)),
            *(np.empty((room + tree.size, 7), np.int32), np.empty((room + tree.size, 4))),
            *(np.zeros((widest, 2), np.int64), np.zeros(widest), np.empty(settings.classes)),
            np.empty((room // 8, 2 + settings.classes)),
        )
        data = (block["codes"], block["label"], block.get("weight", np.empty(0)), bounds)
        strays = _prune_roots(tree, *map(frozen, data), settings.frozen(), z, work)
        if strays >= 0:
            found = work.strays[:strays]
            return tidy(
                add_leaves(tree, found[:, 0].astype(int), found[:, 1].astype(int), found[:, 2:]), roots
            )
        room *= 4


@kernel
def _prune_roots(
    tree: Tree,
    codes: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    bounds: np.ndarray,
    settings: Settings,
    z: float,
    work: Work,
) -> int:
    """Returns the number of stray values, or -1 if there was too little room."""
    strays = 0
    for root in range(len(bounds) - 1):
        size = bounds[root + 1] - bounds[root]
        for at in range(size):
            work.rows[at] = bounds[root] + at
            work.weights[at] = weights[bounds[root] + at] if len(weights) else 1.0
        for mode in (_PRUNE, _LIST):
            if strays >= 0 and size:
                strays = _walk(tree, codes, labels, root, size, mode, strays, settings, z, work)
    return strays


@inner
def _push(work: Work, frame: int, node: int, low: int, high: int, mode: int, parent: int) -> int:
    each = work.frames[frame]
    each[_NODE], each[_LOW], each[_HIGH], each[_MODE], each[_STAGE], each[_PARENT] = (
        node,
        low,
        high,
        mode,
        0,
        parent,
    )
    return frame + 1


@separate
def _walk(
    tree: Tree,
    codes: np.ndarray,
    labels: np.ndarray,
    root: int,
    size: int,
    mode: int,
    strays: int,
    settings: Settings,
    z: float,
    work: Work,
) -> int:
    """A node's frame comes up three times: to split its rows, to try its heaviest child, and to decide."""
    depth, top = _push(work, 0, root, 0, size, mode, -1), size
    while depth:
        at = depth - 1
        frame, figures = work.frames[at], work.figures[at]
        node, low, high, mode = frame[_NODE], frame[_LOW], frame[_HIGH], frame[_MODE]
        frame[_STAGE] += 1
        if frame[_STAGE] == 1:
            frame[_TOP] = top
            figures[_AS_LEAF] = _charge(labels, low, high, settings, z, work)
            figures[_BELOW] = figures[_RAISED] = figures[_LARGEST_STRAY] = 0.0
            for k in range(len(work.counts) if mode == _PRUNE else 0):
                tree.counts[node, k] = work.counts[k]
            if tree.arity[node]:
                depth, top, strays = _split(tree, codes, labels, at, top, strays, settings, z, work)
                if strays < 0:
                    return -1
                continue
        top, charge = frame[_TOP], figures[_BELOW] if tree.arity[node] else figures[_AS_LEAF]
        if mode == _PRUNE and tree.arity[node]:
            heaviest = _heaviest_test(tree, node, figures[_LARGEST_STRAY])
            if frame[_STAGE] == 2 and heaviest >= 0:
                depth = _push(work, depth, heaviest, low, high, _TRY, at)
                continue
            raised = figures[_RAISED] if heaviest >= 0 else figures[_AS_LEAF]
            if figures[_AS_LEAF] < min(charge, raised) + MARGIN + TOLERANCE:
                tree.attribute[node] = tree.cut[node] = tree.missing[node] = tree.other[node] = -1
                tree.arity[node], tree.route_size[node], tree.stop[node] = 0, 0, _PRUNED
                charge = figures[_AS_LEAF]
            elif raised < charge + MARGIN + TOLERANCE:
                _take_test(tree, node, heaviest)
                frame[_STAGE] = 0
                continue
        depth = at
        if frame[_PARENT] >= 0:
            trial = mode != work.frames[frame[_PARENT], _MODE]
            work.figures[frame[_PARENT], _RAISED if trial else _BELOW] += charge
    return strays


@separate
def _split(
    tree: Tree,
    codes: np.ndarray,
    labels: np.ndarray,
    at: int,
    top: int,
    strays: int,
    settings: Settings,
    z: float,
    work: Work,
) -> tuple[int, int, int]:
    """Share a frame's rows among slots: one for each branch, then one for each code that has none."""
    node, low, high, mode = (
        work.frames[at, _NODE],
        work.frames[at, _LOW],
        work.frames[at, _HIGH],
        work.frames[at, _MODE],
    )
    attribute, arity = tree.attribute[node], tree.arity[node]
    slots, missing, known = np.int64(arity), 0, 0.0
    for place in range(low, high):
        slot = _slot(tree, node, codes[work.rows[place], attribute], settings)
        if slot < 0:
            missing += 1
        else:
            work.slots[slot, 0] += 1
            work.shares[slot] += work.weights[place]
            known, slots = known + work.weights[place], max(slots, slot + 1)
    start = top
    for slot in range(slots):
        work.slots[slot, 1] = top
        top += work.slots[slot, 0] + missing * (work.slots[slot, 0] > 0)
    if top > len(work.rows) or (mode == _LIST and strays + min(slots, high - low) > len(work.strays)):
        return 0, 0, -1
    for place in range(low, high):
        slot = _slot(tree, node, codes[work.rows[place], attribute], settings)
        if slot >= 0:
            work.rows[work.slots[slot, 1]], work.weights[work.slots[slot, 1]] = (
                work.rows[place],
                work.weights[place],
            )
            work.slots[slot, 1] += 1
    depth, first = at + 1, start
    for slot in range(slots):
        if work.slots[slot, 0]:
            end = _share_missing(
                codes[:, attribute],
                low,
                high if missing else low,
                work.slots[slot, 1],
                work.shares[slot] / known,
                settings,
                work,
            )
            if slot < arity:
                depth = _push(work, depth, tree.first[node] + slot, first, end, mode, at)
            else:
                work.figures[at, _BELOW] += _charge(labels, first, end, settings, z, work)
                work.figures[at, _LARGEST_STRAY] = max(work.figures[at, _LARGEST_STRAY], work.counts.sum())
                strays = _list_stray(node, slot - arity, strays, work) if mode == _LIST else strays
            first += work.slots[slot, 0] + missing
        work.slots[slot, 0], work.shares[slot] = 0, 0.0
    return depth, top, strays


@inner
def _slot(tree: Tree, node: int, code: int, settings: Settings) -> int:
    if code == 0 and settings.fractional:
        return -1
    branch = branch_of(tree, node, int(code))
    return branch if branch >= 0 else tree.arity[node] + int(code)


@inner
def _share_missing(
    codes: np.ndarray, low: int, high: int, end: int, share: float, settings: Settings, work: Work
) -> int:
    for place in range(low, high):
        if codes[work.rows[place]] == 0:
            work.rows[end] = work.rows[place]
            work.weights[end] = np.rint(work.weights[place] * share / settings.quantum) * settings.quantum
            end += work.weights[end] > 0
    return end


@inner
def _charge(labels: np.ndarray, low: int, high: int, settings: Settings, z: float, work: Work) -> float:
    """Of a leaf with these rows, whose class counts are left in `work.counts`."""
    work.counts[:] = 0.0
    for place in range(low, high):
        work.counts[labels[work.rows[place]]] += work.weights[place]
    size = most = 0.0
    for k in range(len(work.counts)):
        size, most = (
            size + work.counts[k] * settings.class_weights[k],
            max(most, work.counts[k] * settings.class_weights[k]),
        )
    return pessimistic(size, size - most, settings.confidence, z)


@inner
def _list_stray(node: int, code: int, strays: int, work: Work) -> int:
    work.strays[strays, 0], work.strays[strays, 1] = node, code
    for k in range(len(work.counts)):
        work.strays[strays, 2 + k] = work.counts[k]
    return strays + 1


@inner
def _heaviest_test(tree: Tree, node: int, most: float) -> int:
    """The heaviest child, the last among equals, or -1 if that is a leaf."""
    heaviest = -1
    for child in range(tree.first[node], tree.first[node] + tree.arity[node]):
        if tree.counts[child].sum() > most - TOLERANCE:
            heaviest, most = child, tree.counts[child].sum()
    return heaviest if heaviest >= 0 and tree.arity[heaviest] else -1


@inner
def _take_test(tree: Tree, node: int, child: int) -> None:
    for array in (
        tree.attribute,
        tree.cut,
        tree.first,
        tree.arity,
        tree.missing,
        tree.other,
        tree.route_start,
        tree.route_size,
    ):
        array[node] = array[child]
    for place in range(tree.gains.shape[1]):
        tree.candidates[node, place], tree.gains[node, place] = (
            tree.candidates[child, place],
            tree.gains[child, place],
        )
