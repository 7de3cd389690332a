"""One version of a Delta table as a fixed list of files. The deltalake package reads the log."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any
from urllib.parse import unquote

import numpy as np
import pyarrow as pa

from id3spark.data.columns import Header, columns_of
from id3spark.errors import DataError, NeedsSpark, without_secrets
from id3spark.io.files import LocalFiles, is_local, scheme_of
from id3spark.io.listing import DataFile
from id3spark.io.parquet.decoder import ParquetDecoder
from id3spark.io.parquet.types import standard_type
from id3spark.io.partitions import Partition
from id3spark.io.table import FileTable, rows_per_byte

_HONOURED_FEATURES = {
    "columnMapping",
    "deletionVectors",
    "timestampNtz",
    "typeWidening",
    "v2Checkpoint",
    "vacuumProtocolCheck",
    "variantType",
}
"""Any other reader feature may change what the files' rows mean."""


def delta_table(root: str, version: int | None) -> FileTable:
    with through_deltalake() as deltalake:
        log = deltalake.DeltaTable(location(root))
        if version is not None:
            if version > log.version():
                raise DataError(f"the Delta table has no version {version}. Its latest is {log.version()}.")
            log.load_as_version(version)
        if unknown := set(log.protocol().reader_features or ()) - _HONOURED_FEATURES:
            raise NeedsSpark(f"it uses the feature {min(unknown)}")
        declared, actions = pa.schema(log.schema().to_arrow()), pa.table(log.get_add_actions())
        files = _with_deleted_rows(data_files(root, actions), log)
    schema = pa.schema((field.name, standard_type(field.type)) for field in declared)
    decoder = _decoder(schema, declared, log.metadata().configuration.get("delta.columnMapping.mode"))
    density = rows_per_byte(
        actions["num_records"].to_pylist(), actions["size_bytes"].to_pylist(), len(schema)
    )
    return FileTable(
        Header(columns_of(schema)),
        schema,
        sorted(files, key=lambda file: file.uri),
        decoder,
        density,
        version=log.version(),
    )


@contextmanager
def through_deltalake() -> Iterator[Any]:
    try:
        import deltalake
    except ImportError:
        raise NeedsSpark("the deltalake package, which the extra [delta] brings, is not installed") from None
    try:
        yield deltalake
    except (deltalake.exceptions.DeltaError, OSError) as error:
        raise NeedsSpark(f"deltalake says: {without_secrets(str(error).splitlines()[0])}") from None


def location(root: str) -> str:
    """As deltalake takes it."""
    return str(LocalFiles.local(root)) if is_local(root) else re.sub("^s3[an]:", "s3:", root)


def data_files(root: str, actions: pa.Table) -> list[DataFile]:
    """In the order of the log's add actions."""
    partitions: list[Partition] = [{} for _ in range(len(actions))]
    if "partition" in actions.column_names:
        values = actions["partition"].combine_chunks()
        for field, column in zip(values.type, values.flatten(), strict=True):
            for partition, text in zip(partitions, column.cast(pa.string()).to_pylist(), strict=True):
                partition[field.name] = text or None
    paths = [unquote(path) for path in actions["path"].to_pylist()]
    # A clone names another table's files in full.
    uris = [path if scheme_of(path) else f"{root}/{path}" for path in paths]
    return [DataFile(*each) for each in zip(uris, actions["size_bytes"].to_pylist(), partitions, strict=True)]


def _with_deleted_rows(files: list[DataFile], log: Any) -> list[DataFile]:
    if "deletionVectors" not in (log.protocol().reader_features or ()):
        return files
    deleted = {}
    for batch in pa.RecordBatchReader.from_stream(log.deletion_vectors()):
        for uri, kept in zip(batch["filepath"].to_pylist(), batch["selection_vector"], strict=True):
            deleted[_without_scheme(unquote(uri))] = np.flatnonzero(
                ~kept.values.to_numpy(zero_copy_only=False)
            )
    marked = [replace(file, deleted=deleted.pop(_without_scheme(file.uri), None)) for file in files]
    if deleted:
        raise NeedsSpark("one of its deletion vectors names a file in a way that can't be matched")
    return marked


def _without_scheme(uri: str) -> str:
    return uri.partition(":")[2].lstrip("/")


def _decoder(schema: pa.Schema, declared: pa.Schema, mapping_mode: str | None) -> ParquetDecoder:
    """With column mapping, a column keeps its name or number in the files when it is renamed."""
    if mapping_mode == "name":
        names = {
            field.name: [field.metadata[b"delta.columnMapping.physicalName"].decode()] for field in declared
        }
        return ParquetDecoder(schema, physical_names=names)
    if mapping_mode == "id":
        numbers = {field.name: int(field.metadata[b"delta.columnMapping.id"]) for field in declared}
        return ParquetDecoder(schema, field_ids=numbers)
    return ParquetDecoder(schema)
