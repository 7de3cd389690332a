"""id3spark, through each interface."""

import tempfile
from functools import cached_property
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq
from pyspark.ml.tuning import CrossValidator, ParamGridBuilder
from pyspark.sql import functions as F

import id3spark
from benchmarks.contender import Contender, accuracy_of
from id3spark.ml import ID3Classifier


class Ours(Contender):
    @cached_property
    def model(self) -> id3spark.Model:
        return id3spark.train(self.train, "label", max_depth=self.table.depth)

    def _train(self, data: Any, **options: Any) -> id3spark.Model:
        with self.timed():
            model = id3spark.train(data(), "label", **options)
        self._grade(model)
        return model

    def _grade(self, model: id3spark.Model) -> None:
        evaluation = model.evaluate(pq.read_table(self.test))
        self.result |= {"accuracy": evaluation.accuracy, "auc": evaluation.auc, "leaves": model.n_leaves}

    def train_path(self) -> None:
        self.model = self._train(lambda: self.train, max_depth=self.table.depth)

    def train_frame(self) -> None:
        self._train(self.frame, max_depth=self.table.depth)

    def train_defaults(self) -> None:
        self._train(lambda: self.train)

    def predict(self) -> None:
        model = self.model
        with self.timed():
            model.predict(self.frame()).selectExpr("count_if(prediction = label)").collect()

    def train_and_evaluate(self) -> None:
        """What a retraining run can't do without. The last of the eight files stands for the held-out rows."""
        *rest, last = sorted(Path(self.train).iterdir())
        with self.timed():
            id3spark.train(f"{self.train}/{{{','.join(file.name for file in rest)}}}", "label").evaluate(last)

    def retrain(self) -> None:
        """A second run, so that there is a current model to score too."""
        rule = {"key": "id"} if "id" in self.frame().columns else {"independent_rows": True}
        with tempfile.TemporaryDirectory() as folder:
            store = id3spark.Store(folder)
            store.retrain(self.test, "label", holdout=1 / 8, **rule)
            with self.timed():
                store.retrain(self.train, "label", **rule)

    def cross_validate(self) -> None:
        frame = self.frame().withColumn("label", F.expr("array_position(array('mid', 'high'), label)"))
        learner = ID3Classifier()
        grid = ParamGridBuilder().addGrid(learner.maxDepth, [4, 6]).addGrid(learner.minLeaf, [1, 20]).build()
        with self.timed():
            tuned = CrossValidator(
                estimator=learner, estimatorParamMaps=grid, evaluator=accuracy_of("label"), numFolds=3, seed=1
            ).fit(frame)
        self.result["accuracy"] = max(tuned.avgMetrics)

    def train_c45(self) -> None:
        self._train(lambda: self.train, algorithm="c45")

    def train_c50(self) -> None:
        self._train(lambda: self.train, algorithm="c50")

    def train_cart(self) -> None:
        self._train(lambda: self.train, algorithm="cart")

    def train_ten_trials(self) -> None:
        self._train(lambda: self.train, algorithm="c50", trials=10)

    def estimator(self) -> None:
        with self.timed():
            fitted = ID3Classifier(maxDepth=self.table.depth).fit(self.frame())
        self._grade(fitted.model)

    def evaluate(self) -> None:
        model = self.model
        with self.timed():
            model.evaluate(self.train)

    def evaluate_frame(self) -> None:
        model = self.model
        with self.timed():
            model.evaluate(self.frame())

    def save_and_load(self) -> None:
        model = self.model
        with tempfile.TemporaryDirectory() as folder, self.timed():
            model.save(f"{folder}/model.json")
            id3spark.load(f"{folder}/model.json")

    def write_explained(self) -> None:
        model = self.model
        with tempfile.TemporaryDirectory() as folder, self.timed():
            model.predict(self.frame(), explain=True).write.parquet(f"{folder}/out")

    def write_with_text(self) -> None:
        """Plain prediction, plus the time that writing the finished leaf and reason columns adds."""
        model = self.model
        extra = model.predict(self.frame(), explain=True).select("leaf", "reason").cache()
        extra.count()
        with tempfile.TemporaryDirectory() as folder, self.timed():
            model.predict(self.frame()).write.parquet(f"{folder}/out")
            extra.write.parquet(f"{folder}/extra")
        extra.unpersist()
