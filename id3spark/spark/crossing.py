"""Bringing a DataFrame's rows from the JVM to Python in as few cells as possible.

Spark pays for each cell that it writes to Arrow, far more than for each byte. So a row's strings cross as one
cell, joined by a byte that UTF-8 never uses, and its doubles cross as one array.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from id3spark.data import values as forms
from id3spark.data.attributes import transposed
from id3spark.data.columns import Column
from id3spark.errors import DataError

_END, _NULL = b"\xff", b"\xfe"
_SMALL_DICTIONARY = 100
_WORTH_JOINING = range(3, 65)
"""Fewer columns save nothing. More make a method too long for the JVM to compile, so they go in several cells."""


@dataclass(frozen=True)
class Crossing:
    columns: Sequence[Column]
    cells: list[list[int]]
    """The columns in each cell."""

    @classmethod
    def of(cls, columns: Sequence[Column]) -> "Crossing":
        by_type: dict[str, list[int]] = {}
        for at, column in enumerate(columns):
            by_type.setdefault(column.type, []).append(at)
        cells = []
        for kind, places in by_type.items():
            size = (
                _WORTH_JOINING[-1] if kind in ("string", "double") and len(places) >= _WORTH_JOINING[0] else 1
            )
            cells += [places[start : start + size] for start in range(0, len(places), size)]
        return cls(columns, cells)

    def sql(self, values: list[str]) -> list[str]:
        return [
            f"{self._cell_sql(cell, [values[at] for at in cell])} AS c{n}"
            for n, cell in enumerate(self.cells)
        ]

    def unpack(self, batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        names = [str(at) for at in range(len(self.columns))]
        for batch in batches:
            arrays: dict[int, pa.Array] = {}
            for cell, array in zip(self.cells, batch.columns, strict=True):
                arrays.update(zip(cell, [array] if len(cell) == 1 else self._split(cell, array), strict=True))
            yield pa.record_batch([arrays[at] for at in range(len(names))], names=names)

    def _cell_sql(self, cell: list[int], values: list[str]) -> str:
        if len(cell) == 1:
            return values[0]
        if self.columns[cell[0]].type == "double":
            return f"array({', '.join(values)})"
        null, end = (f"CAST(X'{mark.hex()}' AS STRING)" for mark in (_NULL, _END))
        texts = [f"coalesce(CAST({value} AS STRING), {null})" for value in values]
        return f"CAST(concat_ws({end}, {', '.join(texts)}) AS BINARY)"

    def _split(self, cell: list[int], array: pa.Array) -> list[pa.Array]:
        if self.columns[cell[0]].type == "double":
            numbers = array.flatten().to_numpy(zero_copy_only=False)
            return [pa.array(column) for column in transposed(np.array(numbers).reshape(-1, len(cell)))]
        texts = pc.split_pattern(array, _END).flatten().dictionary_encode()
        try:
            if len(texts) != len(array) * len(cell):
                raise pa.ArrowInvalid
            missing = pc.equal(texts.dictionary, _NULL)
            dictionary = pc.if_else(missing, None, texts.dictionary).cast(pa.string())
        except pa.ArrowInvalid:
            names = ", ".join(repr(self.columns[at].name) for at in cell[:8])
            raise DataError(f"one of the columns {names} holds text that is not valid UTF-8") from None
        indices = transposed(np.array(texts.indices).reshape(-1, len(cell)))
        return [_own_dictionary(column, dictionary) for column in indices]


def _own_dictionary(indices: np.ndarray, shared: pa.Array) -> pa.DictionaryArray:
    if len(shared) > _SMALL_DICTIONARY:
        used = pa.array(indices).dictionary_encode()
        indices, shared = used.indices, shared.take(used.dictionary)
    return forms.categories(pa.DictionaryArray.from_arrays(indices, shared, safe=False), pa.string())
