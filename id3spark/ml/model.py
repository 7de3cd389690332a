"""The fitted Model, and how it is saved: Spark's own metadata, and beside it an ordinary model file."""

from dataclasses import asdict, replace
from typing import Any

import numpy as np
from pyspark.ml import Model as SparkModel
from pyspark.ml.functions import array_to_vector
from pyspark.ml.linalg import DenseVector
from pyspark.ml.util import (
    DefaultParamsReader,
    DefaultParamsWriter,
    MLReadable,
    MLReader,
    MLWritable,
    MLWriter,
)
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from id3spark import api
from id3spark.data.columns import Column
from id3spark.data.profile import MAX_CLASSES
from id3spark.errors import DataError
from id3spark.ml.params import TreeParams
from id3spark.ml.vectors import ARRAY, Slots
from id3spark.model.classifier import Classifier
from id3spark.model.outputs import Outputs
from id3spark.spark.frames import header_of
from id3spark.spark.predict import class_sql, score


class ID3ClassificationModel(SparkModel, TreeParams, MLReadable, MLWritable):
    """With a numeric label the prediction is a double, and class k's probability is in slot k."""

    def __init__(self, classifier: Classifier, slots: Slots | None, label_metadata: dict[str, Any]) -> None:
        super().__init__()
        self._classifier, self._slots, self._label_metadata = classifier, slots, label_metadata

    @property
    def model(self) -> api.Model:
        """The same tree in the plain API, to print, export or save."""
        return api.Model(self._classifier)

    @property
    def depth(self) -> int:
        return self._classifier.depth

    @property
    def numNodes(self) -> int:
        return self._classifier.tree.size

    @property
    def numClasses(self) -> int:
        return len(self._class_slots)

    @property
    def numFeatures(self) -> int:
        return len(self._feature_names)

    @property
    def featureImportances(self) -> DenseVector:
        shares = {name.lower(): share for name, share in self._classifier.importances().items()}
        return DenseVector([shares.get(name.lower(), 0.0) for name in self._feature_names])

    @property
    def toDebugString(self) -> str:
        return self.model.export("text")

    @property
    def _feature_names(self) -> list[str]:
        return self._slots.names if self._slots else self._value("featuresCols") or self.model.features

    @property
    def _class_slots(self) -> list[int | None]:
        """The class in each slot of a probability vector. Spark's evaluators look a label up by its value."""
        label = self._classifier.label
        if label.column.family not in ("integer", "real"):
            return list(range(len(label.values)))
        numbers = label.values.to_numpy()
        if not ((numbers == np.floor(numbers)) & (numbers >= 0) & (numbers < MAX_CLASSES)).all():
            return list(range(len(numbers)))
        declared = self._label_metadata.get("num_vals") or len(self._label_metadata.get("vals", ()))
        by_value = {int(number): at for at, number in enumerate(numbers)}
        return [by_value.get(value) for value in range(max(declared, max(by_value) + 1, 2))]

    def _transform(self, dataset: DataFrame) -> DataFrame:
        names = self.getRawPredictionCol(), self.getProbabilityCol(), self.getPredictionCol()
        for name in filter(None, names):
            if name in header_of(dataset.schema):
                raise DataError(f"the input already has a column {name!r}, which transform adds")
        model, frame, scratch = self._inputs(dataset)
        scored, (number, _, *rates), node = score(
            model.at_threshold(self._value("threshold")), frame, Outputs(True)
        )
        vector = array_to_vector(
            F.expr(f"array({', '.join('0D' if k is None else rates[k] for k in self._class_slots)})")
        )
        prediction, described = F.expr(class_sql(model, number)), {}
        if model.label.column.family in ("integer", "real"):
            prediction = prediction.cast("double")
            described = {"ml_attr": self._label_metadata | {"name": names[2]}} if self._label_metadata else {}
        sized = {"ml_attr": {"num_attrs": self.numClasses}}
        added = zip(names, (vector, vector, prediction), (sized, sized, described), strict=True)
        return scored.select("*", *(c.alias(name, metadata=about) for name, c, about in added if name)).drop(
            node, *scratch
        )

    def _inputs(self, dataset: DataFrame) -> tuple[Classifier, DataFrame, list[str]]:
        """The model, a frame that has its columns, and the columns that were added for that."""
        model, slots = self._classifier, self._slots
        if slots is None:
            return model, dataset, []
        # A slot is often named as a plain column that is still in the frame, so each gets a name of its own.
        places = [slots.names.index(attribute.name) for attribute in model.attributes]
        attributes = [
            replace(a, column=Column(f"{ARRAY}_{at}", a.column.type))
            for a, at in zip(model.attributes, places, strict=True)
        ]
        added = {attributes[at].name: slots.sql(places[at]) for at in model.tested}
        frame = slots.unpacked(dataset, self.getFeaturesCol()).selectExpr(
            "*", *(f"{sql} AS {name}" for name, sql in added.items())
        )
        return replace(model, attributes=attributes), frame.drop(ARRAY), list(added)

    def write(self) -> MLWriter:
        return _Writer(self)

    @classmethod
    def read(cls) -> MLReader:
        return _Reader()


class _Writer(MLWriter):
    def __init__(self, instance: ID3ClassificationModel) -> None:
        super().__init__()
        self.instance = instance

    def saveImpl(self, path: str) -> None:
        slots = self.instance._slots
        extra = {"slots": slots and asdict(slots), "labelMetadata": self.instance._label_metadata}
        DefaultParamsWriter.saveMetadata(self.instance, path, _context(self), extra)
        self.instance.model.save(f"{path}/model.json")


class _Reader(MLReader):
    def load(self, path: str) -> ID3ClassificationModel:
        metadata = DefaultParamsReader.loadMetadata(path, _context(self))
        slots = metadata["slots"] and Slots(**metadata["slots"])
        model = ID3ClassificationModel(
            api.load(f"{path}/model.json").classifier, slots, metadata["labelMetadata"]
        )
        model._resetUid(metadata["uid"])
        DefaultParamsReader.getAndSetParams(model, metadata)
        return model


def _context(owner: Any) -> Any:
    """Spark 3.5 takes a context here, and Spark 4 a session."""
    return owner.sc if owner.sparkSession.version < "4" else owner.sparkSession
