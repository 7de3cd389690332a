"""Training on some rows and evaluating on the rest."""

from functools import partial

from id3spark.data.layout import Layout
from id3spark.data.partition import HELD, TRAINING, Lots, divide, on_side
from id3spark.data.profile import Profile
from id3spark.data.sources import Source
from id3spark.data.tallies import Content, Part, Tallies
from id3spark.errors import DataError
from id3spark.evaluation.evaluate import tally_staged
from id3spark.evaluation.metrics import Evaluation, summarise
from id3spark.learn.train import prepare_profiled
from id3spark.model.classifier import Classifier
from id3spark.options import Options, check_share


def train_with_holdout(
    source: Source, layout: Layout, options: Options, share: float, trace: bool
) -> tuple[Classifier, Evaluation]:
    check_share(share)
    fields = layout.fields
    drawn = Lots(fields, range(len(fields)), False, len(fields)).draw(source.staged(fields))
    train, hold = partial(on_side, TRAINING), partial(on_side, HELD)
    parts: dict[str, Part] = {
        "profile": (train, partial(Profile, layout, options.max_bins)),
        "held": (hold, partial(Content, fields[:1])),
    }
    kept, found = drawn.pipe(partial(divide, share)).keep(partial(Tallies, parts), "reading the table")
    try:
        if bool(found["profile"].rows) != bool(found["held"].rows) and not found["profile"].unlabelled:
            raise DataError(
                f"{found['profile'].rows + found['held'].rows:,} rows are too few to hold out {share:g} of them"
            )
        with prepare_profiled(kept.only(TRAINING), found["profile"], options) as prepared:
            model = prepared.fit(options, trace)
        return model, summarise(tally_staged([model], kept.only(HELD), fields, options.weight)[0])
    finally:
        kept.release()
