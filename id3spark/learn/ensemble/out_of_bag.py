"""Scoring training rows by the trees that didn't draw them. That chooses a forest's smoothing, and measures it."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import numpy as np

from id3spark.data.block_types import CodedBlock
from id3spark.data.blocks import CORES
from id3spark.data.hashing import code_hashes, remix
from id3spark.evaluation.metrics import summarise
from id3spark.evaluation.report import storable
from id3spark.evaluation.tally import outcomes_for
from id3spark.learn.bags import in_bag
from id3spark.learn.dataset import DRIVER_CELLS, Dataset
from id3spark.learn.prune.cost_complexity import LEAST_PROBABILITY
from id3spark.model.contributions import contributions, explained_classes
from id3spark.model.predictor import Scores
from id3spark.model.routing import Router
from id3spark.model.smoothing import SHRINK_SPLITS, UNSMOOTHED, Smoothing
from id3spark.model.tree import Tree
from id3spark.model.tree_models import Forest, TreeModel

SMOOTHINGS = tuple(Smoothing(SHRINK_SPLITS, 4.0**power) for power in range(-1, 5))
MOST_ROWS = 50_000
"""Of a larger table, about this many are scored."""
_LEAST_SUMMARY_ROWS, _MOST_SUMMARY_ROWS = 64, 1024
_SUMMARY_WORK = 10_000_000
"""Within those bounds, contributions are summarised over this many rows, divided by the forest's nodes."""


def with_out_of_bag(forest: Forest, data: Dataset) -> Forest:
    smoothings = SMOOTHINGS if forest.options.recipe.smooths else (UNSMOOTHED,)
    cells_per_row = max(len(forest.attributes), len(smoothings) * len(forest.class_weights))
    rows = _some_rows(data, min(MOST_ROWS, DRIVER_CELLS // cells_per_row))
    scored, rates = _scored(forest, rows, smoothings)
    if not len(scored.labels):
        return forest
    best = _least_loss(scored, rates)
    forest, rates = replace(forest, smoothing=smoothings[best]), rates[:, best]
    if forest.scale:
        rates = forest.scale.centre + forest.scale.unit * rates
    outcomes = outcomes_for(forest)
    outcomes.add_scored(Scores(np.arange(len(rates)), rates), scored)
    figures = storable(summarise(outcomes, check_labels=False).to_dict())
    training = replace(forest.training, out_of_bag=figures, contributions=_mean_contributions(forest, rows))
    return replace(forest, training=training)


def _least_loss(rows: CodedBlock, rates: np.ndarray) -> int:
    """(rows, smoothings, classes) -> the place of the smoothing with the least log loss, or squared error."""
    if rows.amounts is None:
        losses = -np.log(np.maximum(rates[np.arange(len(rates)), :, rows.labels], LEAST_PROBABILITY))
    else:
        losses = (rates[:, :, 0] - rows.amounts[:, None]) ** 2
    return int(np.average(losses, axis=0, weights=rows.weights).round(9).argmin())


def _some_rows(data: Dataset, most: int) -> CodedBlock:
    """In an order that doesn't depend on the table's, so that neither do sums over them."""
    picked = data.blocks if data.rows <= most else data.blocks.map(partial(_share_of, most / data.rows))
    rows = CodedBlock.joined(picked.collect("fetching rows to score out of bag"))
    keys = [rows.weights, rows.amounts, rows.positions, code_hashes(rows.codes, rows.labels)]
    return rows.take(np.lexsort([key for key in keys if key is not None]))


def _share_of(share: float, block: CodedBlock) -> CodedBlock:
    """A position alone won't do, since every row of a day or of a key may share one."""
    hashes = remix(code_hashes(block.codes, block.labels) + block.positions, 0)
    return block.take(np.flatnonzero(hashes < np.uint64(share * 2**64)))


def _scored(
    forest: Forest, rows: CodedBlock, smoothings: tuple[Smoothing, ...]
) -> tuple[CodedBlock, np.ndarray]:
    """The rows that some tree left out, and their (rows, smoothings, classes) rates."""
    classes, size = len(forest.class_weights), len(rows.labels)

    def vote(tree: Tree) -> tuple[np.ndarray, np.ndarray]:
        rates = np.hstack([smoothing.rates(tree) for smoothing in smoothings])
        left_out = np.flatnonzero(~in_bag(rows, tree.lot[0]))
        return left_out, Router(tree, forest.fractional).blend(rows.codes[left_out], rates)

    totals, votes = np.zeros((size, len(smoothings) * classes)), np.zeros(size)
    with ThreadPoolExecutor(CORES) as pool:
        for first in range(0, len(forest.trees), CORES):  # a few at a time, since each vote is large
            for left_out, rates in pool.map(vote, forest.trees[first : first + CORES]):
                totals[left_out] += rates
                votes[left_out] += 1
    met = np.flatnonzero(votes)
    return rows.take(met), (totals[met] / votes[met, None]).reshape(len(met), len(smoothings), classes)


def _mean_contributions(forest: Forest, rows: CodedBlock) -> dict[str, float]:
    """The mean size of each tested column's contribution, the largest first."""
    nodes = sum(tree.size for tree in forest.trees)
    wanted = int(np.clip(_SUMMARY_WORK // nodes, _LEAST_SUMMARY_ROWS, _MOST_SUMMARY_ROWS))
    codes = rows.codes[:: max(len(rows.codes) // wanted, 1)][:wanted].astype(forest.code_type)
    decisions = forest.decide(forest.score(codes.take(forest.tested, axis=1)).probabilities)
    classes = explained_classes(forest, decisions)

    def of_tree(tree: TreeModel) -> np.ndarray:
        return contributions(tree, codes.take(tree.tested, axis=1), classes)[:-1]

    trees, totals = forest.each_alone(), np.zeros((len(forest.attributes), len(codes)))
    with ThreadPoolExecutor(CORES) as pool:
        for tree, found in zip(trees, pool.map(of_tree, trees), strict=True):
            totals[tree.tested] += found
    sizes = np.abs(totals).mean(axis=1) / len(trees)
    largest_first = sorted(forest.tested, key=lambda at: -sizes[at])
    return {forest.attributes[at].name: float(f"{sizes[at]:.4g}") for at in largest_first}
