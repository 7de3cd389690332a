"""Contenders that are whole commands."""

import os
import subprocess
import sys
import tempfile
import uuid
from functools import cached_property
from pathlib import Path

from benchmarks.contender import Contender
from benchmarks.tables import TABLES

ROOT, BIN = Path(__file__).parents[1], Path(sys.executable).parent
SUBMIT = "--driver-memory", "4g"


class Commands(Contender):
    """From the shell's prompt to the result, so the JVM's start is included."""

    def _run(self, *command: object, **variables: str) -> None:
        paths = {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}", "PYTHONPATH": str(ROOT)}
        with self.timed():
            subprocess.run(
                list(map(str, command)), env=os.environ | paths | variables, check=True, capture_output=True
            )

    @cached_property
    def _scratch(self) -> tempfile.TemporaryDirectory[str]:
        return tempfile.TemporaryDirectory()

    def _new_path(self) -> str:
        return f"{self._scratch.name}/{uuid.uuid4().hex}"

    @cached_property
    def _model(self) -> str:
        path = self._new_path()
        self.command(path)
        return path

    def command(self, model: str = "") -> None:
        raise NotImplementedError


class OursByCommand(Commands):
    def _train(self, *start: object, model: str = "", **variables: str) -> None:
        self._run(
            *start,
            "--input",
            self.train,
            "--label",
            "label",
            "--model",
            model or self._new_path(),
            **variables,
        )

    def command(self, model: str = "") -> None:
        self._train("id3spark", "train", model=model)

    def first_command(self) -> None:
        """As after installing, with no kernel compiled."""
        self._train("id3spark", "train", NUMBA_CACHE_DIR=self._new_path())

    def submit(self) -> None:
        self._train("spark-submit", *SUBMIT, ROOT / "jobs/train.py")

    def predict_command(self) -> None:
        self._run(
            "id3spark", "predict", "--input", self.train, "--model", self._model, "--output", self._new_path()
        )

    def evaluate_command(self) -> None:
        self._run("id3spark", "evaluate", "--input", self.train, "--model", self._model)


class Script(Commands):
    def _script(self, command: str, *paths: str, launcher: tuple[str, ...] = ("python",)) -> None:
        name = next(name for name, table in TABLES.items() if table is self.table)
        self._run(*launcher, ROOT / "benchmarks/mllib_script.py", command, self.folder, name, *paths)

    def command(self, model: str = "") -> None:
        self._script("train", model or self._new_path())

    def submit(self) -> None:
        self._script("train", self._new_path(), launcher=("spark-submit", *SUBMIT))

    def predict_command(self) -> None:
        self._script("predict", self._model, self._new_path())

    def evaluate_command(self) -> None:
        self._script("evaluate", self._model)
