"""Writing a scored table so that a failure leaves the earlier output as it was.

Spark's own overwrite deletes first and writes second. Here Spark writes a hidden folder beside the output,
and the result is renamed into place once it is whole.
"""

from contextlib import suppress
from dataclasses import dataclass

from pyspark.sql import DataFrame

from id3spark.errors import StorageError
from id3spark.spark.jobs import job
from id3spark.store.files import Files, beside, check_writable, explained


@dataclass(frozen=True)
class PathOutput:
    files: Files
    path: str
    overwrite: bool

    def check(self) -> None:
        with explained("write", self.path):
            if self.files.kind(self.path) and not self.overwrite:
                raise StorageError(f"output {self.path} already exists. Pass --overwrite to replace it.")
            check_writable(self.files, self.path)

    def write(self, frame: DataFrame) -> None:
        target = self.files.resolve(self.path)
        draft = beside(target, "tmp")
        try:
            with job(frame.sparkSession, "scoring and writing"):
                frame.write.parquet(draft)
            with explained("write", self.path):
                self.files.replace([(draft, target)])
        finally:
            with suppress(OSError):
                self.files.remove(draft)
