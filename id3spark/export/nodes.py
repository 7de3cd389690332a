"""A model as a table with a row for each node. The pictures and the page are drawn from it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from id3spark.model.classifier import Classifier
from id3spark.model.paths import Paths
from id3spark.progress import plural


@dataclass(frozen=True)
class Nodes(Paths):
    def column(self, name: str) -> np.ndarray:
        """One of the trees' arrays. For a rule set, what a leaf would have."""
        if self.model.rules:
            lone = getattr(self.model.tree, name)
            return self.model.rules.counts if name == "counts" else np.repeat(lone, len(self.parents), axis=0)
        return np.concatenate([getattr(tree, name) for tree in self.model.trees])

    @cached_property
    def rows(self) -> np.ndarray:
        return self.column("counts").sum(axis=1)

    @cached_property
    def decisions(self) -> np.ndarray:
        return self.model.decide(np.concatenate(self.model.rates))

    @cached_property
    def confidences(self) -> np.ndarray:
        return np.concatenate(self.model.rates)[np.arange(len(self.decisions)), self.decisions]

    @cached_property
    def trials(self) -> np.ndarray:
        return np.searchsorted(self.model.starts, np.arange(len(self.parents)), "right")

    def table(self) -> pa.Table:
        model, attribute, parents = self.model, self.column("attribute"), np.array(self.parents)
        leaf = attribute < 0
        return pa.table(
            {
                "node": np.arange(len(leaf), dtype=np.int32),
                "tree": self.trials,
                "parent": pa.array(parents, mask=parents < 0),
                "depth": self.column("depth"),
                "condition": self.steps,
                "path": self.whole,
                "is_leaf": leaf,
                "attribute": pa.array([each.name for each in model.attributes]).take(
                    pa.array(attribute, mask=leaf)
                ),
                "gain": pa.array(self.column("gains")[:, 0], mask=leaf),
                "rows": self.rows,
                "prediction": model.classes.take(self.decisions),
                "confidence": self.confidences,
            }
            | {
                f"count_{text}": counts
                for text, counts in zip(model.label.texts, self.column("counts").T, strict=True)
            }
        )


def title(model: Classifier) -> str:
    """Without the label, which each format must escape in its own way."""
    size = f"{plural(model.n_leaves, 'leaf', 'leaves')}, depth {model.depth}"
    if model.rules:
        size = f"{plural(model.n_leaves - 1, 'rule')} and a default"
    trees = f"{len(model.trees)} boosted trees, " * (len(model.trees) > 1)
    return f"{trees}{size}, from {plural(model.training.rows, 'row')} ({model.options.algorithm})"
