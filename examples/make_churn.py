"""Write churn.csv: made-up subscribers, with an identifier, a date, categories, numbers and gaps."""

from pathlib import Path

import numpy as np
import pandas as pd

ROWS = 2000

rng = np.random.default_rng(1)
contract = rng.choice(["monthly", "one year", "two years"], ROWS, p=[0.5, 0.3, 0.2])
signed_up = np.datetime64("2023-01-01") + rng.integers(0, 1200, ROWS)
calls = rng.poisson(1.6, ROWS)
fee = rng.uniform(15, 110, ROWS).round(2)
autopay = rng.random(ROWS) < 0.55

risk = np.full(ROWS, 0.03)
risk[(contract == "monthly") & (signed_up > np.datetime64("2025-06-30")) & ~autopay] = 0.75
risk[(contract == "monthly") & (calls >= 3)] = 0.85
risk[(contract == "one year") & (fee > 95)] = 0.65

pd.DataFrame(
    {
        "customer_id": [f"{number:06}" for number in rng.choice(900_000, ROWS, replace=False)],
        "signed_up": signed_up,
        "contract": contract,
        "region": rng.choice(np.array(["north", "south", "east", "west", None]), ROWS, p=[0.24] * 4 + [0.04]),
        "monthly_fee": fee,
        "support_calls": calls,
        "autopay": np.where(autopay, "true", "false"),
        "churn": np.where(rng.random(ROWS) < risk, "yes", "no"),
    }
).to_csv(Path(__file__).with_name("churn.csv"), index=False)
