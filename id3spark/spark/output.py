"""Writing a scored table so that a failure leaves the earlier output as it was.

Spark's own overwrite deletes first and writes second. Here the rows are first made in full, then approved,
and only then put in place.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from pyspark.sql import DataFrame

from id3spark.errors import OptionError, StorageError, some
from id3spark.spark.frames import quoted
from id3spark.spark.jobs import job
from id3spark.spark.listing import ENDINGS, ending_of
from id3spark.store.files import Files, LocalFiles, beside, check_writable, explained

_TIMES = {
    "timestampFormat": "yyyy-MM-dd'T'HH:mm:ss.SSSSSSXXX",
    "timestampNTZFormat": "yyyy-MM-dd'T'HH:mm:ss.SSSSSS",
}
_OPTIONS = {
    "csv": _TIMES
    | {
        "header": "true",
        "escape": '"',
        "ignoreLeadingWhiteSpace": "false",
        "ignoreTrailingWhiteSpace": "false",
    },
    "json": _TIMES | {"ignoreNullFields": "false"},
}


@dataclass(frozen=True)
class PathOutput:
    files: Files
    path: str
    format: str | None
    partition_by: tuple[str, ...]
    overwrite: bool

    def check(self) -> None:
        """What can be refused with no job."""
        if self.partition_by and self._one_file:
            raise OptionError(f"--partition-by writes a folder, and {self.path} is named like a file")
        with explained("write", self.path):
            kind = self.files.kind(self.path)
            if self.partition_by:
                self._check_layout(kind)
            elif kind and not self.overwrite:
                raise StorageError(f"output {self.path} already exists. Pass --overwrite to replace it.")
            elif kind == "folder":
                self._check_only_a_table()
            check_writable(self.files, self.path)

    def check_partitions(self, scored: Callable[[], DataFrame]) -> None:
        """Refuse partitions that exist before scoring. Spark names their folders, by writing a row to each."""
        if self.partition_by and not self.overwrite and self.files.names(self.path):
            frame = scored()
            keys = frame.select(*map(quoted, self.partition_by)).distinct().selectExpr("*", "0 AS __id3")
            with self._draft() as draft, job(frame.sparkSession, "looking for partitions that exist"):
                keys.write.partitionBy(*self.partition_by).parquet(draft)
                self._moves(draft)

    def write(self, frame: DataFrame, approve: Callable[[], None]) -> None:
        ending, compression = ending_of(self.path)
        ending = self.format or ending
        kind = ENDINGS.get(ending, "parquet")
        options = _OPTIONS.get(kind, {}) | ({"sep": "\t"} if ending == "tsv" else {})
        writer = (frame.coalesce(1) if self._one_file else frame).write.format(kind).options(**options)
        with self._draft() as draft:
            with job(frame.sparkSession, "scoring and writing"):
                writer = writer.option("compression", compression) if compression else writer
                writer.partitionBy(*self.partition_by).save(draft)
            approve()
            with explained("write", self.path):
                self.files.replace(self._moves(draft))

    @property
    def _one_file(self) -> bool:
        named = ending_of(self.path)[0] in ENDINGS and not self.path.endswith("/")
        return named and isinstance(self.files, LocalFiles)

    @contextmanager
    def _draft(self) -> Iterator[str]:
        draft = beside(self.files.resolve(self.path), "tmp")
        try:
            yield draft
        finally:
            with suppress(OSError):
                self.files.remove(draft)

    def _visible(self, folder: str) -> list[str]:
        return [
            name for name in self.files.names(folder) if name[0] != "." and (name[0] != "_" or "=" in name)
        ]

    def _moves(self, draft: str) -> list[tuple[str, str]]:
        target = self.files.resolve(self.path)
        if self._one_file:
            return [(f"{draft}/{self._visible(draft)[-1]}", target)]
        parts = [""]
        for _ in self.partition_by:
            parts = [f"{part}/{name}" for part in parts for name in self._visible(draft + part)]
        if not self.overwrite and (taken := [part[1:] for part in parts if self.files.kind(target + part)]):
            raise StorageError(
                f"output {self.path} already has {some(taken, 3)}. Pass --overwrite to replace that."
            )
        return [(draft + part, target + part) for part in parts]

    def _check_layout(self, kind: str | None) -> None:
        folder = self.path.rstrip("/")
        for column in (*self.partition_by, None):
            names = self._visible(folder)
            odd = [
                name
                for name in names
                if (not name.lower().startswith(f"{column.lower()}=") if column else "=" in name)
            ]
            if odd or kind == "file":
                raise StorageError(
                    f"output {self.path} exists, and is not partitioned by {some(self.partition_by)}"
                )
            if not names:
                return
            folder = f"{folder}/{names[0]}"

    def _check_only_a_table(self) -> None:
        """A slip in --output, or a forgotten --partition-by, must not cost a folder of other things."""
        odd = [name for name in self._visible(self.path) if not name.startswith("part-")]
        if odd or "_delta_log" in self.files.names(self.path):
            way_out = (
                "Pass --partition-by, or remove it"
                if odd and "=" in odd[0]
                else "Choose another path, or remove it"
            )
            raise StorageError(
                f"output {self.path} holds {some(odd or ['_delta_log'], 2)}, which --overwrite won't delete. {way_out}."
            )
