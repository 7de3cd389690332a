"""One read of the source that serves a whole run: training rows, held-out rows, and what the current model needs."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from id3spark.data import values
from id3spark.data.blocks import Blocks
from id3spark.data.columns import Column
from id3spark.data.layout import Layout
from id3spark.data.parcels import Parcel
from id3spark.data.partition import HELD, TRAINING, Lots, divide, on_side
from id3spark.data.profile import Profile
from id3spark.data.sources import Source
from id3spark.data.staging import Field
from id3spark.data.tallies import Content, Part, Tallies
from id3spark.model.classifier import Classifier, field_for
from id3spark.retraining.rule import Rule


class Largest:
    """The largest value of one field, among the rows that have a label."""

    def __init__(self, at: int, label: int, column: Column) -> None:
        self._at, self._label = str(at), str(label)
        self.found = pa.array([], values.key_type(column))

    def add(self, block: Parcel) -> None:
        self.absorb(
            {"found": values.keys(block[self._at].filter(block[self._label].is_valid()), self.found.type)}
        )

    def absorb(self, part: Parcel) -> None:
        self.found = pa.array(
            [pc.max(pa.concat_arrays([self.found, part["found"]]))], self.found.type
        ).drop_null()

    def result(self) -> Parcel:
        return {"found": self.found}


@dataclass(frozen=True)
class Contest:
    fields: tuple[Field, ...]
    training: Blocks
    profile: Profile
    held: Blocks
    held_content: Content
    newest: str | None
    """The window column's largest value."""


@contextmanager
def read_once(
    source: Source,
    validation: Source | None,
    layout: Layout,
    max_bins: int,
    rule: Rule,
    current: Classifier | None,
    window: Column | None,
) -> Iterator[Contest]:
    theirs = (
        [*current.fields(source.header), field_for(current.label, source.header, "the model's label")]
        if current
        else []
    )
    kept = (
        *layout.fields,
        *dict.fromkeys(field for field in theirs if field.form not in {f.form for f in layout.fields}),
    )
    kept += (Field(window, not window.ordered),) if window else ()
    forms, hashed = [field.form for field in kept], rule.fields(source.header)
    fields = (*kept, *(field for field in hashed if field.form not in forms))
    train, hold = (None, None) if validation else (partial(on_side, TRAINING), partial(on_side, HELD))
    held_content = partial(Content, layout.fields)
    parts: dict[str, Part] = {"profile": (train, partial(Profile, layout, max_bins))}
    parts |= {"newest": (None, partial(Largest, len(kept) - 1, layout.label, window))} if window else {}
    with ExitStack() as cached:
        staged = source.staged(fields)
        if not validation:
            places = [[field.form for field in fields].index(field.form) for field in hashed]
            staged = (
                Lots(fields, places, rule.by == "key", len(kept))
                .draw(staged)
                .pipe(partial(divide, rule.share or 0.0))
            )
            parts["held"] = hold, held_content
        staged, found = staged.keep(partial(Tallies, parts), "reading the table")
        cached.callback(staged.release)
        if validation:
            compared = [
                Field(
                    Column(validation.header.match(f.column, "validation: the column").name, f.column.type),
                    f.categorical,
                )
                for f in kept[: len(kept) - bool(window)]
            ]
            held, content = validation.staged(compared).keep(held_content, "reading the validation table")
            cached.callback(held.release)
        else:
            staged, held, content = staged.only(TRAINING), staged.only(HELD), found["held"]
        newest = next(iter(values.spell(found["newest"].found, window)), None) if window else None
        yield Contest(kept, staged, found["profile"], held, content, newest)
