"""The `pyspark.ml` face of id3spark. Saved pipelines name this module, so the two classes must stay in it."""

from id3spark.ml.estimator import ID3Classifier
from id3spark.ml.model import ID3ClassificationModel

ID3Classifier.__module__ = ID3ClassificationModel.__module__ = __name__
__all__ = ["ID3ClassificationModel", "ID3Classifier"]
