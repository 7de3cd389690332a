"""The library's log. Steps of long work are marked, so that a display can tell them from notes."""

import logging

log = logging.getLogger("id3spark")


def step(text: str) -> None:
    log.info("%s", text, extra={"step": True})


def note(text: str) -> None:
    log.warning("%s", text)


def plural(count: float, noun: str, many: str = "") -> str:
    return f"{count:,.0f} {noun if count == 1 else many or noun + 's'}"
