"""What one pass learns about the columns, before any value has a code.

Every part merges exactly, so the order and partitioning of the rows can't change it:

- a categorical column: the set of its keys;
- a numeric column: the set of its values, while that is small or the table is;
- a sample for quantiles: the distinct rows with the lowest hashes.
"""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from id3spark.data import values
from id3spark.data.layout import Layout, check_weights
from id3spark.data.parcels import Parcel
from id3spark.data.staging import hashes_of, rows_in, take
from id3spark.errors import DataError

EXACT_ROWS = 100_000
EXACT_VALUES = 4_000_000
"""Shared among the numeric columns, as are the sample's cells."""
MAX_VALUES = 1_000_000
MAX_CLASSES = 4_096
SAMPLE_ROWS_PER_BIN = 64


def usable(layout: Layout, block: Parcel) -> tuple[Parcel, int]:
    """The rows that have a label and some weight, and how many had no label."""
    label = block[str(layout.label)]
    weights = layout.weights(block)
    if weights is None and not label.null_count:
        return block, 0
    kept = label.is_valid().to_numpy(zero_copy_only=False)
    if weights is not None:
        check_weights(weights[kept], layout.fields[layout.label + 1].column.name)
        kept = kept & (weights > 0)
    return block if kept.all() else take(block, np.flatnonzero(kept)), label.null_count


def content_hashes(layout: Layout, block: Parcel) -> np.ndarray:
    return hashes_of(block, layout.fields, range(layout.label + 1 + layout.weighted))


class Distinct:
    """A set of values that gives up, and becomes None, once it outgrows its limit."""

    def __init__(self, kind: pa.DataType, limit: int) -> None:
        self.limit = limit
        self._parts: list[pa.Array] | None = [pa.array([], kind)]
        self._size = 0

    @property
    def open(self) -> bool:
        return self._parts is not None

    def add(self, part: pa.Array | None) -> None:
        if part is None or self._parts is None:
            self._parts = None
            return
        self._parts.append(part)
        self._size += len(part)
        if self._size > self.limit + len(self._parts[0]) // 2 or len(self._parts) > 64:
            self.found()

    def found(self) -> pa.Array | None:
        if self._parts is not None:
            whole = pc.unique(pa.chunked_array(self._parts)) if len(self._parts) > 1 else self._parts[0]
            self._parts, self._size = [whole] if len(whole) <= self.limit else None, len(whole)
        return None if self._parts is None else self._parts[0]


class Profile:
    def __init__(self, layout: Layout, max_bins: int) -> None:
        self.layout = layout
        self.max_bins = max_bins
        fields = layout.fields[: layout.label + 1]
        self.numeric = [at for at, field in enumerate(fields) if not field.categorical]
        exact = max(min(EXACT_ROWS, EXACT_VALUES // max(len(self.numeric), 1)), max_bins)
        self.distinct = [
            Distinct(values.key_type(field.column), MAX_VALUES)
            if field.categorical
            else Distinct(pa.float64(), exact)
            for field in fields
        ]
        self.distinct[layout.label].limit = MAX_CLASSES
        self.sums = np.zeros(3, np.uint64)  # rows, rows with no label, fingerprint
        self.known = np.zeros(len(fields), np.int64)
        self.heaviest = 0.0
        self.weight = 0
        self._sample_hashes = np.empty(0, np.uint64)
        self.sample = np.empty((len(self.numeric), 0))

    @property
    def rows(self) -> int:
        return int(self.sums[0])

    @property
    def unlabelled(self) -> int:
        return int(self.sums[1])

    @property
    def fingerprint(self) -> int:
        return int(self.sums[2])

    def add(self, block: Parcel) -> None:
        block, unlabelled = usable(self.layout, block)
        hashes = content_hashes(self.layout, block)
        self._count(np.array([rows_in(block), unlabelled, hashes.sum()], np.uint64))
        weights = self.layout.weights(block)
        if weights is not None and len(weights):
            self._weigh(weights.max(), _exact_sum(weights))
        picked = self._lowest(hashes)
        sample = []
        for at, distinct in enumerate(self.distinct):
            array = block[str(at)]
            self.known[at] += len(array) - array.null_count
            if not self.layout.fields[at].categorical:
                numbers = values.numbers(array)
                sample.append(numbers[picked])
                _add_numbers(distinct, numbers)
            elif distinct.open:
                distinct.add(array.dictionary.take(pc.unique(array.indices).drop_null()))
        self._merge_sample(hashes[picked], np.reshape(sample, (len(sample), len(picked))))
        self._check_classes()

    def absorb(self, part: Parcel) -> None:
        self._count(part["sums"])
        self.known += part["known"]
        self._weigh(float(part["heaviest"]), int(part["weight"][0].as_py()))
        for at, distinct in enumerate(self.distinct):
            distinct.add(part.get(str(at)))
        self._merge_sample(part["sample_hashes"], part["sample"])
        self._check_classes()

    def result(self) -> Parcel:
        found = {str(at): distinct.found() for at, distinct in enumerate(self.distinct)}
        return {name: part for name, part in found.items() if part is not None} | {
            "sums": self.sums,
            "known": self.known,
            "heaviest": np.float64(self.heaviest),
            "weight": pa.array([str(self.weight)]),
            "sample_hashes": self._sample_hashes,
            "sample": self.sample,
        }

    @property
    def mean_weight(self) -> float:
        return self.weight / (self.rows << _SUM_SHIFT) if self.layout.weighted else 1.0

    def _check_classes(self) -> None:
        if self.distinct[self.layout.label].found() is None:
            raise DataError(
                f"label {self.layout.columns[self.layout.label].name!r} has more than {MAX_CLASSES:,} distinct "
                "values, which is the limit on classes. If it is a quantity, cut it into ranges first."
            )

    def _count(self, sums: np.ndarray) -> None:
        self.sums += sums
        if self.rows > EXACT_ROWS:
            for at in self.numeric:
                self.distinct[at].limit = self.max_bins

    def _weigh(self, heaviest: float, weight: int) -> None:
        self.heaviest = max(self.heaviest, heaviest)
        self.weight += weight

    def _lowest(self, hashes: np.ndarray) -> np.ndarray:
        """Positions of the distinct hashes that can belong to the sample."""
        if not self.numeric:
            return np.empty(0, np.int64)
        size = min(
            SAMPLE_ROWS_PER_BIN * self.max_bins, max(EXACT_VALUES // len(self.numeric), 8 * self.max_bins)
        )
        full = len(self._sample_hashes) == size
        rows = np.flatnonzero(hashes <= self._sample_hashes[-1]) if full else np.arange(len(hashes))
        return rows[np.unique(hashes[rows], return_index=True)[1][:size]]

    def _merge_sample(self, hashes: np.ndarray, sample: np.ndarray) -> None:
        hashes = np.concatenate([self._sample_hashes, hashes])
        kept = self._lowest(hashes)
        self._sample_hashes = hashes[kept]
        self.sample = np.concatenate([self.sample, sample], axis=1).take(kept, axis=1)


def _add_numbers(distinct: Distinct, numbers: np.ndarray) -> None:
    # A continuous column overflows on its first rows, which spares hashing the rest.
    pieces: Iterable[np.ndarray] = np.split(numbers, [2 * distinct.limit])
    for piece in pieces:
        if distinct.open and len(piece):
            found = pc.unique(pa.array(piece)).to_numpy()
            distinct.add(pa.array(found[~np.isnan(found)] + 0.0))


_SUM_SHIFT = 1100  # every double, cut to 30 significant bits, is a whole number of 2**-1100


def _exact_sum(weights: np.ndarray) -> int:
    """A sum that no order of addition can change."""
    fractions, exponents = np.frexp(weights)
    low = int(exponents.min())
    sums = np.bincount(exponents - low, np.floor(fractions * 2**30))
    return sum(int(part) << max(low + at - 30 + _SUM_SHIFT, 0) for at, part in enumerate(sums))
