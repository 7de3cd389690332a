"""What is compared with what. A measure is named CONTENDER.METHOD."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Cell:
    table: str
    name: str
    ours: str
    against: str = ""
    target: float | None = None
    """The least ratio of their seconds to ours."""


CELLS = [
    Cell("categorical", "train, path", "Ours.train_path", "MLlib.fit", 15),
    Cell("categorical", "train, DataFrame", "Ours.train_frame", "MLlib.fit", 7),
    Cell("categorical", "train, no options", "Ours.train_defaults", "Ours.train_path", 1 / 3),
    Cell("categorical", "predict, DataFrame", "Ours.predict", "MLlib.predict", 4),
    Cell("numeric", "train, path", "Ours.train_path", "MLlib.fit", 5),
    Cell("numeric", "train, DataFrame", "Ours.train_frame", "MLlib.fit", 3),
    Cell("numeric", "train, no options", "Ours.train_defaults", "Ours.train_path", 1 / 3),
    Cell("numeric", "predict, DataFrame", "Ours.predict", "MLlib.predict", 4),
    Cell("csv", "train, path", "Ours.train_path", "MLlib.fit", 3),
    Cell("categorical-1M", "CrossValidator, 3 folds x 4", "Ours.cross_validate", "MLlib.cross_validate", 5),
    *(
        Cell("mixed", f"train {name}", f"Ours.train_{name}", "Ours.train_path", 0.4)
        for name in ("c45", "c50", "cart")
    ),
    Cell("mixed", "ten trials", "Ours.train_ten_trials", "Ours.train_c50", 1 / 8),
    Cell("mixed", "ten trials", "Ours.train_ten_trials", "MLlib.fit_ten_trees", 5),
    Cell("mixed", "retrain", "Ours.retrain", "Ours.train_and_evaluate", 0.8),
    Cell("mixed", "train, path", "Ours.train_path"),
]
