"""The options and the shape of the data, in the form that kernels take.

Attributes lie end to end on one bin axis, each starting with its missing bin:

    bin   0   1         2     3      4   5      6
          ?   overcast  rain  sunny  ?   <= 75  > 75
"""

import math
from typing import Any, NamedTuple

import numpy as np

from id3spark.data.attributes import code_type
from id3spark.data.coding import Coding
from id3spark.data.hashing import frozen
from id3spark.errors import DataError
from id3spark.model.tree import Stop, Tree
from id3spark.options import SPECS, Options

TOLERANCE = 1e-6
"""Weights this close count as equal."""
LARGE = 80_000
MAX_COUNTS = 2**27
MULTIWAY, SUBSETS, BINARY, VALUE = range(4)
NO_LIMIT = 2**31 - 1


class Settings(NamedTuple):
    offsets: np.ndarray
    """(attributes + 1,) where each attribute starts on the bin axis."""
    numeric: np.ndarray
    edges: np.ndarray
    """(bins,) each numeric bin's largest value."""
    class_weights: np.ndarray
    usable: np.ndarray
    averaged: np.ndarray
    """(attributes,) whose gains count toward the average that the gain ratio's winner must reach."""
    gini: bool
    ratio: bool
    strict: bool
    """C4.5's own limits: a least weight beside each cut, and no split that gains nothing."""
    branching: int
    lookahead: int
    tie: float
    """Gains this close are equal, and the first wins."""
    raising: bool
    fractional: bool
    guarded: bool
    prune_errors: bool
    prune_chance: bool
    confidence: float
    min_leaf: float
    min_gain: float
    min_bits: float
    """What a split must save, after its charge. On a large table, c50 doesn't grow what it would only prune."""
    max_depth: int
    quantum: float
    ranks: int
    """How many candidates each node remembers."""

    @property
    def bins(self) -> int:
        return int(self.offsets[-1])

    @property
    def classes(self) -> int:
        return len(self.class_weights)

    @property
    def code_type(self) -> np.dtype:
        return code_type(int(np.diff(self.offsets).max()))

    def frozen(self) -> "Settings":
        parts: list[Any] = [frozen(part) if isinstance(part, np.ndarray) else part for part in self]
        return Settings(*parts)


def settings_for(coding: Coding, options: Options, ranks: int) -> Settings:
    attributes = coding.attributes
    edges = [np.zeros(a.bins) if a.categorical else np.append(0.0, a.values.to_numpy()) for a in attributes]
    hasty = options.algorithm == "c50" and options.prune == "auto" and options.criterion != "gini"
    crowded = np.array([a.categorical and len(a.values) >= 0.3 * coding.weight for a in attributes])
    return Settings(
        offsets=np.cumsum([0, *(attribute.bins for attribute in attributes)]),
        numeric=np.array([not attribute.categorical for attribute in attributes]),
        edges=np.concatenate(edges),
        class_weights=np.ones(len(coding.label.values)),
        usable=np.ones(len(attributes), np.bool_),
        averaged=~crowded | crowded.all(),
        gini=options.criterion == "gini",
        ratio=options.criterion == "gain_ratio",
        strict=options.algorithm in ("c45", "c50"),
        branching=SPECS["branching"].choices.index(options.branching),
        lookahead=options.lookahead,
        tie=TOLERANCE if options.algorithm == "c45" else 1e-11,
        raising=options.raising,
        fractional=options.missing == "fractional",
        guarded=options.guarded,
        prune_errors=options.prune != "none",
        prune_chance=options.prune == "auto",
        confidence=options.confidence or _confidence(coding.weight, options),
        min_leaf=float(options.min_leaf if options.min_leaf > 1 or options.missing == "fractional" else 0),
        min_gain=options.min_gain,
        min_bits=2 * math.log2(coding.weight / LARGE) if hasty and coding.weight > LARGE else -math.inf,
        max_depth=NO_LIMIT if options.max_depth is None else min(options.max_depth, NO_LIMIT),
        quantum=coding.quantum,
        ranks=ranks,
    )


def _confidence(weight: float, options: Options) -> float:
    """A large table offers more chances to fit noise, so `auto` asks more of each split there."""
    base = 0.06 if options.algorithm == "c50" else 0.15
    return base * min(1.0, max(LARGE / weight, 1e-3)) if options.prune == "auto" else 0.25


def check_size(nodes: int, settings: Settings) -> None:
    if nodes * settings.classes > MAX_COUNTS:
        raise DataError(
            f"the tree's nodes times its {settings.classes:,} classes would pass the limit of {MAX_COUNTS:,}. "
            "Set max_depth or min_leaf, or merge classes."
        )


def still_open(tree: Tree, start: int, settings: Settings) -> np.ndarray:
    """Mark the leaves from `start` on that need no search, and return the others."""
    counts, stop = tree.counts[start:], tree.stop[start:]
    ones = np.ones(settings.classes)
    stop[tree.depth[start:] >= settings.max_depth] = Stop.DEPTH
    stop[counts @ ones < 2 * settings.min_leaf - TOLERANCE] = Stop.SMALL
    stop[(counts > 0) @ ones < 2] = Stop.PURE
    return start + np.flatnonzero(stop == Stop.NONE)
