"""Drawing a lot for each row, to hold some out or to deal them into folds.

A lot is a hash, so it doesn't depend on the order or partitioning of the rows, and a row draws the same
one tomorrow. Lots drawn by key keep one key's rows together. Lots drawn by content must not keep equal rows
together, or a table of few distinct rows would be held out a whole cell at a time. So equal rows are brought
to one partition and numbered, and the number goes into the lot.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from id3spark.data.blocks import Blocks
from id3spark.data.columns import Column, Header
from id3spark.data.hashing import remix
from id3spark.data.parcels import Parcel
from id3spark.data.staging import Field, hashes_of, take
from id3spark.errors import DataError

TRAINING, HELD = range(2)


@dataclass(frozen=True)
class Lots:
    """Gives staged blocks the entry "lot": (rows,) floats from 0 up to 1."""

    fields: tuple[Field, ...]
    places: Sequence[int]
    by_key: bool
    kept: int
    """The fields from this place on were staged only to be hashed, and are dropped."""

    def draw(self, staged: Blocks) -> Blocks:
        if self.by_key:
            return staged.map(self._by_key)
        partitions = staged.partitions
        return staged.pipe(lambda blocks: self._scatter(blocks, partitions)).shuffle(partitions).pipe(_number)

    def _by_key(self, block: Parcel) -> Parcel:
        return self._kept(block) | {"lot": _lots(hashes_of(block, self.fields, self.places))}

    def _kept(self, block: Parcel) -> Parcel:
        return {str(at): block[str(at)] for at in range(self.kept)}

    def _scatter(self, blocks: Iterator[Parcel], partitions: int) -> Iterator[Parcel]:
        for block in blocks:
            hashes = hashes_of(block, self.fields, self.places)
            owners = hashes % np.uint64(partitions)
            order = np.argsort(owners.astype(np.min_scalar_type(partitions)), kind="stable")
            for rows in np.split(order, np.flatnonzero(np.diff(owners[order])) + 1):
                yield take(self._kept(block) | {"hash": hashes}, rows) | {"to": owners[rows[0]]}


def key_field(header: Header, name: str) -> Field:
    """A key in a text file is taken as text, so that tomorrow's sample can't change its type."""
    column = header.find(name, "key")
    if column.family == "other":
        raise DataError(f"key {column.name!r} is of type {column.type}, which can't be hashed")
    column = Column(column.name, "string") if header.untyped else column
    return Field(column, not column.ordered)


def divide(share: float, blocks: Iterator[Parcel]) -> Iterator[Parcel]:
    """Blocks that each go "to" one side: HELD for lots below `share`, and TRAINING for the rest."""
    for block in blocks:
        held = block.pop("lot") < share
        for side, rows in ((TRAINING, ~held), (HELD, held)):
            if rows.any():
                yield take(block, np.flatnonzero(rows)) | {"to": np.int64(side)}


def on_side(side: int, block: Parcel) -> Parcel | None:
    return block if block["to"] == side else None


def _lots(hashes: np.ndarray) -> np.ndarray:
    return (remix(hashes, 1) >> np.uint64(40)).astype(np.float32) / np.float32(2**24)


def _number(blocks: Iterator[Parcel]) -> Iterator[Parcel]:
    runs: list[np.ndarray] = []  # the hashes met so far, as sorted runs of falling length
    for block in blocks:
        hashes = block.pop("hash")
        del block["to"]
        order = np.argsort(hashes)
        run = hashes[order]
        earlier = np.arange(len(run)) - np.searchsorted(run, run)
        for old in runs:
            first = np.searchsorted(old, run)
            met = np.flatnonzero(old[np.minimum(first, len(old) - 1)] == run)
            earlier[met] += np.searchsorted(old, run[met], "right") - first[met]
        lots = np.empty(len(run), np.float32)
        lots[order] = _lots(run + earlier.astype(np.uint64))
        while runs and len(runs[-1]) <= 2 * len(run):
            run = np.sort(np.concatenate([runs.pop(), run]))
        runs.append(run)
        yield block | {"lot": lots}
