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
