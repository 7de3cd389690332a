"""If-then rules: a rule set's own, or one for each leaf of a tree."""

import numpy as np

from id3spark.evaluation.report import amount
from id3spark.export.nodes import Nodes, title
from id3spark.model.classifier import Classifier
from id3spark.model.conditions import ANY, plain
from id3spark.model.paths import MOST_VALUES


def rules(model: Classifier) -> str:
    return first_rules(model, ANY)


def first_rules(model: Classifier, most: int) -> str:
    """A tree's rules come with the best supported first."""
    nodes, label = Nodes(model, ANY if most == ANY else MOST_VALUES), plain(model.label.name)
    order = np.flatnonzero(nodes.column("arity") == 0)
    if not model.rules:
        order = order[np.lexsort((-nodes.rows[order], nodes.trials[order]))]
    classes, lines, trial = (
        [plain(text) for text in model.label.texts],
        [f"{label}: {title(model)}", _how(model)],
        0,
    )
    shown = order if len(order) <= most else np.append(order[: most - 1], order[-1])
    columns = (
        array[shown].tolist() for array in (nodes.trials, nodes.decisions, nodes.rows, nodes.confidences)
    )
    for node, tree, decision, rows, confidence in zip(shown.tolist(), *columns, strict=True):
        if tree != trial:
            lines += ["", f"Tree {tree}"] if len(model.trees) > 1 else [""]
            trial = tree
        if node == shown[-1] and len(shown) < len(order):
            lines.append(f'... and {len(order) - len(shown):,} more: `show --all`, or model.export("rules")')
        start = (
            "otherwise" if model.rules and node == order[-1] else f"if {nodes.whole[node] or 'any row'} then"
        )
        lines.append(
            f"{start} {label} = {classes[decision]}  (support {amount(rows)}, confidence {confidence:.3f})"
        )
    return "\n".join(lines)


def _how(model: Classifier) -> str:
    if model.rules:
        return "The first rule that a row meets decides."
    if len(model.trees) > 1:
        return "A row meets at most one rule of each tree, and their class rates are averaged."
    missing = "A missing value blends the rules on both sides of its test. " * model.fractional
    return missing + "A row that meets no rule gets the class rates of the last node that it reached."
