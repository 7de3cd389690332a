"""Opening a path."""

from pyspark.sql import SparkSession

from id3spark.spark.frames import FrameSource
from id3spark.spark.jobs import job
from id3spark.spark.parquet import ParquetSource, footers


def open_path(spark: SparkSession, path: str) -> FrameSource:
    with job(spark, "opening the input"):
        if path.endswith(".csv"):
            return FrameSource(
                spark.read.csv(path, header=True, inferSchema=True, escape='"', mode="FAILFAST")
            )
        frame = spark.read.parquet(path)
        files = footers(frame.inputFiles())
        return FrameSource(frame) if files is None else ParquetSource(frame, files)
