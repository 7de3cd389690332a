"""Training from start to finish: profile the rows, code and cache them, grow, and describe the result."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from id3spark import progress
from id3spark.data.blocks import Blocks
from id3spark.data.coding import Coding, choose_coding
from id3spark.data.layout import Layout
from id3spark.data.parcels import Parcel
from id3spark.data.profile import Profile
from id3spark.data.sources import Source
from id3spark.errors import some
from id3spark.learn.boost import boost
from id3spark.learn.classes import check_classes, class_weights, positive_class
from id3spark.learn.counts import LevelCounts
from id3spark.learn.finishing import histogram, with_used_thresholds
from id3spark.learn.grow import Dataset, root_level
from id3spark.learn.rules import rule_set
from id3spark.learn.sample import RowSample
from id3spark.learn.settings import settings_for
from id3spark.learn.winnow import winnow
from id3spark.model.classifier import Classifier, Training
from id3spark.model.format import RANKS
from id3spark.model.tree import as_leaves
from id3spark.options import Options


@dataclass(frozen=True)
class Prepared:
    """A table, coded and cached. Any number of trees can be grown from it."""

    data: Dataset
    coding: Coding
    root_table: np.ndarray
    unlabelled: int

    def fit_each(self, candidates: list[Options]) -> list[Classifier]:
        near = (
            replace(self, data=self.data.nearby(len(self.coding.attributes))) if len(candidates) > 1 else self
        )
        return [near.fit(options) for options in candidates]

    def fit(self, options: Options, trace: bool = False, for_coded_rows: bool = False) -> Classifier:
        """With `trace`, each node remembers every attribute's gain. A model `for_coded_rows` keeps every bin."""
        coding, left_out = self.coding, dict(self.coding.left_out)
        settings = settings_for(coding, options, max(RANKS, len(coding.attributes) * trace))
        totals = self.root_table[0, : settings.offsets[1]].sum(axis=0)
        weights, costs = class_weights(coding.label, totals, options)
        settings = settings._replace(class_weights=weights)
        if options.winnow:
            settings = settings._replace(usable=winnow(self._sample, settings))
            dropped = [a.name for a, kept in zip(coding.attributes, settings.usable, strict=True) if not kept]
            left_out |= dict.fromkeys(dropped, "winnowing found no use for it")
            if dropped and not for_coded_rows:
                progress.note(f"winnowing left out {some(dropped, 10)}")
        trees, rules = boost(self.data, self.root_table, settings, options.trials, options.hand_over), None
        if options.rules:
            trees, rules = (
                [as_leaves(trees[0], slice(1))],
                rule_set(trees[0], self.data, self._sample, settings),
            )
        by_attribute = np.split(self.root_table[0].sum(axis=1), settings.offsets[1:-1])
        histograms = [
            histogram(*pair)
            for pair in zip(coding.attributes, by_attribute, strict=True)
            if not for_coded_rows
        ]
        training = Training(self.data.rows, self.unlabelled, left_out, histograms)
        positive = positive_class(coding.label, totals, options)
        model = Classifier(
            coding.label, coding.attributes, trees, rules, options, weights, costs, positive, training
        )
        return model if for_coded_rows else with_used_thresholds(model)

    @cached_property
    def _sample(self) -> Parcel:
        return self.data.total(RowSample, "sampling the rows").rows


def prepare_source(source: Source, layout: Layout, options: Options) -> AbstractContextManager[Prepared]:
    return prepare_staged(source.staged(layout.fields), layout, options, source.cheap(layout.columns))


@contextmanager
def prepare_staged(
    staged: Blocks, layout: Layout, options: Options, cheap: bool, with_lots: bool = False
) -> Iterator[Prepared]:
    """`cheap` blocks are read twice, to profile and to code them. Others are cached in between."""
    new_profile = partial(Profile, layout, options.max_bins)
    with ExitStack() as coded:
        if cheap:
            profile = staged.total(new_profile, "reading the table")
        else:
            staged, profile = staged.keep(new_profile, "reading the table")
        try:
            prepared = coded.enter_context(prepare_profiled(staged, profile, options, with_lots))
        finally:
            staged.release()
        yield prepared


@contextmanager
def prepare_profiled(
    staged: Blocks, profile: Profile, options: Options, with_lots: bool = False
) -> Iterator[Prepared]:
    coding = replace(choose_coding(profile, options), with_lots=with_lots)
    check_classes(coding.label, options)
    coded = staged.fewer(profile.rows * len(coding.attributes)).map(coding.encode)
    root = root_level(settings_for(coding, options, RANKS))
    blocks, counts = coded.keep(partial(LevelCounts, root), "coding the rows and counting level 0")
    try:
        data = Dataset(blocks, profile.rows, profile.fingerprint, profile.layout.weighted)
        data.check([counts.fingerprint])
        yield Prepared(data, coding, counts.table, profile.unlabelled)
    finally:
        blocks.release()
