import pyarrow as pa
import pytest

import id3spark
from tests.support.tables import churn, predictions, repeated


@pytest.fixture(scope="module")
def model():
    return id3spark.train(churn(), "churn")


def test_an_unseen_or_missing_value_gets_the_nodes_distribution():
    model = id3spark.train(repeated(("red", "a", 6), ("blue", "b", 4)), "y")
    asked = pa.table({"x": ["green", None], "y": ["a", "a"]})
    assert model.predict(asked, probabilities=True)["probability_a"].to_pylist() == [0.6, 0.6]
    assert model.evaluate(asked).unseen == {"x": 1}


def test_columns_may_be_reordered_added_renamed_in_case_or_widened(model):
    table = churn()
    changed = table.select(table.column_names[::-1]).append_column("extra", pa.array([[1]] * len(table)))
    changed = changed.set_column(2, "SUPPORT_CALLS", changed["support_calls"].cast(pa.float64()))
    assert predictions(model, changed) == predictions(model, table)


def test_no_rows_score_to_no_rows(model):
    assert model.predict(churn().slice(0, 0)).schema.names[-2:] == ["prediction", "confidence"]


def test_a_table_that_does_not_fit_the_model_is_refused(model):
    table = churn()
    with pytest.raises(id3spark.DataError, match="'contract' is not a column"):
        model.predict(table.drop_columns("contract"))
    with pytest.raises(id3spark.DataError, match="already has a column 'prediction'"):
        model.predict(model.predict(table))
    with pytest.raises(id3spark.DataError, match="'contract' is bigint, but was string in training"):
        model.predict(table.set_column(2, "contract", table["support_calls"]))
