"""A row's tested attributes as doubles, in Spark SQL.

A numeric attribute gives its number. A categorical one gives its code, or 0 for a value that training never
saw. A missing value gives null. `id3spark.data.values` states the forms that these must agree with.
"""

import zlib

import pyarrow as pa

from id3spark.data.attributes import Attribute
from id3spark.data.columns import Header
from id3spark.model.classifier import field_for
from id3spark.spark.frames import value_sql
from id3spark.spark.literals import array_sql

_SCANNED_VALUES = 16
"""A longer dictionary is hashed into buckets."""
_LARGEST = 9e18


def feature_sql(attribute: Attribute, header: Header) -> str:
    value = standard_sql(attribute, header)
    return f"CAST({_code_sql(attribute, value) if attribute.categorical else value} AS DOUBLE)"


def standard_sql(attribute: Attribute, header: Header) -> str:
    """The attribute's column as a key or a number."""
    column = field_for(attribute, header).column
    value, family = value_sql(header, column), column.family
    if family == "text":
        return f"CAST({value} AS STRING)"
    if family == "date":
        return f"CAST(unix_date({value}) AS BIGINT)"
    if column.type == "timestamp":
        return f"unix_micros({value})"
    if family == "time":  # from its fields, since any cast would bring in the session's time zone
        minutes = f"(unix_date(CAST({value} AS DATE)) * 24L + hour({value})) * 60 + minute({value})"
        return f"(({minutes}) * 60000000 + CAST(extract(SECOND FROM {value}) * 1000000 AS BIGINT))"
    if "real" in (family, header.find(column.name, "column").family):
        return f"(nanvl(CAST({value} AS DOUBLE), NULL) + 0D)"
    return f"CAST({value} AS BIGINT)"


def _code_sql(attribute: Attribute, value: str) -> str:
    keys = attribute.values.to_pylist()
    element = {pa.int64(): "bigint", pa.float64(): "double"}.get(attribute.values.type, "string")
    if len(keys) <= _SCANNED_VALUES:
        return f"array_position({array_sql(keys, element)}, {value})"
    size = len(keys) // 60 * 30 + 31  # shares no factor with round numbers
    if element == "string":
        bucket, hashes = f"crc32(CAST({value} AS BINARY))", [zlib.crc32(key.encode()) for key in keys]
    else:
        bucket = f"CAST(least(greatest(CAST({value} AS DOUBLE), -{_LARGEST}), {_LARGEST}) AS BIGINT)"
        hashes = [int(min(max(float(key), -_LARGEST), _LARGEST)) for key in keys]
    held: list[list[object]] = [[] for _ in range(size)]
    codes = [[0] for _ in range(size)]
    for code, (key, hashed) in enumerate(zip(keys, hashes, strict=True), 1):
        held[hashed % size].append(key)
        codes[hashed % size].append(code)
    bucket = f"CAST(pmod({bucket}, {size}) AS INT)"
    place = f"CAST(array_position({array_sql(held, f'array<{element}>')}[{bucket}], {value}) AS INT)"
    return f"{array_sql(codes, 'array<int>')}[{bucket}][{place}]"
