"""Cross-validating a set of options, and choosing among several."""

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
    {"algorithm": "c50", "branching": "value"},
    {"algorithm": "id3", "branching": "binary", "missing": "fractional"},
]
_CONFIDENCES = (0.01, 0.1, 0.25, 0.5)


@dataclass(frozen=True, repr=False)
class Tuning:
    model: Model
    """The best candidate, trained on every row."""
    candidates: list[dict[str, Any]]
    """Each one's `options`, `accuracy`, `auc` and mean `leaves`, the best first."""
    folds: int

    def __repr__(self) -> str:
        rows = [
            [
                " ".join(f"--{name.replace('_', '-')} {value}" for name, value in each["options"].items()),
                f"{each['accuracy']:.2%}",
                f"{each['leaves']:,.0f}",
            ]
            for each in self.candidates
        ]
        return "\n".join(
            [
                f"Cross-validated in {self.folds} folds, the best first",
                *aligned([["options", "accuracy", "leaves"], *rows]),
            ]
        )


def cross_validate(data: Any, label: str, *, folds: int = 10, key: Any = (), **options: Any) -> Evaluation:
    """How trees with these options do on rows that they didn't train on."""
    chosen, folds = Options.of(options), checked("folds", folds, FOLDS)
    with learn.prepare_folds(source_of(data), label, checked("key", key, KEY), chosen) as prepared:
        return learn.cross_validate(prepared, folds, [chosen])[0].evaluation


def tune(data: Any, label: str, *, folds: int = 5, key: Any = (), **options: Any) -> Tuning:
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
        model = Model(prepared.fit(found[0].options))
    listed = [
        {
            "options": tried[str(each.options)][0],
            "accuracy": each.evaluation.accuracy,
            "auc": each.evaluation.auc,
            "leaves": each.leaves,
        }
        for each in found
    ]
    return Tuning(model, listed, folds)
