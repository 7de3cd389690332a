"""c45 against Weka's J48, node for node."""

import pytest

import id3spark
from benchmarks.accuracy import TWELVE
from tests.support.tables import public, shared
from tests.support.trees import differences, nested, weka

SETS = [*TWELVE, "weather.nominal", "golf", "contact-lenses", "monks-1-train"]
VARIANTS = {"j48": {}, "j48-noraise": {"raising": False}, "j48-unpruned": {"prune": "none"}}


@pytest.mark.parametrize(
    ("name", "variant"), [(n, v) for n in SETS for v in VARIANTS if n != "connect-4" or v == "j48"]
)
def test_equals_j48(name, variant):
    """Weka prints a weight under 0.005 as 0.0, like an empty branch's."""
    model = id3spark.train(*public(name), algorithm="c45", **VARIANTS[variant])
    assert differences(nested(model, lightest=0.005), weka(shared(f"weka/{name}/{variant}.txt"))) == []
