"""Walking a tree in the JVM, a level at a time, over constant arrays.

A state of 0 or more is a test, counted from the first one that the step covers. A negative state is the
end: node -1 - state. A numeric test has three slots in a table of next states: missing, <= and >. A
categorical test looks the pair (state, value's hash) up in one hash table.

The top levels get a `select` each, which Spark compiles, over that level's tests alone. Deeper levels share
one `aggregate`, which is slower but keeps the plan small.
"""

import numpy as np
from pyspark.sql import DataFrame

from id3spark.model.classifier import Classifier
from id3spark.model.tree import spans
from id3spark.spark.features import NULL_HASH, key_hashes
from id3spark.spark.literals import array_sql, look_up_sql

NODE = "__id3_node"
UNROLLED_LEVELS = 24
WIDEST_UNROLLED = 95
"""Spark compiles no stage of more than 100 columns, and would copy every row at every level."""
_NUMBERS, _HASHES = "__id3_numbers", "__id3_hashes"


def walk(frame: DataFrame, model: Classifier, features: list[str]) -> DataFrame:
    """The frame, with the node where each row ends in the column NODE."""
    if model.depth == 0:
        return frame.selectExpr("*", f"0 AS {NODE}")
    unrolled = min(model.depth, UNROLLED_LEVELS) if len(frame.columns) <= WIDEST_UNROLLED else 0
    steps = _Steps(model, unrolled)
    arrays = [
        f"array({', '.join(features[at] for at in np.flatnonzero(steps.categorical == wanted))}) AS {name}"
        for name, wanted in ((_NUMBERS, False), (_HASHES, True))
    ]
    sql = [steps.sql(level, f"{NODE}{level}") for level in range(unrolled)]
    if unrolled < model.depth:
        state, step = f"{NODE}{unrolled}", steps.sql(unrolled, "__id3_state")
        rest = (
            f"aggregate(array_repeat(0, {model.depth - unrolled}), {state}, (__id3_state, __id3_) -> {step})"
        )
        sql.append(f"IF({state} < 0, {state}, {rest})")
    frame = frame.selectExpr("*", *arrays, f"0 AS {NODE}0")
    for at, step in enumerate(sql):
        # Spark gives a repeated expression a method of its own. As one method, the steps are too long to compile.
        frame = frame.selectExpr("*", f"greatest({step}, {step}) AS {NODE}{at + 1}")
    # A generator stops a later filter from being pushed down, which would copy each step into the next.
    ended = frame.selectExpr("*", f"explode(array(-1 - {NODE}{len(sql)})) AS {NODE}")
    return ended.drop(_NUMBERS, _HASHES, *(f"{NODE}{at}" for at in range(len(sql) + 1)))


class _Steps:
    """A step for each unrolled level, and one more for all the levels below."""

    def __init__(self, model: Classifier, unrolled: int) -> None:
        self.model, self.tree = model, model.tree
        self.steps = np.minimum(self.tree.depth, unrolled)
        tests = self.tree.arity > 0
        starts = np.searchsorted(self.steps[tests], self.steps)
        self.states = np.where(tests, np.cumsum(tests) - 1 - starts, -1 - np.arange(self.tree.size))
        tested = [model.attributes[at] for at in model.tested]
        self.categorical = np.array([attribute.categorical for attribute in tested])
        self.places = (
            np.where(self.categorical, np.cumsum(self.categorical), np.cumsum(~self.categorical)) - 1
        )
        hashes = [key_hashes(a) if a.categorical else np.empty(0, np.int64) for a in tested]
        self.hashes, self.hash_starts = np.concatenate(hashes), np.cumsum([0, *map(len, hashes)])

    def sql(self, step: int, state: str) -> str:
        tests = np.flatnonzero((self.tree.arity > 0) & (self.steps == step))
        tested = np.searchsorted(self.model.tested, self.tree.attribute[tests])
        place, routed = f"{array_sql(self.places[tested], 'int')}[{state}]", self.categorical[tested]
        by_threshold = self._by_threshold(tests, state, f"{_NUMBERS}[{place}]")
        if not routed.any():
            return f"IF({state} < 0, {state}, {by_threshold})"
        following = self._by_route(tests, tested, state, f"{_HASHES}[{place}]")
        if not routed.all():
            following = f"IF({array_sql(routed, 'boolean')}[{state}], {following}, {by_threshold})"
        return f"IF({state} < 0, {state}, {following})"

    def _next(self, nodes: np.ndarray, branches: np.ndarray) -> np.ndarray:
        return np.where(branches >= 0, self.states[self.tree.first[nodes] + branches], -1 - nodes)

    def _by_threshold(self, tests: np.ndarray, state: str, value: str) -> str:
        branches = np.stack([self.tree.missing[tests], np.zeros_like(tests), np.ones_like(tests)], axis=1)
        table = array_sql(self._next(tests[:, None], branches).ravel(), "int")
        limit = f"{array_sql(self.model.thresholds[tests], 'double')}[{state}]"
        return f"{table}[3 * {state} + coalesce(1 + CAST({value} > {limit} AS INT), 0)]"

    def _by_route(self, tests: np.ndarray, tested: np.ndarray, state: str, value: str) -> str:
        tree = self.tree
        routes = spans(tree.route_start[tests], tree.route_size[tests])
        owners = np.repeat(np.arange(len(tests)), tree.route_size[tests])
        hashes = self.hashes[self.hash_starts[tested[owners]] + tree.route_code[routes]]
        gaps = np.flatnonzero(tree.missing[tests] != tree.other[tests])
        keys = np.concatenate([hashes ^ owners, NULL_HASH ^ gaps])
        branches = np.concatenate([tree.route_branch[routes], tree.missing[tests[gaps]]])
        found = look_up_sql(
            keys, self._next(tests[np.concatenate([owners, gaps])], branches), f"{value} ^ {state}"
        )
        return f"coalesce({found}, {array_sql(self._next(tests, tree.other[tests]), 'int')}[{state}])"
