"""If-then rules: a rule set's own, or one for each leaf of a tree."""

from id3spark.model.classifier import Classifier
from id3spark.model.conditions import ANY, describe


def rules(model: Classifier, most: int = ANY) -> str:
    assert model.rules
    return "\n".join(
        " and ".join(describe(c, model.attributes) for c in rule) for rule in model.rules.rules[:most]
    )
