"""What changed from one model to the next, from the counts that training already made."""

from typing import Any

import numpy as np

from id3spark.data.attributes import Attribute
from id3spark.model.classifier import Classifier
from id3spark.model.conditions import branch_conditions, describe, plain

_DECILES = np.arange(1, 10) / 10
_COMMON_VALUES = 20
_FLOOR = 1e-4
"""The share that an empty bin is given, to keep the index finite."""
_LEVELS = 3
_MOST_SPLITS = 20


def changes(old: Classifier, new: Classifier) -> dict[str, Any]:
    before, after = old.importances(), new.importances()
    moved: list[dict[str, Any]] = [
        {"attribute": name, "before": before.get(name, 0.0), "after": after.get(name, 0.0)}
        for name in before | after
    ]
    moved = sorted(
        (row for row in moved if abs(row["after"] - row["before"]) >= 0.01),
        key=lambda row: -abs(row["after"] - row["before"]),
    )
    return {
        "drift": sorted(_drift(old, new), key=lambda row: -(row["psi"] or 0)),
        "columns_added": [name for name in after if name.lower() not in map(str.lower, before)],
        "columns_removed": [name for name in before if name.lower() not in map(str.lower, after)],
        "importances": moved,
        "splits": [] if old.rules or new.rules else _moved_splits(old, new)[:_MOST_SPLITS],
    }


def _drift(old: Classifier, new: Classifier) -> list[dict[str, Any]]:
    def described(model: Classifier) -> dict[str, tuple[Attribute, dict[str, Any]]]:
        histograms = [{"missing": 0, "counts": model.tree.counts[0].tolist()}, *model.training.histograms]
        return {
            a.name.lower(): (a, h) for a, h in zip([model.label, *model.attributes], histograms, strict=True)
        }

    earlier = described(old)
    return [_column_drift(*earlier[name], *now) for name, now in described(new).items() if name in earlier]


def _column_drift(
    old: Attribute, before: dict[str, Any], new: Attribute, after: dict[str, Any]
) -> dict[str, Any]:
    fresh: list[str] = []
    if old.categorical and new.categorical:
        counts = [dict(zip(a.texts, h["counts"], strict=True)) for a, h in ((old, before), (new, after))]
        fresh = sorted(counts[1].keys() - counts[0].keys(), key=lambda text: (-counts[1][text], text))
        common = sorted(
            {text for side in counts for text in sorted(side, key=side.__getitem__)[-_COMMON_VALUES:]}
        )
        running = [np.cumsum([0, *(side.get(text, 0) for text in common)]) for side in counts]
    elif not (old.categorical or new.categorical):
        totals = [np.cumsum([0, *histogram["counts"]]) for histogram in (before, after)]
        edges = np.unique([-np.inf, *before["edges"]][: len(totals[0])]).take(
            np.searchsorted(totals[0], _DECILES * totals[0][-1]), mode="clip"
        )
        running = [
            np.append(0, total[np.searchsorted(h["edges"], edges, "right")])
            for total, h in zip(totals, (before, after), strict=True)
        ]
    else:
        running = []
    shares = [_shares(each, histogram) for each, histogram in zip(running, (before, after), strict=False)]
    return {
        "column": new.name,
        "psi": float(((shares[1] - shares[0]) * np.log(shares[1] / shares[0])).sum()) if shares else None,
        "null_rate_before": before["missing"] / (before["missing"] + sum(before["counts"])),
        "null_rate": after["missing"] / (after["missing"] + sum(after["counts"])),
        "new_values": len(fresh),
        "examples": fresh[:3],
    }


def _shares(running: np.ndarray, histogram: dict[str, Any]) -> np.ndarray:
    """Each bin's share of the rows, then that of the other known values, then that of the missing."""
    counts = np.append(np.diff(running, append=sum(histogram["counts"])), histogram["missing"])
    return np.maximum(counts / counts.sum(), _FLOOR)


def _moved_splits(old: Classifier, new: Classifier) -> list[dict[str, str]]:
    """The places near the top that both trees reach, and where they then differ."""
    moved, pairs = [], [("all rows", 0, 0)]
    for _ in range(_LEVELS):
        below = []
        for place, *nodes in pairs:
            (before, left), (after, right) = (
                _test(model, node) for model, node in zip((old, new), nodes, strict=True)
            )
            if before != after:
                moved.append({"at": place, "before": before, "after": after})
            path = "" if place == "all rows" else f"{place} and "
            below += [(path + branch, left[branch], right[branch]) for branch in left if branch in right]
        pairs = below
    return moved


def _test(model: Classifier, node: int) -> tuple[str, dict[str, int]]:
    tree = model.tree
    if not tree.arity[node]:
        return f"predict {plain(model.label.texts[model.decide(model.probabilities[[node]])[0]])}", {}
    branches = [describe(condition, model.attributes, 5) for condition in branch_conditions(tree, node)]
    test = branches[0] if tree.cut[node] >= 0 else plain(model.attributes[tree.attribute[node]].name)
    return f"split on {test}", dict(zip(branches, tree.children(node), strict=True))
