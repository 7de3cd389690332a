"""Contenders that hold no Spark session: whole commands, and training in memory."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pyarrow.parquet as pq

import id3spark
from benchmarks.contender import Contender
from benchmarks.tables import TABLES
from id3spark.export import FORMATS

ROOT, BIN = Path(__file__).parents[1], Path(sys.executable).parent


class Commands(Contender):
    """From the shell's prompt to a saved model, so the JVM's start is included."""

    def _run(self, *command: object) -> None:
        environment = os.environ | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}", "PYTHONPATH": str(ROOT)}
        with tempfile.TemporaryDirectory() as folder, self.timed():
            subprocess.run(
                [*map(str, command), f"{folder}/model"], env=environment, check=True, capture_output=True
            )


class Alone(Commands):
    def command(self) -> None:
        self._run("id3spark", "train", "--input", self.train, "--label", "label", "--model")

    def submit(self) -> None:
        self._run(
            "spark-submit", ROOT / "jobs/train.py", "--input", self.train, "--label", "label", "--model"
        )

    def in_memory(self) -> None:
        table = pq.read_table(self.train)
        with self.timed():
            model = id3spark.train(table, "label")
        self.result["accuracy"] = model.evaluate(pq.read_table(self.test)).accuracy

    def exports(self) -> None:
        table = pq.read_table(self.train).slice(0, 190_000)
        model, seconds = id3spark.train(table, "label", algorithm="textbook"), {}
        for format in FORMATS:
            start = time.perf_counter()
            model.export(format)
            seconds[format] = time.perf_counter() - start
        self.result = {"seconds": max(seconds.values()), "nodes": model.classifier.tree.size, "each": seconds}


class Script(Commands):
    def _script(self, launcher: str) -> None:
        name = next(name for name, table in TABLES.items() if table is self.table)
        self._run(launcher, ROOT / "benchmarks/mllib_script.py", self.folder, name)

    def command(self) -> None:
        self._script("python")

    def submit(self) -> None:
        self._script("spark-submit")


class Sklearn(Contender):
    def fit(self) -> None:
        """Coding the strings as numbers is not timed."""
        from sklearn.tree import DecisionTreeClassifier

        train, test = (pq.read_table(path).to_pandas() for path in (self.train, self.test))
        for name in train.select_dtypes("object"):
            codes = {value: code for code, value in enumerate(sorted(train[name].unique()))}
            train[name], test[name] = train[name].map(codes), test[name].map(codes)
        cells, labels = train.drop(columns="label").to_numpy("float32"), train["label"]
        with self.timed():
            model = DecisionTreeClassifier(criterion="entropy", max_depth=self.table.peer_depth).fit(
                cells, labels
            )
        self.result["accuracy"] = model.score(test.drop(columns="label").to_numpy("float32"), test["label"])
