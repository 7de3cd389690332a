"""Choosing a tree's size and smoothing.

Under prune=auto, both are chosen by the log loss of held-out rows. Unless the user has limited the size, a larger
tree must also earn it, since it is harder to read and ages worse.
"""

import math
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from id3spark.learn.dataset import Dataset
from id3spark.learn.grow import grow
from id3spark.learn.prune.choices import Choices
from id3spark.learn.prune.cost_complexity import (
    PruningPath,
    node_losses,
    prices_for,
    pruned_at,
    with_splits,
)
from id3spark.learn.prune.held_out import only_slice, trial_without, trials_on_folds
from id3spark.learn.settings import TINY_ROWS, Settings, still_open
from id3spark.model.smoothing import ONE_ROW, SHRINK_SPLITS, UNSMOOTHED, Smoothing
from id3spark.model.tree import Stop, Tree
from id3spark.options.tree import Options

SMOOTHINGS = tuple(Smoothing(SHRINK_SPLITS, 2.0**power) for power in range(-1, 14))
READABLE_LEAVES = 32
"""A tree of up to this many leaves fits on a page."""
DOUBLING_SHARE = 0.02
"""Beyond that, twice the leaves must lower the held-out log loss, or RMSE, by this share. See benchmarks/constants.py."""
DOUBLING_NATS = 2.0
"""At any size they must save this much. By Markov's inequality, a tree of noise saves n nats only e^-n of the time."""
MOST_EARNED_LEAVES = 8192
"""On a large table, growth stops at splits too weak to earn a place even in a tree of this size."""
TOP_SHARE = 1 / 256
"""A node with this share of the rows is near the top, where weak splits are tried all the same."""


@dataclass(frozen=True)
class Sized:
    tree: Tree
    smoothing: Smoothing
    free_price: float | None = None
    """The price of a leaf that did best on held-out rows, whatever the size. None if no rows were held out."""
    curve: list[dict[str, Any]] = field(default_factory=list)
    least_bits: float = -math.inf
    """The weakest split that was grown."""


def holds_rows_out(options: Options, weight: float) -> bool:
    return options.prune == "auto" and options.trees == 1 and (weight >= TINY_ROWS or options.regression)


def sized_tree(data: Dataset, settings: Settings, options: Options) -> Sized:
    root = data.root(settings)
    totals, prices = root.counts[0], prices_for(root, settings)
    still_open(root, 0, settings)
    if not holds_rows_out(options, totals.sum()) or root.stop[0] == Stop.PURE:
        return _without_held_out_rows(data, settings, options)
    held = only_slice(data.rows, len(settings.numeric), data.by_time)
    if held is None:
        trials = trials_on_folds(data, settings)
    else:
        settings = _without_weak_splits(totals, settings, options)
        trial = trial_without(held, data, settings)
        trials = [trial] if trial else []
    if not trials:
        return _without_held_out_rows(data, settings._replace(prune_errors=not settings.regression), options)
    grown = grow(data, settings) if held is None else trials[0].tree
    choices = Choices.measure(grown, trials, prices, _smoothings(options), settings)
    free = choices.best(_charged(choices, 0.0))
    chosen = free if _size_is_free(options) else choices.best(_charged(choices, DOUBLING_SHARE))
    limited = choices.best(_charged(choices, 0.0), options.max_leaves) if options.max_leaves else chosen

    smoothing = choices.smoothings[limited.smoothing]
    path = PruningPath.of(grown, prices, settings, smoothing.rates(grown))
    kept = path.splits_at(min(chosen.price, limited.price), options.max_leaves)
    if held is not None:
        grown = grown.with_statistics(grown.statistics + trials[0].held)
    tree = with_splits(grown, kept)
    curve = choices.curve(limited, int(np.count_nonzero(tree.arity == 0)))
    return Sized(tree, smoothing, float(prices[free.price]), curve, settings.least_bits)


def _without_weak_splits(totals: np.ndarray, settings: Settings, options: Options) -> Settings:
    """Settings for a large table, which don't grow what would only be pruned."""
    least_bits = 0.0
    if options.max_depth is None:
        most_leaves = max(MOST_EARNED_LEAVES, options.max_leaves or 0)
        nats = totals.sum() / 2 if settings.regression else float(node_losses(totals))
        least_bits = DOUBLING_SHARE * nats / math.log(2) / most_leaves
    return settings._replace(least_bits=least_bits, top_weight=TOP_SHARE * totals.sum())


def _smoothings(options: Options) -> tuple[Smoothing, ...]:
    """A probability must never be 0 or 1 on a few rows' word, but an amount may be exact."""
    if not options.recipe.smooths:
        return (UNSMOOTHED,)
    return (UNSMOOTHED, *SMOOTHINGS) if options.regression else SMOOTHINGS


def _size_is_free(options: Options) -> bool:
    """Whether the user has chosen the size, or the tree won't be read as it is."""
    return (
        options.max_depth is not None or options.max_leaves is not None or options.trials > 1 or options.rules
    )


def _charged(choices: Choices, doubling_share: float) -> np.ndarray:
    """Each choice's held-out loss, with what its size must earn added."""
    doublings = np.maximum(np.log2(choices.leaves / READABLE_LEAVES), 0)
    per_doubling = 1 + doubling_share
    if choices.settings.regression:  # the losses are squared errors
        per_doubling **= 2
    return choices.losses * per_doubling**doublings + DOUBLING_NATS * choices.nat * np.log2(choices.leaves)


def _without_held_out_rows(data: Dataset, settings: Settings, options: Options) -> Sized:
    tree = pruned_at(grow(data, settings), 0, options.max_leaves, settings)
    return Sized(tree, ONE_ROW if options.recipe.smooths and not options.regression else UNSMOOTHED)
