"""A Spark DataFrame as a source of rows."""

from collections.abc import Sequence

from pyspark.sql import DataFrame
from pyspark.sql import types as T

from id3spark.data.blocks import Blocks
from id3spark.data.columns import Column, Header
from id3spark.data.sources import Source
from id3spark.errors import DataError
from id3spark.spark.blocks import SparkBlocks
from id3spark.spark.crossing import Crossing
from id3spark.spark.session import parallelism


class FrameSource(Source):
    def __init__(self, frame: DataFrame) -> None:
        self.frame = frame
        self.header = header_of(frame.schema)

    def read(self, columns: Sequence[Column]) -> Blocks:
        if self.frame.isStreaming:
            raise DataError("the input is a stream. Training and evaluation need a table that ends.")
        crossing = Crossing.of([self.header.find(column.name, "column") for column in columns])
        picked = crossing.sql([value_sql(self.header, column) for column in columns])
        cores = parallelism(self.frame.sparkSession)
        return SparkBlocks(self.frame.selectExpr(*picked), cores, steps=(crossing.unpack,))


def header_of(schema: T.StructType) -> Header:
    text = (T.StringType, T.CharType, T.VarcharType)
    return Header(
        Column(field.name, "string" if isinstance(field.dataType, text) else field.dataType.simpleString())
        for field in schema
    )


def quoted(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def value_sql(header: Header, column: Column) -> str:
    """The column, cast where its own type would be read another way than `column.type`."""
    found = header.find(column.name, "column")
    same = found.family != "empty" and (found.type == column.type or column.family != "time")
    return quoted(found.name) if same else f"CAST({quoted(found.name)} AS {column.type})"
