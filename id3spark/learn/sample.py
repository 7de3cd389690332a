"""A bounded sample of coded rows on the driver, for the searches that need rows rather than counts.

It is the distinct rows with the lowest hashes, each with its total weight. A small table is there in full.
"""

import numpy as np

from id3spark.data.hashing import code_hashes
from id3spark.data.parcels import Parcel
from id3spark.data.staging import take

SAMPLE_ROWS = 100_000
SAMPLE_CELLS = 50_000_000


class RowSample:
    def __init__(self) -> None:
        self.rows: Parcel = {}
        """"codes", "label", "weight" and "hash"."""
        self.fingerprint = np.zeros(1, np.uint64)

    def add(self, block: Parcel) -> None:
        hashes = code_hashes(block["codes"], block["label"])
        self.absorb(block | {"hash": hashes, "weight": block.get("weight", np.ones(len(hashes)))})

    def absorb(self, part: Parcel) -> None:
        self.fingerprint += part["fingerprint"]
        if "hash" not in part:
            return
        size = min(SAMPLE_ROWS, SAMPLE_CELLS // part["codes"].shape[1])
        rows = {name: part[name] for name in ("codes", "label", "weight", "hash")}
        if self.rows:
            if len(self.rows["hash"]) == size:
                rows = take(rows, np.flatnonzero(rows["hash"] <= self.rows["hash"][-1]))
            rows = {name: np.concatenate([self.rows[name], array]) for name, array in rows.items()}
        _, firsts, owners = np.unique(rows["hash"], return_index=True, return_inverse=True)
        self.rows = take(rows, firsts[:size]) | {
            "weight": np.bincount(owners, rows["weight"]).astype(np.float64)[:size]
        }

    def result(self) -> Parcel:
        return self.rows | {"fingerprint": self.fingerprint}
