"""Training from start to finish: profile the rows, code and cache them, grow, and describe the result."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from id3spark.data.attributes import Attribute
from id3spark.data.blocks import Blocks
from id3spark.data.coding import Coding, choose_coding
from id3spark.data.layout import Layout
from id3spark.data.profile import Profile
from id3spark.data.sources import Source
from id3spark.learn.classes import check_classes, class_weights, positive_class
from id3spark.learn.counts import LevelCounts
from id3spark.learn.grow import Dataset, grow, root_level
from id3spark.learn.settings import settings_for
from id3spark.model.classifier import Classifier, Training
from id3spark.model.format import RANKS
from id3spark.model.tree import Tree
from id3spark.options import Options

HISTOGRAM_BINS = 100


@dataclass(frozen=True)
class Prepared:
    """A table, coded and cached. Any number of trees can be grown from it."""

    data: Dataset
    coding: Coding
    root_table: np.ndarray
    unlabelled: int

    def fit_each(self, candidates: list[Options]) -> list[Classifier]:
        return [self.fit(options) for options in candidates]

    def fit(self, options: Options, trace: bool = False) -> Classifier:
        """With `trace`, each node remembers every attribute's gain."""
        coding = self.coding
        settings = settings_for(coding, options, max(RANKS, len(coding.attributes) * trace))
        totals = self.root_table[0, : settings.offsets[1]].sum(axis=0)
        positive = positive_class(coding.label, totals, options)
        settings = settings._replace(class_weights=class_weights(coding.label, totals, options))
        tree = grow(self.data, self.root_table, settings, options.hand_over)
        by_attribute = np.split(self.root_table[0].sum(axis=1), settings.offsets[1:-1])
        histograms = [_histogram(*pair) for pair in zip(coding.attributes, by_attribute, strict=True)]
        training = Training(self.data.rows, self.unlabelled, coding.left_out, histograms)
        tree, attributes = _used_thresholds(tree, coding.attributes)
        return Classifier(coding.label, attributes, tree, options, settings.class_weights, positive, training)


@contextmanager
def prepare_source(source: Source, layout: Layout, options: Options) -> Iterator[Prepared]:
    """A cheap source is read twice, to profile and to code it. Any other is cached in between."""
    staged, new_profile = source.staged(layout.fields), partial(Profile, layout, options.max_bins)
    with ExitStack() as coded:
        if source.cheap(layout.columns):
            profile = staged.total(new_profile, "reading the table")
        else:
            staged, profile = staged.keep(new_profile, "reading the table")
        try:
            prepared = coded.enter_context(prepare_profiled(staged, profile, options))
        finally:
            staged.release()
        yield prepared


@contextmanager
def prepare_profiled(staged: Blocks, profile: Profile, options: Options) -> Iterator[Prepared]:
    coding = choose_coding(profile, options)
    check_classes(coding.label, options)
    coded = staged.fewer(profile.rows * len(coding.attributes)).map(coding.encode)
    root = root_level(settings_for(coding, options, RANKS))
    blocks, counts = coded.keep(partial(LevelCounts, root), "coding the rows and counting level 0")
    try:
        data = Dataset(blocks, profile.rows, profile.fingerprint)
        data.check([counts.fingerprint])
        yield Prepared(data, coding, counts.table, profile.unlabelled)
    finally:
        blocks.release()


def _histogram(attribute: Attribute, counts: np.ndarray) -> dict[str, Any]:
    """How an attribute's training values are spread, for drift. An edge is the largest value of its bin."""
    missing, known, edges = counts[0], counts[1:], {}
    if not attribute.categorical:
        running = np.cumsum(known)
        ends = np.unique(np.searchsorted(running, np.linspace(0, known.sum(), HISTOGRAM_BINS + 1)))
        ends = ends[ends < len(known)]
        known = np.diff(running[ends], prepend=0)
        edges = {"edges": np.nan_to_num(attribute.values.to_numpy()[ends]).tolist()}
    whole = (counts == np.rint(counts)).all() and counts.sum() < 2**53
    return {
        "missing": float(missing),
        "counts": (known.astype(np.int64) if whole else known).tolist(),
    } | edges


def _used_thresholds(tree: Tree, attributes: list[Attribute]) -> tuple[Tree, list[Attribute]]:
    """Keep only the candidate values that became thresholds, and renumber the cuts to match."""
    cuts, kept = tree.cut.copy(), list(attributes)
    thresholds = np.flatnonzero(cuts >= 0)
    for at, attribute in enumerate(attributes):
        if not attribute.categorical:
            nodes = thresholds[tree.attribute[thresholds] == at]
            used, places = np.unique(cuts[nodes], return_inverse=True)
            cuts[nodes] = places + 1
            kept[at] = replace(attribute, values=attribute.values.take(used - 1))
    return tree._replace(cut=cuts), kept
