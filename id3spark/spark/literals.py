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
    """The int that goes with a well-mixed 64-bit key, or null. Spark 3.5 scans a map; this hashes."""
    mask = (1 << len(keys).bit_length()) - 1
    held: list[list[int]] = [[] for _ in range(mask + 1)]
    found: list[list[int | None]] = [[None] for _ in range(mask + 1)]
    for each, value in zip(keys.tolist(), values.tolist(), strict=True):
        held[each & mask].append(each)
        found[each & mask].append(value)
    bucket = f"CAST(({key}) & {mask} AS INT)"
    place = f"CAST(array_position({array_sql(held, 'array<bigint>')}[{bucket}], {key}) AS INT)"
    return f"{array_sql(found, 'array<int>')}[{bucket}][{place}]"
