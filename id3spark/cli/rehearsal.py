"""Using the seconds that Spark takes to start, to have Numba compile the learner or load it."""

import threading
from contextlib import suppress

import pandas as pd

from id3spark import api, progress
from id3spark.options import Options


def rehearse(options: Options) -> None:
    """Train on four rows in the background."""

    def train() -> None:
        # If the command has already failed, Python is exiting, and refuses the learner its threads.
        with progress.hushed(), suppress(RuntimeError):
            api.train(pd.DataFrame({"x": list("aabb"), "y": list("aabb")}), "y", branching=options.branching)

    threading.Thread(target=train).start()
