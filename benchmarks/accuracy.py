"""Accuracy, size and time of each algorithm on public sets, trained in memory.

    python -m benchmarks.accuracy FOLDER

FOLDER holds sets/NAME.csv and columns.json. Every fifth row is a test row.
"""

import json
import logging
import sys
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

import id3spark

TWELVE = [
    *("splice", "mushroom", "vote", "car", "tic-tac-toe", "nursery"),
    *("credit-g", "hypothyroid", "segment", "letter", "adult", "connect-4"),
]
CHOICES = {
    "id3": {},
    "textbook": {"algorithm": "textbook"},
    "c45": {"algorithm": "c45"},
    "c50": {"algorithm": "c50"},
    "cart": {"algorithm": "cart"},
    "id3, lookahead=2": {"lookahead": 2},
    "c50, winnow": {"algorithm": "c50", "winnow": True},
    "c50, rules": {"algorithm": "c50", "rules": True},
    "c50, trials=10": {"algorithm": "c50", "trials": 10},
    "tune": None,
}


def public_set(folder: Path, name: str) -> tuple[pa.Table, str]:
    """A set with the column types that the peers gave it, and its label."""
    about = json.loads((folder / "columns.json").read_text())[name]
    types = dict.fromkeys([*about["categorical"], about["label"]], pa.string())
    types |= dict.fromkeys(about["numeric"], pa.float64())
    options = pyarrow.csv.ConvertOptions(column_types=types, null_values=[""], strings_can_be_null=True)
    return pyarrow.csv.read_csv(folder / "sets" / f"{name}.csv", convert_options=options), about["label"]


def split(table: pa.Table) -> tuple[pa.Table, pa.Table]:
    held = np.arange(len(table)) % 5 == 4
    return table.filter(~held), table.filter(held)


def figures(table: pa.Table, label: str, options: dict | None) -> tuple[float, int, float]:
    train, test = split(table)
    start = time.perf_counter()
    model = id3spark.tune(train, label).model if options is None else id3spark.train(train, label, **options)
    seconds = time.perf_counter() - start
    return model.evaluate(test).accuracy, model.n_leaves, seconds


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    sets = [public_set(Path(sys.argv[1]), name) for name in TWELVE]
    print("| Choice | Accuracy % | Leaves | Seconds |\n| --- | --- | --- | --- |")
    for choice, options in CHOICES.items():
        figures(*sets[2], options)  # compiles
        accuracy, leaves, seconds = np.array([figures(*each, options) for each in sets]).T
        print(
            f"| {choice} | {100 * accuracy.mean():.2f} | {leaves.mean():,.0f} | {seconds.sum():.1f} |",
            flush=True,
        )
        print(choice, (100 * accuracy).round(1), file=sys.stderr)
