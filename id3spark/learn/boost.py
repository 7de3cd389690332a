"""Boosting by adaptive reweighting (arcing), over the cached blocks.

Each row remembers how many of the trees so far got it wrong, and weighs more in the next trial for it. The
weights only shape the trees: at the end each node is counted again without them, so that the mean of the trees'
class rates stays at the data's own. That also keeps noisy labels from turning the later trees upside down.
"""

import math
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from id3spark.data.parcels import Parcel
from id3spark.data.tallies import Part, Tallies
from id3spark.learn.counts import LevelCounts, Sums
from id3spark.learn.grow import Dataset, grow, root_level
from id3spark.learn.settings import LARGE, Settings
from id3spark.model.classifier import SMOOTHING, class_rates
from id3spark.model.routing import Router
from id3spark.model.tree import Tree

EMPHASIS = (4.0, 4.0)
"""(c, p): a row that m trees got wrong weighs 1 + c m^p."""
MOST_EMPHASIS = 0.18
"""On a large table, c is lowered so as to add no more than this to the total weight. What a tree of that many
rows gets wrong is mostly noise, and trees that chase it are no use."""


@dataclass(frozen=True)
class Reweighting:
    tree: Tree
    settings: Settings

    @cached_property
    def _router(self) -> Router:
        return Router(self.tree, self.settings.fractional)

    @cached_property
    def _rates(self) -> np.ndarray:
        return class_rates(self.tree, SMOOTHING)

    def __call__(self, block: Parcel) -> Parcel:
        rates = self._router.blend(block["codes"], self._rates)
        wrong = (rates * self.settings.class_weights).argmax(axis=1) != block["label"]
        own = {"own_weight": block["weight"]} if "weight" in block and "misses" not in block else {}
        return (
            {name: array for name, array in block.items() if name != "weight"}
            | own
            | {"misses": block.get("misses", np.uint16(0)) + wrong.astype(np.uint16)}
        )


def _weighted(factors: np.ndarray, quantum: float, block: Parcel) -> Parcel:
    weights = factors[block["misses"]] * block.get("own_weight", 1.0)
    return block | {"weight": np.maximum(np.rint(weights / quantum), 1) * quantum}


class _RootCounts(LevelCounts):
    def __init__(self, factors: np.ndarray, settings: Settings) -> None:
        super().__init__(root_level(settings))
        self._weighted = partial(
            _weighted, factors, settings.quantum * 2 ** math.ceil(math.log2(factors.max()))
        )

    def count(self, block: Parcel) -> None:
        super().count(self._weighted(block))


class _Misses(Sums):
    """How many rows have each number of misses."""

    def count(self, block: Parcel) -> None:
        self.table += np.bincount(block["misses"], minlength=len(self.table))


def _for_large_trial(settings: Settings, total: float, weights: np.ndarray, rows: np.ndarray) -> Settings:
    """Heavy rows would pass for many, and each trial would grow a vast tree around them."""
    inflation = (rows @ weights**2) * rows.sum() / (rows @ weights) ** 2
    return settings._replace(
        min_leaf=settings.min_leaf * total / LARGE, min_bits=settings.min_bits * inflation
    )


def boost(
    data: Dataset, root_table: np.ndarray, settings: Settings, trials: int, hand_over: int | None
) -> list[Tree]:
    """Fewer trees than `trials` if one makes no mistake, since the next would be the same."""
    trees = [grow(data, root_table, settings, hand_over)]
    total, blocks = trees[0].counts[0].sum(), data.blocks
    with ExitStack() as cached:
        while len(trees) < trials and (trees[-1].counts[trees[-1].arity == 0] > 0).sum(axis=1).max() > 1:
            factors = 1 + EMPHASIS[0] * np.arange(len(trees) + 1) ** EMPHASIS[1]
            marked = blocks.map(Reweighting(trees[-1], settings))
            parts: dict[str, Part] = {
                "root": (None, partial(_RootCounts, factors, settings)),
                "misses": (None, partial(_Misses, len(factors))),
            }
            blocks, found = marked.keep(partial(Tallies, parts), f"reweighting for trial {len(trees) + 1}")
            cached.close()  # the last trial's copy
            cached.callback(blocks.release)
            data.check([found["root"].fingerprint])
            table, trial = found["root"].table, settings
            if total > LARGE:
                added = table[0, : settings.offsets[1]].sum() / total - 1
                kept = MOST_EMPHASIS / max(added, MOST_EMPHASIS)
                factors, table = 1 + kept * (factors - 1), root_table + kept * (table - root_table)
                trial = _for_large_trial(settings, total, factors, found["misses"].table)
            scale = total / table[0, : settings.offsets[1]].sum()
            weighted = replace(
                data,
                uneven=data.uneven or total <= LARGE,
                blocks=blocks.map(partial(_weighted, factors * scale, settings.quantum)),
            )
            trees.append(
                grow(weighted, np.rint(table * scale / settings.quantum) * settings.quantum, trial, hand_over)
            )
    if len(trees) > 1:
        trees[1:] = data.total(partial(Recount, trees[1:], settings), "counting the trees' rows").trees()
    return trees


class Recount(Sums):
    """The weight of each class that comes to rest at each node of some trees."""

    def __init__(self, trees: list[Tree], settings: Settings) -> None:
        self._trees, self._settings = trees, settings
        self._routers = [Router(tree, settings.fractional, settings.quantum) for tree in trees]
        self._ends = np.cumsum([tree.counts.size for tree in trees])
        super().__init__(self._ends[-1])

    def count(self, block: Parcel) -> None:
        for router, counts in zip(self._routers, np.split(self.table, self._ends[:-1]), strict=True):
            for rows, nodes, weights in router.route(block["codes"], block.get("weight")):
                counts += np.bincount(
                    nodes.astype(np.int64) * self._settings.classes + block["label"][rows],
                    weights,
                    len(counts),
                )

    def trees(self) -> list[Tree]:
        found = []
        for tree, flat in zip(self._trees, np.split(self.table, self._ends[:-1]), strict=True):
            counts, parents = flat.reshape(tree.counts.shape).copy(), tree.parents
            for level in tree.levels()[:0:-1]:
                np.add.at(counts, parents[level], counts[level])
            found.append(
                tree._replace(counts=np.where(counts.any(axis=1, keepdims=True), counts, tree.counts))
            )
        return found
