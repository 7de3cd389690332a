"""Every node of a model, numbered through all its trees, with the conditions that lead to it.

A rule set has a node for each rule instead.
"""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from id3spark.model.classifier import Classifier
from id3spark.model.conditions import ANY, Condition, conditions, describe, plain

MOST_VALUES = 12


@dataclass(frozen=True)
class Paths:
    model: Classifier
    most_values: int = ANY

    @cached_property
    def parents(self) -> list[int]:
        if self.model.rules:
            return [-1] * len(self.model.rules.rules)
        shifted = [
            np.where(tree.parents < 0, -1, tree.parents + start)
            for tree, start in zip(self.model.trees, self.model.starts, strict=True)
        ]
        return np.concatenate(shifted).tolist()

    @cached_property
    def _conditions(self) -> list[Condition]:
        return [condition for tree in self.model.trees for condition in conditions(tree)]

    @cached_property
    def steps(self) -> list[str]:
        """The last condition on the way to each node."""
        if self.model.rules:
            return self.whole
        text = cache(self._text)
        return [
            text(each) if parent >= 0 else "all rows"
            for each, parent in zip(self._conditions, self.parents, strict=True)
        ]

    @cached_property
    def whole(self) -> list[str]:
        """All the conditions on the way to each node, with those on one attribute merged."""
        text, both = cache(self._term), cache(Condition.both)
        if self.model.rules:
            return [" and ".join(map(text, rule)) or "no rule applies" for rule in self.model.rules.rules]
        paths: list[dict[int, tuple[Condition, str]]] = []
        for condition, parent in zip(self._conditions, self.parents, strict=True):
            path = dict(paths[parent]) if parent >= 0 else {}
            if parent >= 0:
                condition = (
                    both(path[condition.attribute][0], condition)
                    if condition.attribute in path
                    else condition
                )
                path[condition.attribute] = condition, text(condition)
            paths.append(path)
        return [" and ".join([words for _, words in path.values()]) for path in paths]

    def reasons(self) -> list[str]:
        """What a row that ends at each node met."""
        model = self.model
        tested = (
            [-1] * len(self.whole)
            if model.rules
            else np.concatenate([tree.attribute for tree in model.trees]).tolist()
        )
        stops = [
            f"{plain(a.name)} is missing" + " or is new here" * a.categorical for a in model.attributes
        ] + [""]
        return [
            "if " + (" and ".join(filter(None, (path, stops[at]))) or "any row")
            for path, at in zip(self.whole, tested, strict=True)
        ]

    def _text(self, condition: Condition) -> str:
        return describe(condition, self.model.attributes, self.most_values)

    def _term(self, condition: Condition) -> str:
        text = self._text(condition)
        return f"({text})" if condition.missing and condition.codes != () else text
