"""Cross-validating a set of options, and choosing among several."""

import math
from dataclasses import dataclass
from typing import Any

from id3spark.api import Model, source_of
from id3spark.evaluation.metrics import Evaluation
from id3spark.evaluation.report import aligned
from id3spark.learn import folds as learn
from id3spark.options import Options, Spec, checked

FOLDS = Spec("integer", "", low=2, high=1000)
KEY = Spec("names", "")
_SHAPES: list[dict[str, Any]] = [
    {"algorithm": "id3"},
    {"algorithm": "c45"},
    {"algorithm": "c50"},
    {"algorithm": "cart"},
]
_CONFIDENCES = (0.005, None, 0.4)
"""Harder than the algorithm's own pruning, the same, and lighter."""


@dataclass(frozen=True, repr=False)
class Tuning:
    model: Model
    """The best candidate, trained on every row."""
    best: dict[str, Any]
    candidates: list[dict[str, Any]]
    """Each one's `options`, `accuracy`, `auc` and mean `leaves`, the most accurate first."""
    folds: int

    def __repr__(self) -> str:
        rows = [
            [
                " ".join(f"--{name.replace('_', '-')} {value}" for name, value in each["options"].items()),
                f"{each['accuracy']:.2%}",
                f"{each['leaves']:,.0f}",
                "chosen" * (each is self.best),
            ]
            for each in self.candidates
        ]
        return "\n".join(
            [
                f"Cross-validated in {self.folds} folds. A lead within one standard error is a tie, and goes to c50.",
                *aligned([["options", "accuracy", "leaves", ""], *rows]),
            ]
        )


def cross_validate(data: Any, label: str, *, folds: int = 10, key: Any = (), **options: Any) -> Evaluation:
    """How trees with these options do on rows that they didn't train on."""
    chosen, folds = Options.of(options), checked("folds", folds, FOLDS)
    with learn.prepare_folds(source_of(data), label, checked("key", key, KEY), chosen) as prepared:
        return learn.cross_validate(prepared, folds, [chosen])[0].evaluation


def tune(data: Any, label: str, *, folds: int = 10, key: Any = (), **options: Any) -> Tuning:
    """Compare the algorithms and pruning strengths. Any option that is given stays fixed."""
    folds, fixed = (
        checked("folds", folds, FOLDS),
        {name: value for name, value in options.items() if value is not None},
    )
    tried: dict[str, tuple[dict[str, Any], Options]] = {}
    for shape in _SHAPES:
        for confidence in _CONFIDENCES if fixed.get("prune") != "none" else (None,):
            varied = {
                name: value
                for name, value in (shape | {"confidence": confidence}).items()
                if name not in fixed and value
            }
            candidate = Options.of(varied | fixed)
            tried.setdefault(str(candidate), (varied, candidate))
    candidates = [candidate for _, candidate in tried.values()]
    with learn.prepare_folds(source_of(data), label, checked("key", key, KEY), candidates[0]) as prepared:
        found = sorted(
            learn.cross_validate(prepared, folds, candidates),
            key=lambda each: (round(each.loss, 6), each.leaves),
        )
        chosen = _choose(found, Options.of({"algorithm": "c50"} | fixed))
        model = Model(prepared.fit(chosen.options))
    listed = [
        {
            "options": tried[str(each.options)][0],
            "accuracy": each.evaluation.accuracy,
            "auc": each.evaluation.auc,
            "leaves": each.leaves,
        }
        for each in found
    ]
    return Tuning(model, listed[found.index(chosen)], listed, folds)


def _choose(found: list[learn.Validated], usual: Options) -> learn.Validated:
    """On a small table the top score is mostly luck, so the choice that is usually best must be clearly beaten."""
    top = found[0]
    wrong = top.evaluation.rows * (1 - top.evaluation.accuracy)
    error = top.loss * math.sqrt(top.evaluation.accuracy / max(wrong, 1))
    return next((each for each in found if each.options == usual and each.loss <= top.loss + error), top)
