"""Time id3spark beside its peers, from the same files to a finished result, and print a Markdown table."""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from benchmarks.cells import CELLS, Cell
from benchmarks.tables import SEED, written

HEADING = [
    "Table",
    "Cell",
    "Seconds (first run)",
    "Against",
    "Seconds",
    "Ratio",
    "Target",
    "Accuracy %",
    "AUC",
    "RMSE",
    "Peak GB",
    "Scan",
]
FLOOR = "Ours.scan"
Results = dict[str, dict[str, Any]]


def measure(table: str, folder: Path, measures: list[str]) -> Results:
    by_contender: dict[str, list[str]] = {}
    for name in dict.fromkeys(filter(None, measures)):
        contender, method = name.split(".")
        by_contender.setdefault(contender, []).append(method)
    results = {}
    for contender, methods in by_contender.items():
        command = [sys.executable, "-m", "benchmarks.worker", contender, table, str(folder), *methods]
        for line in subprocess.Popen(command, stdout=subprocess.PIPE, text=True).stdout or ():
            if line.startswith('{"measure"'):
                print(table, line.strip(), file=sys.stderr, flush=True)
                results[json.loads(line)["measure"]] = json.loads(line)
    return results


def shortfalls(ours: dict[str, Any], theirs: dict[str, Any]) -> list[str]:
    """Where our model is worse than the peer's."""
    both = ours.keys() & theirs.keys()
    found = []
    if "accuracy" in both and ours["accuracy"] < theirs["accuracy"]:
        found.append("**less accurate**")
    if "auc" in both and ours["auc"] < theirs["auc"]:
        found.append("**lower AUC**")
    if "rmse" in both and ours["rmse"] > theirs["rmse"]:
        found.append("**larger error**")
    return found


def row(cell: Cell, results: Results) -> list[str]:
    ran = [name for name in cell.against.split() if name in results]
    against = min(ran, key=lambda name: results[name]["seconds"], default=cell.against)
    ours, theirs = results.get(cell.ours, {}), results.get(against, {})
    ratio = theirs["seconds"] / ours["seconds"] if ours and theirs else None
    missed = bool(cell.target and ratio and ratio < cell.target)
    verdict = [f"{cell.target:.3g}"] if cell.target else []
    if missed:
        verdict.append("**missed**")
    if not against.startswith("Ours"):
        verdict += shortfalls(ours, theirs)

    no_peer = "no result" if cell.against else ""

    def both(key: str, scale: float, digits: int) -> str:
        return " / ".join(f"{side[key] * scale:.{digits}f}" for side in (ours, theirs) if key in side)

    return [
        cell.table,
        cell.name,
        f"{ours['seconds']:.2f} ({ours['first']:.1f})" if ours else "no result",
        against,
        f"{theirs['seconds']:.2f}" if theirs else no_peer,
        f"{ratio:.2f}" if ratio else "",
        " ".join(verdict),
        both("accuracy", 100, 2),
        both("auc", 1, 3),
        both("rmse", 1, 3),
        both("memory", 2**-30, 1),
        f"{results[FLOOR]['seconds']:.1f}" if FLOOR in results else "",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("only", nargs="?", default="", help="a pattern to find in 'TABLE: CELL'")
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies each table's rows")
    parser.add_argument("--seed", type=int, default=SEED)
    parser.add_argument("--alone", action="store_true", help="skip the peers")
    parser.add_argument("--data", type=Path, default=Path(tempfile.gettempdir(), "id3spark-benchmarks"))
    given = parser.parse_args()
    cells = [cell for cell in CELLS if re.search(given.only, f"{cell.table}: {cell.name}")]
    print("|", " | ".join(HEADING), "|\n|" + " --- |" * len(HEADING), flush=True)
    for table in dict.fromkeys(cell.table for cell in cells):
        chosen = [cell for cell in cells if cell.table == table]
        measures = [name for cell in chosen for name in (cell.ours, *cell.against.split())]
        if any(name.startswith("Ours.") for name in measures):
            measures.append(FLOOR)
        measures = [name for name in measures if name.startswith("Ours") or not given.alone]
        results = measure(table, written(table, given.data, given.scale, given.seed), measures)
        for cell in chosen:
            print("|", " | ".join(row(cell, results)), "|", flush=True)


if __name__ == "__main__":
    main()
