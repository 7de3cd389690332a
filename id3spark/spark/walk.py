"""Walking a tree in the JVM, a level at a time, over constant arrays.

Each test has a row of slots in one table, which gives the next state:

    numeric       missing   <= threshold   > threshold
    categorical   missing   unseen         code 1        code 2 ...

A state of 0 or more is a test, counted from the first one that the step covers. A negative state is the
end: node -1 - state. The top levels get a `select` each, which Spark compiles, over that level's tests
alone. Deeper levels share one `aggregate`, which is slower but keeps the plan small.
"""

import numpy as np
from pyspark.sql import DataFrame

from id3spark.model.classifier import Classifier
from id3spark.model.tree import spans
from id3spark.spark.literals import array_sql

NODE = "__id3_node"
MAX_SLOTS = 2_000_000
UNROLLED_LEVELS = 24
WIDEST_UNROLLED = 95
"""Spark compiles no stage of more than 100 columns, and would copy every row at every level."""
_FEATURES = "__id3_features"


def slots_needed(model: Classifier) -> int:
    return int(_widths(model, np.flatnonzero(model.tree.arity)).sum())


def walk(frame: DataFrame, model: Classifier, features: list[str]) -> DataFrame:
    """The frame, with the node where each row ends in the column NODE."""
    tree = model.tree
    tests = np.flatnonzero(tree.arity)
    if not len(tests):
        return frame.selectExpr("*", f"0 AS {NODE}")
    unrolled = min(model.depth, UNROLLED_LEVELS) if len(frame.columns) <= WIDEST_UNROLLED else 0
    starts = np.searchsorted(tree.depth[tests], np.arange(unrolled + 1))
    firsts = starts[np.minimum(tree.depth, unrolled)]
    states = np.where(tree.arity > 0, np.cumsum(tree.arity > 0) - 1 - firsts, -1 - np.arange(tree.size))
    steps = [
        _step_sql(model, tests[starts[at] : starts[at + 1]], states, f"{NODE}{at}") for at in range(unrolled)
    ]
    if unrolled < model.depth:
        step = _step_sql(model, tests[starts[-1] :], states, "__id3_state")
        state, levels = f"{NODE}{unrolled}", model.depth - unrolled
        rest = f"aggregate(array_repeat(0, {levels}), {state}, (__id3_state, __id3_level) -> {step})"
        steps.append(f"IF({state} < 0, {state}, {rest})")
    frame = frame.selectExpr("*", f"array({', '.join(features)}) AS {_FEATURES}", f"0 AS {NODE}0")
    for at, step in enumerate(steps):
        frame = frame.selectExpr("*", f"{step} AS {NODE}{at + 1}")
    # A generator stops a later filter from being pushed down, which would copy each step into the next.
    ended = frame.selectExpr("*", f"explode(array(-1 - {NODE}{len(steps)})) AS {NODE}")
    return ended.drop(_FEATURES, *(f"{NODE}{at}" for at in range(len(steps) + 1)))


def _widths(model: Classifier, tests: np.ndarray) -> np.ndarray:
    by_attribute = np.array(
        [attribute.bins + 1 if attribute.categorical else 3 for attribute in model.attributes]
    )
    return by_attribute[model.tree.attribute[tests]]


def _step_sql(model: Classifier, tests: np.ndarray, states: np.ndarray, state: str) -> str:
    tree, widths = model.tree, _widths(model, tests)
    offsets = np.cumsum(widths) - widths
    branches = np.repeat(tree.other[tests], widths)
    branches[offsets] = tree.missing[tests]
    cuts = offsets[tree.cut[tests] >= 0]
    branches[cuts + 1], branches[cuts + 2] = 0, 1
    routes = spans(tree.route_start[tests], tree.route_size[tests])
    branches[np.repeat(offsets, tree.route_size[tests]) + 1 + tree.route_code[routes]] = tree.route_branch[
        routes
    ]
    owners = np.repeat(tests, widths)
    table = np.where(branches >= 0, states[tree.first[owners] + branches], -1 - owners)
    thresholds = model.thresholds[tests]
    value = f"{_FEATURES}[{array_sql(np.searchsorted(model.tested, tree.attribute[tests]), 'int')}[{state}]]"
    limit = f"{array_sql(thresholds, 'double')}[{state}]"
    by_code, by_side = f"CAST({value} AS INT)", f"CAST({value} > {limit} AS INT)"
    categorical = np.isnan(thresholds)
    slot = (
        by_code
        if categorical.all()
        else f"IF(isnan({limit}), {by_code}, {by_side})"
        if categorical.any()
        else by_side
    )
    place = f"{array_sql(offsets, 'int')}[{state}] + coalesce(1 + {slot}, 0)"
    return f"IF({state} < 0, {state}, {array_sql(table, 'int')}[{place}])"
