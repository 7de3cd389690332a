"""Training on some rows and evaluating on the rest."""

from functools import partial

import numpy as np

from id3spark.data.blocks import Blocks
from id3spark.data.layout import Layout
from id3spark.data.parcels import Parcel
from id3spark.data.partition import Lots, between
from id3spark.errors import DataError, OptionError
from id3spark.evaluation.evaluate import tally_staged
from id3spark.evaluation.metrics import Evaluation, summarise
from id3spark.learn.train import prepare
from id3spark.model.classifier import Classifier
from id3spark.options import Options, Spec, checked


class Sides:
    """How many rows fall below a lot, and how many don't."""

    def __init__(self, share: float) -> None:
        self.share = share
        self.rows = np.zeros(2, np.int64)

    def add(self, block: Parcel) -> None:
        self.rows += np.bincount(block["lot"] >= self.share, minlength=2)

    def absorb(self, part: Parcel) -> None:
        self.rows += part["rows"]

    def result(self) -> Parcel:
        return {"rows": self.rows}


def check_share(share: float) -> None:
    if checked("holdout", share, Spec("number", "", high=1)) in (0, 1):
        raise OptionError(f"holdout must be a share above 0 and below 1, such as 0.2, not {share}")


def train_with_holdout(
    staged: Blocks, layout: Layout, options: Options, share: float, trace: bool
) -> tuple[Classifier, Evaluation]:
    check_share(share)
    drawn = Lots(layout.fields, range(len(layout.fields)), by_key=False).draw(staged)
    kept, sides = drawn.keep(partial(Sides, share), "reading the table")
    try:
        if sides.rows.any() and not sides.rows.all():
            raise DataError(f"{sides.rows.sum():,} rows are too few to hold out {share:g} of them")
        with prepare(kept.map(partial(between, share, 1)), layout, options, cheap=True) as prepared:
            model = prepared.fit(options, trace)
        held = kept.map(partial(between, 0, share))
        return model, summarise(tally_staged(model, held, layout.fields, "scoring the held-out rows"))
    finally:
        kept.release()
