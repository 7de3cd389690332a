"""Counting rows, and unseen and missing values, while a scoring job runs."""

from dataclasses import dataclass

import numpy as np
from pyspark.sql import DataFrame, Observation
from pyspark.sql import functions as F

from id3spark.model.classifier import Classifier
from id3spark.spark.features import NULL_HASH, feature_sql, key_hashes
from id3spark.spark.frames import header_of
from id3spark.spark.literals import look_up_sql


@dataclass(frozen=True)
class Met:
    rows: int
    unseen: dict[str, int]
    missing: dict[str, int]


class Watch:
    def __init__(self, model: Classifier, frame: DataFrame) -> None:
        self._attributes = [model.attributes[at] for at in model.tested]
        self._observation = Observation()
        header = header_of(frame.schema)
        counts = ["count(1)"]
        for attribute in self._attributes:
            feature = feature_sql(attribute, header)
            if attribute.categorical:
                hashes = key_hashes(attribute)
                seen = look_up_sql(hashes, np.ones_like(hashes), feature)
                counts += [f"count(1) - count({seen})", f"count(nullif({feature}, {NULL_HASH}))"]
            else:
                counts += ["0L", f"count({feature})"]
        self.frame = frame.observe(self._observation, F.expr(f"array({', '.join(counts)})").alias("counts"))

    def result(self) -> Met:
        """Once an action has run on `frame`."""
        rows, *counts = self._observation.get["counts"]
        names = [attribute.name for attribute in self._attributes]
        unseen = {name: count for name, count in zip(names, counts[::2], strict=True) if count}
        missing = {
            name: rows - known for name, known in zip(names, counts[1::2], strict=True) if known < rows
        }
        return Met(rows, unseen, missing)
