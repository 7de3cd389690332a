"""Finishing small nodes where their rows are: in a task, with no more passes over the table.

blocks --scatter--> pieces, by task --shuffle--> all the rows of some nodes --finish--> subtrees
"""

import heapq
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from id3spark.data.hashing import frozen
from id3spark.data.parcels import Parcel
from id3spark.jit import kernel
from id3spark.learn.counts import Level
from id3spark.learn.prune import prune
from id3spark.learn.search import Rows, search_rows
from id3spark.learn.settings import Settings, check_size, still_open
from id3spark.model.routing import Arrivals
from id3spark.model.tree import Tree, graft, leaves

BATCH_ROWS = 2**18
BATCH_COUNTS = 2**22


@dataclass(frozen=True)
class HandOver:
    level: Level
    """Its nodes are in order of task."""
    starts: np.ndarray
    """(tasks + 1,) where each task's nodes start."""

    def scatter(self, blocks: Iterator[Parcel]) -> Iterator[Parcel]:
        """Each block's fingerprint goes along with one of its pieces."""
        for block in blocks:
            rows, bounds = by_node(
                block, self.level.arrivals(block), len(self.level.nodes), self.level.settings
            )
            ends = bounds[self.starts]
            for order, task in enumerate(np.flatnonzero(np.diff(ends)).tolist() or [0]):
                yield {name: array[ends[task] : ends[task + 1]] for name, array in rows.items()} | {
                    "to": np.int64(task),
                    "sizes": np.diff(bounds[self.starts[task] : self.starts[task + 1] + 1]).astype(np.int32),
                    "fingerprint": block["fingerprint"] if order == 0 else np.uint64(0),
                }

    def finish(self, pieces: Iterator[Parcel]) -> Iterator[Parcel]:
        by_task: dict[int, list[Parcel]] = {}
        for piece in pieces:
            by_task.setdefault(piece["to"].item(), []).append(piece)
        tree, settings = self.level.tree, self.level.settings
        for task in list(by_task):
            nodes = self.level.nodes[self.starts[task] : self.starts[task + 1]]
            fingerprint = np.sum([piece["fingerprint"] for piece in by_task[task]], dtype=np.uint64)
            roots = leaves(tree.counts[nodes], tree.depth[nodes], settings.ranks)
            forest = grow_subtrees(roots, *_joined(by_task.pop(task), settings), settings)
            yield forest._asdict() | {"nodes": nodes, "fingerprint": fingerprint}


def hand_over(level: Level, rows: np.ndarray, tasks: int) -> HandOver:
    """Share the level's nodes, which have these many rows, evenly among tasks."""
    loads = [(0.0, task) for task in range(min(tasks, len(rows)))]
    owners = np.empty(len(rows), np.int64)
    for at in np.argsort(-rows, kind="stable").tolist():
        load, owners[at] = loads[0]
        heapq.heapreplace(loads, (load + rows[at], loads[0][1]))
    order = np.argsort(owners, kind="stable")
    starts = np.searchsorted(owners[order], np.arange(owners.max() + 2))
    return HandOver(Level(level.tree, level.nodes[order], level.settings), starts)


def grow_subtrees(roots: Tree, block: Parcel, bounds: np.ndarray, settings: Settings) -> Tree:
    """Grow and prune a forest from its roots, given their rows in order of root.

    Many rows are taken a batch of nodes at a time. A batch stays in the processor's cache, and is pruned before
    the next one grows, so the unpruned tree is never held whole.
    """
    most = int(np.clip(BATCH_COUNTS // settings.classes, 1000, BATCH_ROWS))
    grafts, size, batched = [], roots.size, bounds[-1] > most
    waiting = [(np.arange(roots.size), roots.counts, roots.depth, block, bounds)]
    while waiting:
        places, counts, depth, block, bounds = waiting.pop()
        if bounds[-1] > most and len(places) > 1:
            for low, high in _batches(bounds, most):
                rows = {name: array[bounds[low] : bounds[high]] for name, array in block.items()}
                waiting.append(
                    (
                        places[low:high],
                        counts[low:high],
                        depth[low:high],
                        rows,
                        bounds[low : high + 1] - bounds[low],
                    )
                )
            continue
        nodes = leaves(counts, depth, settings.ranks)
        if batched and bounds[-1] <= most:
            forest = grow_subtrees(nodes, block, bounds, settings)
        else:
            forest = search_rows(nodes, block, bounds, settings)
            if len(opened := still_open(forest, nodes.size, settings)):
                starts = np.repeat(np.arange(nodes.size, dtype=np.int32), np.diff(bounds))
                below = by_node(
                    block, Level(forest, opened, settings).arrivals(block, starts), len(opened), settings
                )
                waiting.append(
                    (opened + size - nodes.size, forest.counts[opened], forest.depth[opened], *below)
                )
        grafts.append((places, forest))
        size += forest.size - nodes.size
        check_size(size, settings)
    return prune(graft(roots, grafts), settings, roots.size)


def _batches(bounds: np.ndarray, most: int) -> Iterator[tuple[int, int]]:
    """Runs of nodes with no more than `most` rows, and larger nodes alone."""
    low = 0
    while low < len(bounds) - 1:
        high = max(int(np.searchsorted(bounds, bounds[low] + most, "right")) - 1, low + 1)
        yield low, high
        low = high


def by_node(
    block: Parcel, pieces: list[Arrivals], nodes: int, settings: Settings
) -> tuple[Parcel, np.ndarray]:
    """The rows that reached an open node, in order of node, and the bounds of each node's."""
    bounds = np.zeros(nodes + 2, np.int64)
    for piece in pieces:
        _tally(piece.nodes, bounds)
    bounds[1] = 0
    bounds = np.cumsum(bounds)[1:]
    codes, size = block["codes"], bounds[-1]
    weighted = "weight" in block or settings.fractional
    moved = Rows(
        np.empty((size, codes.shape[1]), codes.dtype),
        np.empty(size, np.uint16),
        np.empty(size * weighted),
        bounds.copy(),
    )
    for piece in pieces:
        _move(frozen(codes), frozen(block["label"]), piece, moved)
    return {"codes": moved.codes, "label": moved.labels} | (
        {"weight": moved.weights} if weighted else {}
    ), bounds


def _joined(pieces: list[Parcel], settings: Settings) -> tuple[Parcel, np.ndarray]:
    names = [name for name in ("codes", "label", "weight") if name in pieces[0]]
    block: Parcel = {name: np.concatenate([piece[name] for piece in pieces]) for name in names}
    slots = np.arange(len(pieces[0]["sizes"]), dtype=np.int32)
    nodes = np.concatenate([np.repeat(slots, piece["sizes"]) for piece in pieces])
    pieces.clear()
    arrivals = Arrivals(np.arange(len(nodes), dtype=np.int32), nodes, block.get("weight", np.empty(0)))
    return by_node(block, [arrivals], len(slots), settings)


@kernel
def _tally(nodes: np.ndarray, sizes: np.ndarray) -> None:
    for node in nodes:
        sizes[node + 2] += 1


@kernel
def _move(codes: np.ndarray, labels: np.ndarray, arrivals: Arrivals, moved: Rows) -> None:
    """`moved.bounds` is each node's next free place."""
    for at in range(len(arrivals.nodes)):
        node, row = arrivals.nodes[at], np.uint64(arrivals.rows[at])
        if node >= 0:
            to = np.uint64(moved.bounds[node])
            moved.bounds[node] += 1
            for attribute in range(codes.shape[1]):
                moved.codes[to, attribute] = codes[row, attribute]
            moved.labels[to] = labels[row]
            if len(moved.weights):
                moved.weights[to] = arrivals.weights[at]
