"""Growing a tree level by level.

driver                                    executors
choose the open nodes that fit a table -> route each block's rows, count them, add the tables up
pick each node's split                 <-
... until every open node is small ...
share the small nodes among tasks      -> send each node's rows to its task, finish its subtree
graft the subtrees on, and prune       <-
"""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from id3spark.data.blocks import CORES, Blocks, MemoryBlocks
from id3spark.data.coding import CHANGED
from id3spark.data.tallies import Tallies
from id3spark.errors import DataError
from id3spark.learn.counts import Level, LevelCounts, NodeRows
from id3spark.learn.lookahead import choose
from id3spark.learn.prune import prune
from id3spark.learn.raising import RAISING_ROWS
from id3spark.learn.search import search_table
from id3spark.learn.settings import Settings, check_size, still_open
from id3spark.learn.subtrees import hand_over
from id3spark.model.tree import Tree, as_leaves, graft, leaves
from id3spark.progress import plural

TABLE_BYTES = 64 * 2**20
"""The most that one pass counts into, unless a single node needs more."""
TASK_BYTES = 128 * 2**20
"""About the most coded rows that one task is handed."""
DRIVER_CELLS = 20_000_000
SMALL_ROWS = 100_000
"""A node this small is never worth another pass."""


@dataclass(frozen=True)
class Dataset:
    """Cached coded blocks."""

    blocks: Blocks
    rows: int
    fingerprint: int
    uneven: bool
    """Whether a node may have far more rows than its weight suggests."""

    def check(self, fingerprints: Iterable[np.ndarray]) -> None:
        """A lost block is rebuilt from the source, which may have changed since."""
        if sum(int(part.item()) for part in fingerprints) % 2**64 != self.fingerprint:
            raise DataError(CHANGED)

    def nearby(self, attributes: int) -> "Dataset":
        """For growing many trees: a small table moves to the driver, where one takes less time than a Spark job."""
        if isinstance(self.blocks, MemoryBlocks) or self.rows * attributes > DRIVER_CELLS:
            return self
        blocks = self.blocks.collect("fetching the coded rows")
        return replace(self, blocks=MemoryBlocks([blocks[at::CORES] for at in range(CORES)]))

    def total(self, new: Callable[[], Any], job: str) -> Any:
        """One checked pass, for a tally that has a `fingerprint`."""
        tally = self.blocks.total(new, job)
        self.check([tally.fingerprint])
        return tally

    def count(self, level: Level, job: str) -> np.ndarray:
        return self.total(partial(LevelCounts, level), job).table


def root_level(settings: Settings) -> Level:
    return Level(leaves(np.zeros((1, settings.classes)), 0, settings.ranks), np.arange(1), settings)


def grow(data: Dataset, root_table: np.ndarray, settings: Settings, hand_over_rows: int | None) -> Tree:
    """The pruned tree. `root_table` is the root's counts: (1, bins, classes)."""
    tree = leaves(root_table[:, : settings.offsets[1]].sum(axis=1), 0, settings.ranks)
    task_rows = _task_rows(settings)
    if hand_over_rows is None:
        hand_over_rows = min(task_rows, max(SMALL_ROWS, int(1.25 * data.rows / data.blocks.parallelism)))
    per_pass = max(1, TABLE_BYTES // root_table.nbytes)
    nodes, small, sizes = still_open(tree, 0, settings), [np.empty(0, np.int64)], [np.empty(0)]
    while len(nodes):
        weights, depth = tree.counts[nodes].sum(axis=1), tree.depth[nodes[0]]
        rows = weights * (data.rows / tree.counts[0].sum())
        if depth and data.uneven and data.rows > 2 * task_rows and rows.min() <= hand_over_rows:
            # A node of little weight may still have more rows than a task can hold.
            rows = data.total(partial(NodeRows, Level(tree, nodes, settings)), f"sizing level {depth}").table
        fits = (rows <= hand_over_rows) & (depth > 0)
        fits &= (
            fits.all() or len(nodes) > per_pass
        )  # while a pass is due anyway, it may as well count every node
        fits |= settings.raising & (weights <= RAISING_ROWS)
        small.append(nodes[fits])
        sizes.append(rows[fits])
        nodes, start, grafts = nodes[~fits], tree.size, []
        for first in range(0, len(nodes), per_pass):
            level = Level(tree, nodes[first : first + per_pass], settings)
            job = f"counting level {depth}: {plural(len(level.nodes), 'node')}"
            search = partial(
                search_table, as_leaves(tree, level.nodes), data.count(level, job) if depth else root_table
            )
            grafts.append((level.nodes, choose(search, partial(_follow, data, level, per_pass), settings)))
        tree = graft(tree, grafts)
        check_size(tree.size, settings)
        nodes = still_open(tree, start, settings)
    nodes = np.concatenate(small)
    if len(nodes):
        tree = _finish_in_tasks(data, Level(tree, nodes, settings), np.concatenate(sizes))
    return prune(tree, settings)


def _finish_in_tasks(data: Dataset, level: Level, rows: np.ndarray) -> Tree:
    waves = math.ceil(rows.sum() / _task_rows(level.settings) / data.blocks.parallelism)
    plan = hand_over(level, rows, min(max(waves, 1) * data.blocks.parallelism, int(rows.sum() // 10_000) + 1))
    gathered = data.blocks.pipe(plan.scatter).shuffle(len(plan.starts) - 1)
    forests = gathered.pipe(plan.finish).collect(f"finishing {plural(len(rows), 'subtree')} in tasks")
    data.check(forest["fingerprint"] for forest in forests)
    return graft(level.tree, [(f["nodes"], Tree(*(f[name] for name in Tree._fields))) for f in forests])


def _follow(
    data: Dataset, level: Level, per_pass: int, tries: Iterable[Tree]
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For lookahead: count the children of every try, as many in one pass as fit."""
    settings, parts, found = level.settings, [], []
    for stumps in tries:
        children = still_open(stumps, len(level.nodes), settings)
        tree, places = (
            graft(level.tree, [(level.nodes, stumps)]),
            children + level.tree.size - len(level.nodes),
        )
        found.append((children, np.zeros(len(children))))
        parts += [
            (Level(tree, places[at : at + per_pass], settings), found[-1][1][at : at + per_pass])
            for at in range(0, len(places), per_pass)
        ]
    while parts:
        count = max(
            int(np.searchsorted(np.cumsum([len(each.nodes) for each, _ in parts]), per_pass, "right")), 1
        )
        batch, parts = parts[:count], parts[count:]
        new = partial(
            Tallies, {str(at): (None, partial(LevelCounts, each)) for at, (each, _) in enumerate(batch)}
        )
        counted = data.blocks.total(new, f"looking ahead from level {level.tree.depth[level.nodes[0]]}")
        data.check([counted["0"].fingerprint])
        for at, (each, removed) in enumerate(batch):
            removed[:] = search_table(
                as_leaves(each.tree, each.nodes), counted[str(at)].table, None, settings
            ).removed
    return iter(found)


def _task_rows(settings: Settings) -> int:
    row_bytes = len(settings.numeric) * settings.code_type.itemsize + 16
    return TASK_BYTES // row_bytes // (4 if settings.fractional else 1)
