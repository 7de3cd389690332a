import numpy as np
import pyarrow as pa
import pytest

import id3spark
from id3spark.model.routing import Router


def slow_end(tree, codes):
    """For categories only."""
    node = 0
    while tree.attribute[node] >= 0:
        routes = slice(tree.route_start[node], tree.route_start[node] + tree.route_size[node])
        branches = dict(zip(tree.route_code[routes], tree.route_branch[routes], strict=True))
        branch = (branches | {0: tree.missing[node]}).get(codes[tree.attribute[node]], tree.other[node])
        if branch < 0:
            break
        node = tree.first[node] + branch
    return node


@pytest.mark.parametrize("branching", ["multiway", "binary", "value"])
def test_routes_with_gaps_send_every_code_where_a_plain_walk_does(branching):
    rng = np.random.default_rng(0)
    columns = {
        name: rng.integers(0, values, 400).astype(str) for name, values in [("a", 4), ("b", 9), ("c", 40)]
    }
    table = pa.table(columns | {"y": rng.random(400) < 0.5})
    tree = id3spark.train(table, "y", algorithm="textbook", branching=branching).predictor.tree
    codes = rng.integers(0, [6, 11, 42], (2000, 3)).astype(np.uint8)  # missing and unseen values too
    assert Router(tree).ends(codes).tolist() == [slow_end(tree, row) for row in codes]
