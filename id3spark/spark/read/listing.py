"""Listing a path where Spark runs: with pyarrow if it sees the same files, and otherwise with Spark itself."""

import posixpath
import re
from dataclasses import dataclass
from functools import partial

from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, DataFrameReader, SparkSession

from id3spark.data.columns import Column
from id3spark.errors import DataError, NeedsSpark
from id3spark.io import text_files
from id3spark.io.files import ArrowFiles, is_local
from id3spark.io.lakes.find import Lake, lake_around, with_ancestors
from id3spark.io.listing import DataFile, Listing, list_files, standard_uri
from id3spark.io.partitions import partition_of
from id3spark.spark.hadoop import NO_FILE_SYSTEM, files_for
from id3spark.spark.read.frames import header_of
from id3spark.spark.session import is_classic, parallelism

LINE = "__id3_line"
"""What the column of a text file's lines is called, so that a partition column may be named value."""
_MOST_PROBED_FOLDERS = 32
"""Spark hides the folders of logs, so they take requests of their own. Only the topmost folders get those."""


@dataclass(frozen=True)
class SparkListing:
    spark: SparkSession
    listing: Listing
    by_pyarrow: bool
    """Whether pyarrow listed the files, and so can open them from this process."""
    spark_reaches: bool = True
    """False where Spark has no connector for the file system."""

    @property
    def path(self) -> str:
        """As Spark's readers take it."""
        is_literal = self.by_pyarrow and files_for(self.listing.path).kind(self.listing.path)
        return escaped(self.listing.path) if is_literal else self.listing.path

    def reader(self) -> DataFrameReader:
        """Spark reads folders that are not partitions only if it is told to."""
        return self.spark.read.option("recursiveFileLookup", not self.listing.partition_names)

    def partition_columns(self) -> list[Column]:
        try:
            return self.listing.partition_columns()
        except NeedsSpark:
            if not self.spark_reaches:
                return [Column(name, "string") for name in self.listing.partition_names]
            found = _partition_columns(self.spark, self.path)
            return [
                Column(column.name, "string") if column.family in ("empty", "other") else column
                for column in found
            ]

    def format(self) -> str:
        return self.listing.format(lambda file: b"".join(self.first_lines(file, "utf-8", 1))[:4])

    def first_lines(self, file: DataFile, encoding: str, count: int) -> list[bytes]:
        try:
            if self.by_pyarrow:
                return text_files.first_lines(file, encoding, count)
        except NeedsSpark:
            if not self.spark_reaches:
                raise
        lines = lines_of(self.spark.read, escaped(file.uri), text_files.is_wide(encoding))
        cut = lines.selectExpr(f"substring(CAST({LINE} AS BINARY), 1, {text_files.LONGEST_LINE})")
        return [bytes(row[0]) for row in cut.take(count)]


def list_input(spark: SparkSession, path: str) -> SparkListing | Lake:
    by_pyarrow = is_classic(spark) and isinstance(files_for(path), ArrowFiles)
    if not by_pyarrow:
        try:
            return _list_with_spark(spark, path)
        except Exception as error:
            if not NO_FILE_SYSTEM.search(str(error)):
                raise
    try:
        found = list_files(path)
    except NeedsSpark:
        return _list_with_spark(spark, path)
    if isinstance(found, Listing):
        return SparkListing(spark, found, by_pyarrow=True, spark_reaches=is_local(path))
    return _list_with_spark(spark, path) if found.kind == "streaming" else found  # Spark follows a sink's log


def lines_of(reader: DataFrameReader, path: str, whole: bool) -> DataFrame:
    """A row for each line, or for each file where a line feed's byte doesn't always end a row."""
    return reader.schema(f"{LINE} string").text(path, wholetext=whole, lineSep="\n")


def escaped(path: str) -> str:
    """A path in which Spark sees no glob."""
    return re.sub(r"([\\*?\[\]{}])", r"\\\1", path)


def _list_with_spark(spark: SparkSession, path: str) -> SparkListing | Lake:
    try:
        found = spark.read.format("binaryFile").option("recursiveFileLookup", True).load(path)
        rows = found.select("path", "length").where("length > 0").coalesce(parallelism(spark)).collect()
    except AnalysisException as error:
        if "PATH_NOT_FOUND" in str(error):
            raise DataError(f"no such file or folder: {path.removeprefix('file://')}") from None
        raise
    sizes = dict(sorted((standard_uri(uri), size) for uri, size in rows))
    if lake := _lake_among(spark, list(sizes)):
        return lake
    names = (
        [column.name for column in _partition_columns(spark, path)]
        if any("=" in uri for uri in sizes)
        else []
    )
    files = [
        DataFile(uri, size, {name: value for name, value in partition_of(uri).items() if name in names})
        for uri, size in sizes.items()
    ]
    if files and not names and len({tuple(partition_of(uri)) for uri in sizes}) > 1:
        # The files disagree on their partitions, which `check` will refuse.
        files = [DataFile(uri, size, partition_of(uri)) for uri, size in sizes.items()]
    listing = Listing(path, files)
    listing.check()
    return SparkListing(spark, listing, by_pyarrow=False)


def _partition_columns(spark: SparkSession, path: str) -> list[Column]:
    return header_of(lines_of(spark.read, path, False).schema).columns[1:]


def _lake_among(spark: SparkSession, uris: list[str]) -> Lake | None:
    folders = sorted(
        with_ancestors(map(posixpath.dirname, uris)), key=lambda folder: (folder.count("/"), folder)
    )
    probed = [*folders[:_MOST_PROBED_FOLDERS], *folders[-1:]]
    names_in = files_for(uris[0]).names if uris and is_classic(spark) else partial(_names_by_spark, spark)
    return lake_around(names_in, probed, ("delta", "hudi", "iceberg"))


def _names_by_spark(spark: SparkSession, folder: str) -> list[str]:
    try:
        return spark.read.text(escaped(folder)).inputFiles()
    except AnalysisException:
        return []
