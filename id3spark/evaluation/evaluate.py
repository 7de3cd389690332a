"""Evaluating a model on a table, in one pass."""

from functools import partial

from id3spark.data.blocks import Blocks
from id3spark.data.columns import Header
from id3spark.data.layout import weight_field
from id3spark.data.parcels import Parcel
from id3spark.data.sources import Source
from id3spark.data.staging import Field, stage
from id3spark.evaluation.metrics import Evaluation, summarise
from id3spark.evaluation.tally import Outcomes
from id3spark.model.classifier import Classifier, field_for


def labelled_fields(model: Classifier, header: Header, weight: str | None = None) -> list[Field]:
    fields = [*model.fields(header), field_for(model.label, header, "the model's label")]
    return fields + ([weight_field(header, weight)] if weight else [])


def evaluate(model: Classifier, source: Source, weight: str | None = None) -> Evaluation:
    fields = labelled_fields(model, source.header, weight)
    staged = source.read([field.column for field in fields]).pipe(partial(stage, fields))
    return summarise(staged.total(partial(Outcomes, model, weight), "scoring the rows"))


def tally_staged(model: Classifier, staged: Blocks, fields: tuple[Field, ...], job: str) -> Outcomes:
    """Outcomes on blocks that were staged for training, with these fields."""
    places = {field.column.name.lower(): at for at, field in enumerate(fields)}
    names = [*(model.attributes[at].name for at in model.tested), model.label.name]
    weight = model.options.weight if (model.options.weight or "").lower() in places else None
    wanted = [places[name.lower()] for name in names + [weight] * bool(weight) if name]
    return staged.map(partial(_select, wanted)).total(partial(Outcomes, model, weight), job)


def _select(places: list[int], block: Parcel) -> Parcel:
    return {str(at): block[str(place)] for at, place in enumerate(places)}
