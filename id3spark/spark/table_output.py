"""Writing a scored table to the catalog. Every row is made and approved before the table is touched."""

from collections.abc import Callable
from dataclasses import dataclass

from pyspark.sql import DataFrame, SparkSession

from id3spark.errors import StorageError, some
from id3spark.spark import caching
from id3spark.spark.frames import header_of, quoted
from id3spark.spark.jobs import job, translated
from id3spark.spark.listing import ENDINGS

_MODE = "spark.sql.sources.partitionOverwriteMode"


@dataclass(frozen=True)
class TableOutput:
    spark: SparkSession
    name: str
    format: str | None
    partition_by: tuple[str, ...]
    overwrite: bool

    @property
    def _exists(self) -> bool:
        with translated():
            return self.spark.catalog.tableExists(self.name)

    def check(self) -> None:
        if not self._exists:
            return
        theirs = [column.name for column in self.spark.catalog.listColumns(self.name) if column.isPartition]
        if [name.lower() for name in theirs] != [name.lower() for name in self.partition_by]:
            raise StorageError(
                f"table {self.name} is partitioned by {some(theirs) or 'nothing'}; --partition-by must say the same"
            )
        if not (theirs or self.overwrite):
            raise StorageError(f"table {self.name} already exists. Pass --overwrite to replace its rows.")

    def check_partitions(self, scored: Callable[[], DataFrame]) -> None:
        if not self._exists:
            return
        frame, table = scored(), self.spark.table(self.name)
        ours, theirs = (
            {(c.name.lower(), c.type) for c in header_of(each.schema).columns} for each in (frame, table)
        )
        if ours != theirs:
            odd = sorted(" ".join(column) for column in ours ^ theirs)
            raise StorageError(f"the scored rows and table {self.name} have different columns: {some(odd)}")
        if not self.overwrite:
            with job(self.spark, "looking for partitions that exist"):
                keys = [each.select(*map(quoted, self.partition_by)) for each in (frame, table)]
                taken = ["/".join(map(str, row)) for row in keys[0].intersect(keys[1]).take(4)]
            if taken:
                raise StorageError(
                    f"table {self.name} already has {some(taken, 3)}. Pass --overwrite to replace that."
                )

    def write(self, frame: DataFrame, approve: Callable[[], None]) -> None:
        frame, release, _ = caching.keep(frame, "scoring")
        try:
            with job(self.spark, "scoring"):
                frame.count()
            approve()
            with job(self.spark, f"writing {self.name}"):
                if self._exists:
                    self._insert(frame)
                else:
                    kind = ENDINGS[self.format] if self.format else None
                    frame.write.saveAsTable(self.name, kind, partitionBy=list(self.partition_by))
        finally:
            release()

    def _insert(self, frame: DataFrame) -> None:
        # Spark takes this only from the session, and without it would empty every partition. Only the
        # predict command comes here, and it owns its session.
        before = self.spark.conf.get(_MODE)
        self.spark.conf.set(_MODE, "dynamic")
        try:
            frame.select(*map(quoted, self.spark.table(self.name).columns)).write.insertInto(
                self.name, self.overwrite
            )
        finally:
            self.spark.conf.set(_MODE, before or "static")


def location_of(spark: SparkSession, table: str) -> str | None:
    with translated():
        rows = (
            spark.sql(f"DESCRIBE TABLE EXTENDED {table}").collect()
            if spark.catalog.tableExists(table)
            else []
        )
    return next((row[1] for row in reversed(rows) if row[0] == "Location" and "/" in row[1]), None)
