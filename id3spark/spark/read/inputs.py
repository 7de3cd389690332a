"""Opening a path or a catalog table, with the reader that its format needs."""

import re
from functools import partial

from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, DataFrameReader, SparkSession

from id3spark import progress
from id3spark.errors import DataError, NeedsSpark
from id3spark.io.files import is_local
from id3spark.io.formats import INPUT_FORMATS
from id3spark.io.lakes import snapshot
from id3spark.io.lakes.find import Lake
from id3spark.options.reading import Reading
from id3spark.spark.blocks import on_an_executor
from id3spark.spark.hadoop import HadoopFiles, files_for
from id3spark.spark.jobs import job
from id3spark.spark.read.delimited import DelimitedSource
from id3spark.spark.read.files import FilesSource
from id3spark.spark.read.frames import FrameSource, SparkSource
from id3spark.spark.read.jsonl import JsonSource
from id3spark.spark.read.listing import list_input
from id3spark.spark.read.parquet import open_parquet
from id3spark.spark.read.plain_scan import frame_source
from id3spark.spark.read.shares import LARGEST_HADOOP_FILE
from id3spark.spark.session import is_classic
from id3spark.spark.user_text import check_hadoop_keeps_names

_CONNECTORS = {
    "delta": "io.delta:delta-spark_SCALA:VERSION, with spark.sql.extensions=io.delta.sql.DeltaSparkSessionExtension "
    "and spark.sql.catalog.spark_catalog=org.apache.spark.sql.delta.catalog.DeltaCatalog",
    "iceberg": "org.apache.iceberg:iceberg-spark-runtime-SPARK_SCALA:VERSION",
    "hudi": "org.apache.hudi:hudi-sparkSPARK-bundle_SCALA:VERSION",
    "avro": "org.apache.spark:spark-avro_SCALA:VERSION",
}


def open_input(spark: SparkSession, path: str | None, table: str | None, reading: Reading) -> SparkSource:
    with job(spark, "opening the input"):
        source = _open(spark, path, table, reading)
    if isinstance(source, FrameSource):
        check_hadoop_keeps_names(source.frame.schema)
    return source.where(reading.where) if reading.where else source


def _open(spark: SparkSession, path: str | None, table: str | None, reading: Reading) -> SparkSource:
    stated = (reading.input_format or "").lower()
    if table is not None:
        reading.only("a catalog table", "input_option")
        frame = _table(spark.read.options(**(reading.input_option or {})), table)
        return FrameSource(frame) if reading.input_option else frame_source(frame)
    if path is None or (stated and stated not in (*INPUT_FORMATS, *snapshot.FORMATS)):
        return _connector(spark.read, reading.input_format or "", path, reading)
    is_a_name = "/" not in path  # Iceberg also takes a table's name
    if stated in snapshot.FORMATS and (reading.input_option or is_a_name):
        return _connector(spark.read, stated, path, reading)
    found = list_input(spark, path)
    if isinstance(found, Lake):
        return _lake(spark, found, path, reading)
    if stated in snapshot.FORMATS:
        raise DataError(f"{path} is not a {stated.capitalize()} table: it has no log")
    kind = INPUT_FORMATS.get(stated) or found.format()
    if kind == "csv":
        return DelimitedSource(found, reading)
    if kind == "parquet" and not reading.input_option:
        reading.only("Parquet")
        return open_parquet(found)
    if not found.spark_reaches:
        raise DataError(
            f"Spark has no connector for the file system of {path}, and without one only Parquet and CSV are read"
        )
    if kind == "json":
        return JsonSource(found, reading)
    return _connector(found.reader().option("mergeSchema", True), kind, found.path, reading)


def _table(reader: DataFrameReader, name: str) -> DataFrame:
    try:
        frame = reader.table(name)
        frame.schema  # noqa: B018  Spark Connect looks the table up only now
    except AnalysisException as error:
        if "TABLE_OR_VIEW_NOT_FOUND" in str(error):
            raise DataError(f"table {name!r} is not in the session's catalog") from None
        raise
    return frame


def _lake(spark: SparkSession, lake: Lake, path: str, reading: Reading) -> SparkSource:
    """By its own log if a Python package can read that, and otherwise by Spark's connector."""
    path = files_for(path).resolve(path) if is_classic(spark) else path
    snapshot.check_names_the_table(lake, path, reading)
    read = partial(snapshot.snapshot_of, lake, path, reading)
    try:
        table = (
            on_an_executor(spark, read, "reading the table's log")
            if is_local(lake.root) and not is_classic(spark)
            else read()
        )
    except NeedsSpark as reason:
        why = f"It can't be read without one, because {reason}. " if lake.kind in snapshot.FORMATS else ""
        source = _connector(spark.read, lake.kind, lake.root, reading, why)
        if why:
            progress.note(f"Spark's connector reads the table, which is slower, because {reason}")
        return source
    has_connector = is_classic(spark) and isinstance(files_for(lake.root), HadoopFiles)
    by_hadoop = has_connector and all(file.size <= LARGEST_HADOOP_FILE for file in table.files)
    return FilesSource(spark, table, by_hadoop=by_hadoop)


def _connector(
    reader: DataFrameReader, kind: str, path: str | None, reading: Reading, why: str = ""
) -> SparkSource:
    options = dict(reading.input_option or {})
    if reading.input_version is not None and kind in snapshot.FORMATS:
        options["versionAsOf"] = str(reading.input_version)
    else:
        reading.only(kind, "input_option")
    try:
        source = FrameSource(reader.format(kind).options(**options).load(path))
    except Exception as error:
        if not re.search("DATA_SOURCE_NOT_FOUND|Failed to find (the )?data source", str(error)):
            raise
        package = _CONNECTORS.get(kind.lower(), "its package")
        raise DataError(
            f"the input is a {kind.capitalize()} table, and Spark has no connector for that. {why}Add {package} "
            "(spark-submit --packages, or --conf spark.jars.packages=...)."
        ) from None
    source.version = reading.input_version
    return source
