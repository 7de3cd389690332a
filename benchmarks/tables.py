"""The tables that are timed, and the settings that each contender gets on them."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import pyarrow.dataset as ds

from benchmarks import workloads

WARM_UP_CELLS = 3_000_000
_UNQUOTED = ds.CsvFileFormat().make_write_options(quoting_style="none")


@dataclass(frozen=True)
class Table:
    write: Callable[..., None]
    """Takes `out`, `rows` and `seed`, and writes Parquet to out/train and out/test."""
    rows: int
    depth: int | None
    """Ours."""
    peer_depth: int
    """A binary tree needs more levels to say the same of categories."""
    bins: int = 255
    csv: bool = False
    """Whether the training rows are one CSV file."""


TABLES = {
    "categorical": Table(partial(workloads.write, "categorical"), 10_000_000, 6, 14, bins=32),
    "numeric": Table(partial(workloads.write, "numeric"), 5_000_000, 10, 10),
    "categorical-1M": Table(partial(workloads.write, "categorical"), 1_000_000, 6, 14, bins=32),
    "csv": Table(partial(workloads.write, "categorical"), 5_000_000, 6, 14, bins=32, csv=True),
    "mixed": Table(partial(workloads.write, "mixed"), 3_000_000, None, 10),
}


def written(name: str, folder: Path, scale: float, seed: int) -> Path:
    """A folder that holds train/, test/ and, for warming up, small/train/ and small/test/."""
    table = TABLES[name]
    rows = max(int(table.rows * scale), 1000)
    out = folder / f"{name}-{rows}-{seed}"
    if not out.exists():
        draft = folder / "draft"
        shutil.rmtree(draft, ignore_errors=True)
        table.write(out=draft, rows=rows, seed=seed)
        data = ds.dataset(draft / "train")
        small = data.head(min(WARM_UP_CELLS // len(data.schema), max(rows // 10, 1000)))
        for part in ("train", "test"):
            size = len(small) // 4 + 1
            ds.write_dataset(
                small,
                draft / "small" / part,
                format="parquet",
                max_rows_per_file=size,
                max_rows_per_group=size,
            )
        for train in (draft / "train", draft / "small/train") if table.csv else ():
            ds.write_dataset(ds.dataset(train), draft / "csv", format="csv", file_options=_UNQUOTED)
            shutil.rmtree(train)
            (draft / "csv").rename(train)
        draft.rename(out)
    return out
