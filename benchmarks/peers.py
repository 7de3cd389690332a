"""The peers, with the preparation that each needs in order to take the same files."""

import tempfile
from functools import cached_property
from typing import Any

from pyspark.ml import Pipeline
from pyspark.ml.classification import DecisionTreeClassifier, GBTClassifier
from pyspark.ml.feature import StringIndexer, VectorAssembler
from pyspark.ml.tuning import CrossValidator, ParamGridBuilder

from benchmarks.contender import Contender, accuracy_of


class MLlib(Contender):
    """Strings are indexed, a null is a category or a very low number, and the identifier is dropped."""

    def _plain(self, frame: Any) -> Any:
        forms = {"date": "unix_date(`{}`)", "timestamp": "unix_seconds(`{}`)", "boolean": "int(`{}`)"}
        columns = [
            f"`{name}`"
            if kind == "string"
            else f"coalesce({forms.get(kind, '`{}`').format(name)}, -1e9) AS `{name}`"
            for name, kind in frame.dtypes
            if name not in ("id", "label")
        ]
        return frame.selectExpr(*columns, "string(label) AS label")

    def _assembled(self, frame: Any) -> tuple[Any, Any, int]:
        """The fitted preparation, its output, and the bins that the widest category needs."""
        frame = self._plain(frame)
        texts = [name for name, kind in frame.dtypes if kind == "string" and name != "label"]
        inputs = [f"{name}_" if name in texts else name for name in frame.columns if name != "label"]
        indexer = StringIndexer(inputCols=[*texts, "label"], outputCols=[*(f"{t}_" for t in texts), "y"])
        indexed = indexer.fit(frame)
        widest = max(map(len, indexed.labelsArray[:-1]), default=0) + 1
        # One pass fits every column. The label is then set apart, so that it gets no class for unseen values.
        model = type(indexed).from_arrays_of_labels
        stages = [
            model(indexed.labelsArray[-1:], ["label"], ["y"], "skip"),
            *([model(indexed.labelsArray[:-1], texts, [f"{t}_" for t in texts], "keep")] if texts else []),
            VectorAssembler(inputCols=inputs, outputCol="features"),
        ]
        prepared = Pipeline(stages=stages).fit(frame)
        return prepared, prepared.transform(frame).select("features", "y"), max(self.table.bins, widest)

    def _learner(self, bins: int) -> Any:
        return DecisionTreeClassifier(
            labelCol="y",
            impurity="entropy",
            maxDepth=self.table.peer_depth,
            maxBins=bins,
            cacheNodeIds=True,
            maxMemoryInMB=1024,
        )

    def _fit(self, frame: Any, learner: Any = None) -> tuple[Any, Any]:
        prepared, vectors, bins = self._assembled(frame)
        vectors.cache()
        fitted = (learner or self._learner)(bins).fit(vectors)
        vectors.unpersist()
        return prepared, fitted

    @cached_property
    def model(self) -> tuple[Any, Any]:
        return self._fit(self.frame())

    def _scored(self, model: tuple[Any, Any], path: str = "") -> Any:
        return model[1].transform(model[0].transform(self._plain(self.frame(path))))

    def _grade(self, model: tuple[Any, Any]) -> None:
        self.result["accuracy"] = (
            self._scored(model, self.test).selectExpr("avg(int(prediction = y))").first()[0]
        )

    def fit(self) -> None:
        with self.timed():
            self.model = self._fit(self.frame())
        self._grade(self.model)

    def predict(self) -> None:
        model = self.model
        with self.timed():
            self._scored(model).selectExpr("count_if(prediction = y)").collect()

    def cross_validate(self) -> None:
        """The rows are indexed and assembled once, outside the folds."""
        with self.timed():
            _, vectors, bins = self._assembled(self.frame())
            learner = self._learner(bins)
            grid = (
                ParamGridBuilder()
                .addGrid(learner.maxDepth, [10, 14])
                .addGrid(learner.minInstancesPerNode, [1, 20])
            )
            tuned = CrossValidator(
                estimator=learner,
                estimatorParamMaps=grid.build(),
                evaluator=accuracy_of("y"),
                numFolds=3,
                seed=1,
            ).fit(vectors)
        self.result["accuracy"] = max(tuned.avgMetrics)

    def fit_ten_trees(self) -> None:
        with self.timed():
            model = self._fit(
                self.frame(),
                lambda bins: GBTClassifier(labelCol="y", maxIter=10, maxBins=bins, cacheNodeIds=True),
            )
        self._grade(model)

    def evaluate(self) -> None:
        model = self.model
        with self.timed():
            accuracy_of("y").evaluate(self._scored(model))

    def save_and_load(self) -> None:
        tree = self.model[1]
        with tempfile.TemporaryDirectory() as folder, self.timed():
            tree.save(f"{folder}/model")
            type(tree).load(f"{folder}/model")


class XGBoost(MLlib):
    """One tree, on every core."""

    def _learner(self, bins: int) -> Any:
        from xgboost.collective import Config
        from xgboost.spark import SparkXGBClassifier

        workers = self.spark.sparkContext.defaultParallelism
        return SparkXGBClassifier(
            label_col="y",
            n_estimators=1,
            learning_rate=1,
            max_depth=self.table.peer_depth,
            max_bin=bins,
            num_workers=workers,
            coll_cfg=Config(tracker_host_ip="127.0.0.1"),
        )

    def _fit(self, frame: Any, learner: Any = None) -> tuple[Any, Any]:
        """It reads its input once, so a cache would only slow it."""
        prepared, vectors, bins = self._assembled(frame)
        return prepared, self._learner(bins).fit(vectors)
