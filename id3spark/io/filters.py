"""Tests on rows that Arrow can work out. As in SQL, a test is true, false, or null where a value is missing."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from id3spark.data.columns import Column
from id3spark.data.days import Window
from id3spark.data.values import restore

Values = Mapping[str, pa.Array]
Ranges = Mapping[str, list[int]]
_TRUE_OF_NAN = ("greater", "greater_equal")
"""To Spark, NaN is the largest number."""


class RowFilter(ABC):
    @property
    @abstractmethod
    def columns(self) -> list[Column]: ...

    @abstractmethod
    def test(self, values: Values) -> pa.BooleanArray: ...

    def may_hold(self, ranges: Ranges) -> bool:
        """False only if no row within these ranges can pass."""
        return True


@dataclass(frozen=True)
class OnOneColumn(RowFilter):
    column: Column

    @property
    def columns(self) -> list[Column]:
        return [self.column]

    def test(self, values: Values) -> pa.BooleanArray:
        cells = values[self.column.name]
        if pa.types.is_dictionary(cells.type):
            return self._test_cells(cells.dictionary).take(cells.indices)
        return self._test_cells(cells)

    @abstractmethod
    def _test_cells(self, cells: pa.Array) -> pa.BooleanArray: ...


@dataclass(frozen=True)
class Comparison(OnOneColumn):
    operator: str
    """The name of Arrow's function, such as less_equal."""
    value: Any

    def may_hold(self, ranges: Ranges) -> bool:
        if self.column.name not in ranges or self.operator == "not_equal":
            return True
        ends = _as_cells(ranges[self.column.name], self.column)
        if self.operator != "equal":
            return self._test_cells(ends).true_count > 0
        return all(replace(self, operator=side).may_hold(ranges) for side in ("less_equal", "greater_equal"))

    def _test_cells(self, cells: pa.Array) -> pa.BooleanArray:
        if not pa.types.is_floating(cells.type):
            value = (
                pa.scalar(self.value)
                if isinstance(self.value, int | Decimal)
                else pa.scalar(self.value, cells.type)
            )
            return pc.call_function(self.operator, [cells, value])
        met = pc.call_function(self.operator, [cells.cast(pa.float64()), pa.scalar(float(self.value))])
        return pc.or_(met, pc.is_nan(cells)) if self.operator in _TRUE_OF_NAN else met


@dataclass(frozen=True)
class InWindow(OnOneColumn):
    window: Window

    def may_hold(self, ranges: Ranges) -> bool:
        if self.column.name not in ranges or self.column.family == "integer":
            return True
        first, last = self.window.days_after_first(_as_cells(ranges[self.column.name], self.column))
        return last >= 0 and first < self.window.days

    def _test_cells(self, cells: pa.Array) -> pa.BooleanArray:
        return pa.array(self.window.day_of(cells) >= 0)


@dataclass(frozen=True)
class IsNull(OnOneColumn):
    def test(self, values: Values) -> pa.BooleanArray:
        """A null cell of a dictionary array has no entry to test."""
        return super().test(values).fill_null(True)

    def _test_cells(self, cells: pa.Array) -> pa.BooleanArray:
        return cells.is_null()


@dataclass(frozen=True)
class Logic(RowFilter):
    operator: str
    """Arrow's and_kleene, or_kleene or invert."""
    parts: tuple[RowFilter, ...]

    @property
    def columns(self) -> list[Column]:
        return [column for part in self.parts for column in part.columns]

    def test(self, values: Values) -> pa.BooleanArray:
        met = self.parts[0].test(values)
        if self.operator == "invert":
            return pc.invert(met)
        for part in self.parts[1:]:
            met = pc.call_function(self.operator, [met, part.test(values)])
        return met

    def may_hold(self, ranges: Ranges) -> bool:
        if self.operator == "invert":
            return True
        combine = all if self.operator == "and_kleene" else any
        return combine(part.may_hold(ranges) for part in self.parts)


def _as_cells(counts: list[int], column: Column) -> pa.Array:
    return restore(pa.array(counts, pa.int64()), column)
