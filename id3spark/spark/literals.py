"""Arrays as constants of a query. The optimiser folds each into one object, which is broadcast with the task."""

import json
from typing import Any

import numpy as np


def text_sql(text: str) -> str:
    """Text as hexadecimal, which no quoting rule or variable substitution of the session can touch."""
    return f"CAST(X'{text.encode().hex()}' AS STRING)"


def array_sql(values: Any, element: str) -> str:
    """A list, or a list of lists, of numbers or text."""
    listed = values.tolist() if isinstance(values, np.ndarray) else values
    written = json.dumps(listed, separators=(",", ":"), ensure_ascii=False)
    return f"from_json({text_sql(written) if 'string' in element else repr(written)}, 'array<{element}>')"


def look_up_sql(keys: np.ndarray, values: np.ndarray, key: str) -> str:
    """The int that goes with a well-mixed 64-bit key, or null. Spark 3.5 scans a map; this hashes.

    Most keys have a slot of their own in a flat table. The few that collide there go in buckets.
    """
    mask = (2 << len(keys).bit_length()) - 1
    slots, firsts = np.unique(keys & mask, return_index=True)
    held, found = (
        np.arange(mask + 1) ^ 1,
        np.zeros(mask + 1, np.int64),
    )  # no key that comes to a free slot fits it
    held[slots], found[slots] = keys[firsts], values[firsts]
    slot = f"CAST(({key}) & {mask} AS INT)"
    rest = (
        _in_buckets_sql(np.delete(keys, firsts), np.delete(values, firsts), key)
        if len(firsts) < len(keys)
        else "NULL"
    )
    return f"IF({array_sql(held, 'bigint')}[{slot}] = ({key}), {array_sql(found, 'int')}[{slot}], {rest})"


def _in_buckets_sql(keys: np.ndarray, values: np.ndarray, key: str) -> str:
    mask = (1 << len(keys).bit_length()) - 1
    held: list[list[int]] = [[] for _ in range(mask + 1)]
    found: list[list[int | None]] = [[None] for _ in range(mask + 1)]
    for each, value in zip(keys.tolist(), values.tolist(), strict=True):
        held[each & mask].append(each)
        found[each & mask].append(value)
    bucket = f"CAST(({key}) & {mask} AS INT)"
    place = f"CAST(array_position({array_sql(held, 'array<bigint>')}[{bucket}], {key}) AS INT)"
    return f"{array_sql(found, 'array<int>')}[{bucket}][{place}]"
