"""Picking the rows of a range of dates."""

import datetime as dt

from id3spark.data.columns import Column
from id3spark.data.sources import Source
from id3spark.errors import DataError
from id3spark.spark.frames import SparkSource, quoted
from id3spark.spark.literals import text_sql


def within(source: Source, name: str, first: dt.date, last: dt.date) -> SparkSource:
    if not isinstance(source, SparkSource):
        raise DataError("a date window needs a path or a Spark DataFrame. Filter a table in memory yourself.")
    column = source.header.find(name, "window column")
    if column.family not in ("date", "time", "text", "integer"):
        raise DataError(f"window column {column.name!r} is of type {column.type}, not a date")
    return source.where_column(
        column, f"{_day_sql(quoted(column.name), column)} BETWEEN DATE '{first}' AND DATE '{last}'"
    )


def check_newest(source: Source, column: Column, newest: str | None, last: dt.date) -> None:
    """`newest` is the column's largest value in the window. Without the last day, the feed is late."""
    assert isinstance(source, SparkSource)
    value = f"CAST({text_sql(newest)} AS {column.type})" if newest else "NULL"
    day = source.spark.sql(f"SELECT {_day_sql(value, column)}").collect()[0][0]
    if day != last:
        found = f"its newest is {day}" if day else "it has none at all"
        raise DataError(
            f"the window has no labelled row with {column.name!r} on its last date, {last}: {found}. "
            "Wait for the data, or set --run-date or --label-delay."
        )


def _day_sql(value: str, column: Column) -> str:
    """Text and integers may be written 2024-01-31 or 20240131."""
    if column.family in ("date", "time"):
        return f"CAST({value} AS DATE)"
    return f"TRY_CAST(regexp_replace(CAST({value} AS STRING), '^([0-9]{{4}})([0-9]{{2}})([0-9]{{2}})$', '$1-$2-$3') AS DATE)"
