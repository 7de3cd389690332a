"""Dictionaries that point to a mistake in the data."""

import pyarrow as pa
import pyarrow.compute as pc

from id3spark import progress
from id3spark.errors import DataError, some

LEAST_NUMBERS = 10
MOSTLY = 0.85
_NUMBER = r"^[-+]?(\d+([.,]\d*)?|\.\d+)([eE][-+]?\d+)?$"
_DRESSED_NUMBER = r"^[-+]?[$€£¥]? ?[-+]?(\d{1,3}([,. '\x{a0}]\d{3})+|\d+)([.,]\d+)?( ?[%€£$]| \pL{1,3})?$"


def check_not_numbers(name: str, values: pa.Array) -> None:
    """Refuse a column that was taken for text only because of a few words, or of how its numbers are dressed."""
    plain = pc.match_substring_regex(values, _NUMBER)
    numbers = pc.or_(plain, pc.match_substring_regex(values, _DRESSED_NUMBER))
    count = pc.sum(numbers, min_count=0).as_py()
    if count < max(LEAST_NUMBERS, MOSTLY * len(values)):
        return
    if pc.any(pc.match_substring_regex(values, r"^(0\d+|\d{19,})$")).as_py():  # codes, not amounts
        return
    odd = values.filter(pc.invert(numbers if count < len(values) else plain)).sort()
    found = f"but holds {some(odd[:4].to_pylist(), 3).replace('and 1 more', 'and others')}. Mend those, or set --null-values or --thousands"
    raise DataError(
        f"column {name!r} looks like numbers, {found if len(odd) else f'but not in its first rows. Pass --types {name}=double'}. "
        f"If it is categories, pass --categorical {name}."
    )


def note_lookalike_classes(name: str, classes: pa.Array) -> None:
    alike: dict[str, list[str]] = {}
    for text in classes.to_pylist():
        alike.setdefault("".join(text.split()).casefold(), []).append(text)
    if pairs := [texts for texts in alike.values() if len(texts) > 1]:
        progress.note(
            f"label {name!r} has classes that differ only in case or spaces, such as {some(pairs[0])}. "
            "They are kept apart; spell them alike if they are one."
        )
