"""Growing a tree level by level.

driver                                    executors
choose the open nodes that fit a table -> route each block's rows, count them, add the tables up
pick each node's split                 <-
... until every open node is small ...
share the small nodes among tasks      -> send each node's rows to its task, finish its subtree
graft the subtrees on, and prune       <-
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial

import numpy as np

from id3spark.data.attributes import code_type
from id3spark.data.blocks import Blocks
from id3spark.data.coding import CHANGED
from id3spark.errors import DataError
from id3spark.learn.counts import Level, LevelCounts
from id3spark.learn.prune import prune
from id3spark.learn.search import search_table
from id3spark.learn.settings import Settings, check_size, still_open
from id3spark.learn.subtrees import hand_over
from id3spark.model.tree import Tree, graft, leaves
from id3spark.progress import plural

TABLE_BYTES = 64 * 2**20
"""The most that one pass counts into, unless a single node needs more."""
TASK_BYTES = 128 * 2**20
"""About the most coded rows that one task is handed."""
SMALL_ROWS = 100_000
"""A node this small is never worth another pass."""


@dataclass(frozen=True)
class Dataset:
    """Cached coded blocks."""

    blocks: Blocks
    rows: int
    fingerprint: int

    def check(self, fingerprints: Iterable[np.ndarray]) -> None:
        """A lost block is rebuilt from the source, which may have changed since."""
        if sum(int(part.item()) for part in fingerprints) % 2**64 != self.fingerprint:
            raise DataError(CHANGED)

    def count(self, level: Level, job: str) -> np.ndarray:
        counts = self.blocks.total(partial(LevelCounts, level), job)
        self.check([counts.fingerprint])
        return counts.table


def root_level(settings: Settings) -> Level:
    return Level(leaves(np.zeros((1, settings.classes)), 0, settings.ranks), np.arange(1), settings)


def grow(data: Dataset, root_table: np.ndarray, settings: Settings, hand_over_rows: int | None) -> Tree:
    """The pruned tree. `root_table` is the root's counts: (1, bins, classes)."""
    tree = leaves(root_table[:, : settings.offsets[1]].sum(axis=1), 0, settings.ranks)
    rows_per_weight = data.rows / tree.counts.sum()
    task_rows = _task_rows(settings)
    if hand_over_rows is None:
        hand_over_rows = min(task_rows, max(SMALL_ROWS, int(1.25 * data.rows / data.blocks.parallelism)))
    per_pass = max(1, TABLE_BYTES // root_table.nbytes)
    nodes, small = still_open(tree, 0, settings), [np.empty(0, np.int64)]
    while len(nodes):
        depth, start, grafts = tree.depth[nodes[0]], tree.size, []
        for batch in np.array_split(nodes, math.ceil(len(nodes) / per_pass)):
            job = f"counting level {depth}: {plural(len(batch), 'node')}"
            table = data.count(Level(tree, batch, settings), job) if depth else root_table.copy()
            opened = leaves(tree.counts[batch], depth, settings.ranks)
            grafts.append((batch, search_table(opened, table, settings, _code_type(settings))))
        tree = graft(tree, grafts)
        check_size(tree.size, settings)
        nodes = still_open(tree, start, settings)
        fits = tree.counts[nodes].sum(axis=1) * rows_per_weight <= hand_over_rows
        if fits.all() or len(nodes) > per_pass:  # while a pass is due anyway, it may as well count every node
            small.append(nodes[fits])
            nodes = nodes[~fits]
    nodes = np.concatenate(small)
    if len(nodes):
        tree = _finish_in_tasks(
            data, Level(tree, nodes, settings), tree.counts[nodes].sum(axis=1) * rows_per_weight
        )
    return prune(tree, settings)


def _finish_in_tasks(data: Dataset, level: Level, rows: np.ndarray) -> Tree:
    waves = math.ceil(rows.sum() / _task_rows(level.settings) / data.blocks.parallelism)
    plan = hand_over(level, rows, min(waves * data.blocks.parallelism, math.ceil(rows.sum() / 10_000)))
    gathered = data.blocks.pipe(plan.scatter).shuffle(len(plan.starts) - 1)
    forests = gathered.pipe(plan.finish).collect(f"finishing {plural(len(rows), 'subtree')} in tasks")
    data.check(forest["fingerprint"] for forest in forests)
    return graft(level.tree, [(f["nodes"], Tree(*(f[name] for name in Tree._fields))) for f in forests])


def _code_type(settings: Settings) -> np.dtype:
    return code_type(int(np.diff(settings.offsets).max()))


def _task_rows(settings: Settings) -> int:
    row_bytes = len(settings.numeric) * _code_type(settings).itemsize + 16
    return TASK_BYTES // row_bytes // (4 if settings.fractional else 1)
