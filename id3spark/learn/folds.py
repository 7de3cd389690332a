"""Cross-validation over the cached blocks: the table is read and coded once for every fold and candidate."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from id3spark import progress
from id3spark.data.layout import lay_out
from id3spark.data.parcels import Parcel
from id3spark.data.partition import Lots, key_field
from id3spark.data.sources import Source
from id3spark.data.staging import take
from id3spark.errors import DataError
from id3spark.evaluation.metrics import Evaluation, summarise
from id3spark.evaluation.tally import Outcomes
from id3spark.learn.grow import root_level
from id3spark.learn.settings import settings_for
from id3spark.learn.train import Prepared, prepare_staged
from id3spark.model.classifier import Classifier
from id3spark.options import Options


@dataclass(frozen=True)
class Validated:
    options: Options
    evaluation: Evaluation
    """Of every row, scored by the fold that didn't train on it."""
    leaves: float
    loss: float
    """The mistakes, each counted as the class weights and costs say."""


@contextmanager
def prepare_folds(source: Source, label: str, key: Sequence[str], options: Options) -> Iterator[Prepared]:
    layout = lay_out(source.header, label, options, tuple(key))
    fields = (*layout.fields, *(key_field(source.header, name) for name in key))
    hashed = range(len(layout.fields) if key else 0, len(fields))
    staged = Lots(fields, hashed, bool(key), len(layout.fields)).draw(source.staged(fields))
    with prepare_staged(staged, layout, options, cheap=False, with_lots=True) as prepared:
        yield prepared


def cross_validate(prepared: Prepared, folds: int, candidates: Sequence[Options]) -> list[Validated]:
    data = prepared.data.nearby(len(prepared.coding.attributes))
    tallies: dict[int, Outcomes] = {}
    sizes = np.zeros(len(candidates))
    root = root_level(settings_for(prepared.coding, candidates[0], 1))
    for fold in range(folds):
        inside = replace(
            data,
            blocks=data.blocks.map(partial(_rows, fold, folds, False)),
            rows=data.rows * (folds - 1) // folds + 1,
        )
        trainer = replace(prepared, data=inside, root_table=inside.count(root, f"fold {fold + 1} of {folds}"))
        if not trainer.root_table.any():
            raise DataError(
                f"one of the {folds} folds holds every row. Use more rows, or a key with more values."
            )
        with progress.hushed():
            for at, options in enumerate(candidates):
                model = trainer.fit(options, for_coded_rows=True)
                found = data.blocks.map(partial(_rows, fold, folds, True)).total(
                    partial(CodedOutcomes, model), "scoring a fold"
                )
                sizes[at] += model.n_leaves / folds
                if tallies.setdefault(at, found) is not found:
                    tallies[at].absorb(found.result())
    return [
        Validated(
            options,
            summarise(tallies[at]),
            float(sizes[at]),
            float((tallies[at].confusion * tallies[at].model.loss).sum()),
        )
        for at, options in enumerate(candidates)
    ]


class CodedOutcomes(Outcomes):
    """Takes coded blocks. Folds test different attributes, so unseen values are not counted."""

    def __init__(self, model: Classifier) -> None:
        super().__init__(model)
        self.unseen = self.unseen[:0]

    def add(self, block: Parcel) -> None:
        scores = self.model.score(block["codes"].take(self.model.tested, axis=1))
        self.add_classes(scores, block["label"], block.get("weight"))


def _rows(fold: int, folds: int, held_out: bool, block: Parcel) -> Parcel:
    inside = (block["lot"].astype(np.float64) * folds).astype(np.int32) == fold
    return take(block, np.flatnonzero(inside == held_out)) | {"fingerprint": block["fingerprint"]}
