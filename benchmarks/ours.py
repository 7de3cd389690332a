"""id3spark, through each interface."""

from functools import cached_property
from typing import Any

import pyarrow.parquet as pq

import id3spark
from benchmarks.contender import Contender


class Ours(Contender):
    @cached_property
    def model(self) -> id3spark.Model:
        return id3spark.train(self.train, "label", max_depth=self.table.depth)

    def _train(self, data: Any, **options: Any) -> None:
        with self.timed():
            model = id3spark.train(data(), "label", **options)
        self._grade(model)

    def _grade(self, model: id3spark.Model) -> None:
        evaluation = model.evaluate(pq.read_table(self.test))
        self.result |= {"accuracy": evaluation.accuracy, "auc": evaluation.auc, "leaves": model.n_leaves}

    def train_path(self) -> None:
        self._train(lambda: self.train, max_depth=self.table.depth)

    def train_frame(self) -> None:
        self._train(self.frame, max_depth=self.table.depth)

    def train_defaults(self) -> None:
        self._train(lambda: self.train)

    def predict(self) -> None:
        model = self.model
        with self.timed():
            model.predict(self.frame()).selectExpr("count_if(prediction = label)").collect()
