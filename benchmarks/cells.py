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


def against_mllib(table: str, path: float, frame: float | None, predict: float | None) -> list[Cell]:
    cells = [
        Cell(table, "train, path", "Ours.train_path", "MLlib.fit", path),
        Cell(table, "train, DataFrame", "Ours.train_frame", "MLlib.fit", frame),
        Cell(table, "predict", "Ours.predict", "MLlib.predict", predict),
    ]
    return [cell for cell in cells if cell.target]


CELLS = [
    *against_mllib("categorical", 15, 7, 4),
    Cell("categorical", "train, no options", "Ours.train_defaults", "Ours.train_path", 1 / 3),
    Cell("categorical", "evaluate, path", "Ours.evaluate", "MLlib.evaluate", 2),
    *against_mllib("numeric", 5, 3, 4),
    Cell("numeric", "train, path", "Ours.train_path", "XGBoost.fit", 2),
    Cell("numeric", "train, DataFrame", "Ours.train_frame", "XGBoost.fit", 2),
    Cell("numeric", "train, no options", "Ours.train_defaults", "Ours.train_path", 1 / 3),
    Cell("numeric", "evaluate, DataFrame", "Ours.evaluate_frame", "MLlib.evaluate", 2),
    Cell("numeric", "save and load", "Ours.save_and_load", "MLlib.save_and_load"),
    Cell("mixed", "train, path", "Ours.train_path"),
    *(
        Cell("mixed", f"train, {name}", f"Ours.train_{name}", "Ours.train_path", 0.4)
        for name in ("c45", "c50", "cart")
    ),
    Cell("mixed", "train, ten trials", "Ours.train_ten_trials", "Ours.train_c50", 1 / 8),
    Cell("mixed", "train, ten trials", "Ours.train_ten_trials", "MLlib.fit_ten_trees", 5),
    Cell("mixed", "retrain", "Ours.retrain", "Ours.train_and_evaluate", 0.8),
    Cell("mixed", "predict --explain", "Ours.write_explained", "Ours.write_with_text", 0.8),
    *against_mllib("csv", 3, None, None),
    Cell("categorical-1M", "train, Estimator", "Ours.estimator", "MLlib.fit", 2),
    Cell("categorical-1M", "CrossValidator, 3 x 4", "Ours.cross_validate", "MLlib.cross_validate", 5),
    Cell("categorical-1M", "train, in memory", "Alone.in_memory", "Sklearn.fit", 5),
    Cell("noisy", "train, in memory", "Alone.in_memory", "Sklearn.fit", 5),
    Cell("noisy", "slowest export, 50,000 nodes", "Alone.exports"),
    *(
        cell
        for table in ("noisy", "wide", "classes", "values", "files", "flights")
        for cell in against_mllib(table, 2, None, 4)
    ),
    *(
        Cell(table, "train, command", "Alone.command", "Script.command", 1)
        for table in ("tiny", "adult", "connect-4")
    ),
    Cell("tiny", "train, spark-submit", "Alone.submit", "Script.submit", 1),
]
