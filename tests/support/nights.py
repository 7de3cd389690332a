"""A table of customers that grows by the night."""

import numpy as np
import pyarrow as pa


def customers(rows=3000, seed=0, noise=0.05):
    rng = np.random.default_rng(seed)
    plan, usage = rng.choice(["basic", "plus", "pro"], rows), rng.integers(0, 100, rows)
    left = ((plan == "basic") & (usage < 40)) | ((plan == "pro") & (usage > 85))
    left ^= rng.random(rows) < noise
    return pa.table({"customer": np.arange(rows) // 2, "plan": plan, "usage": usage, "left": left})


def relabelled(table, change):
    return table.set_column(
        table.schema.get_field_index("left"), "left", pa.array(change(table["left"].to_numpy()))
    )
