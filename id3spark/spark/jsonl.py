"""JSON Lines, through Spark's reader. JSON has no dates, so text in ISO form is read as one."""

import json
from collections.abc import Sequence

import pyarrow as pa
from pyspark.sql import DataFrame

from id3spark.data.columns import Column, Header
from id3spark.errors import DataError
from id3spark.reading import Reading
from id3spark.spark.delimited import sample_of
from id3spark.spark.frames import UntypedSource, header_of, quoted
from id3spark.spark.listing import Listing
from id3spark.spark.literals import text_sql
from id3spark.text.cells import ISO, NOT_A_VALUE
from id3spark.text.types import sniff_types

_SAMPLE_ROWS = 2000


class JsonSource(UntypedSource):
    def __init__(self, listing: Listing, reading: Reading) -> None:
        reading.only("JSON", "input_option", "encoding", "types", "multiline")
        _, text, _ = sample_of(listing, reading.encoding)
        encoding = {} if reading.encoding == "utf-8" else {"encoding": reading.encoding, "lineSep": "\n"}
        options = (
            {"mode": "FAILFAST", "multiLine": str(bool(reading.multiline))}
            | encoding
            | dict(reading.input_option or {})
        )
        self._json = listing.reader().options(**options).json(listing.path)
        if not self._json.columns:
            raise DataError(f"the input {listing.path} has no rows")
        self._stored = header_of(self._json.schema)
        order = {name: at for at, name in enumerate(_first_keys(text))}
        columns = sorted(self._stored.columns, key=lambda column: order.get(column.name, len(order)))
        found = self._dates([column.name for column in columns if column.family == "text"])
        found |= {
            self._stored.find(name, "--types column").name: kind
            for name, kind in (reading.types or {}).items()
        }
        typed = [Column(column.name, found.get(column.name, column.type)) for column in columns]
        super().__init__(listing.spark, Header(typed, stated=reading.types or ()))

    def _dates(self, names: list[str]) -> dict[str, str]:
        rows = self._json.selectExpr(*map(quoted, names)).take(_SAMPLE_ROWS) if names else []
        sample = pa.table(
            [pa.array([row[at] for row in rows], pa.string()) for at in range(len(names))], names=names
        )
        sniffed = sniff_types(sample, Reading(decimal="."))
        return {
            c.name: c.type for c, how in sniffed if c.family in ("date", "time") and how.date_format == ISO
        }

    def _frame(self, typed: Sequence[Column], raw: Sequence[str]) -> DataFrame:
        values = [*map(self._value_sql, typed), *map(quoted, raw)]
        return self._json.selectExpr(*(f"{value} AS c{at}" for at, value in enumerate(values)))

    def _value_sql(self, column: Column) -> str:
        stored, value = self._stored.find(column.name, "column"), quoted(column.name)
        if stored.type == column.type:
            return value
        if stored.family != "text" and column.family != "text":
            Header([stored]).match(column)
        text = f"trim(CAST({value} AS STRING))"
        text = f"regexp_replace({text}, '[.]0*$', '')" if column.family == "integer" else text
        missing = f"{value} IS NULL OR lower({text}) IN ({', '.join(map(text_sql, ('', *NOT_A_VALUE)))})"
        start = text_sql(f"\nid3spark.errors.DataError: column {column.name!r} holds '")
        end = text_sql(f"', which is not a {column.type}. Mend it, or train with --types.\n")
        error = f"raise_error(concat({start}, left({text}, 40), {end}))"
        return f"coalesce(TRY_CAST({text} AS {column.type}), IF({missing}, NULL, {error}))"


def _first_keys(text: str) -> list[str]:
    """Spark sorts the columns by name. The file's own order decides ties, as it does in other formats."""
    try:
        return list(json.JSONDecoder().raw_decode(text[text.index("{") :])[0])
    except ValueError:
        return []
