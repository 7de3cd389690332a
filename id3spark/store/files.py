"""The few file operations that models, outputs and stores need, on any file system.

`id3spark.spark.hadoop` implements them on the cluster's own file systems.
"""

import os
import posixpath
import re
import shutil
import uuid
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from fnmatch import fnmatchcase
from pathlib import Path
from urllib.parse import urlsplit

import pyarrow as pa
import pyarrow.fs

from id3spark.errors import StorageError

_SCHEME = re.compile(r"([A-Za-z][A-Za-z0-9+.-]+):/")


def scheme_of(path: str) -> str:
    found = _SCHEME.match(path)
    return found[1].lower() if found else ""


def beside(path: str, ending: str) -> str:
    """A new name next to `path`, which Spark takes as hidden."""
    folder, name = posixpath.split(path.rstrip("/"))
    return posixpath.join(folder, f".{name[:100].replace('=', '-')}.{uuid.uuid4().hex[:12]}.{ending}")


class Files(ABC):
    """Methods raise OSError."""

    @abstractmethod
    def resolve(self, path: str) -> str:
        """One spelling for each place: absolute, with its scheme."""

    @abstractmethod
    def kind(self, path: str) -> str | None:
        """'file', 'folder' or None."""

    @abstractmethod
    def names(self, folder: str) -> list[str]:
        """Sorted, and none where there is no such folder."""

    @abstractmethod
    def read(self, path: str) -> bytes: ...

    @abstractmethod
    def put(self, path: str, content: bytes) -> None:
        """Write a file and its folders. A reader may see part of it."""

    @abstractmethod
    def move(self, source: str, target: str) -> None:
        """Rename a file or folder to a name that is free, making its parent."""

    @abstractmethod
    def remove(self, path: str) -> None:
        """A file or a whole folder, if it is there."""

    def write(self, path: str, content: bytes) -> None:
        """Write a file so that a reader sees all of it or none."""
        draft = beside(path, "tmp")
        try:
            self.put(draft, content)
            self.replace([(draft, path)])
        finally:
            with suppress(OSError):
                self.remove(draft)

    def replace(self, moves: list[tuple[str, str]]) -> None:
        """Move each source over its target. If any move fails, every target is put back."""
        done: list[tuple[str, str]] = []
        old = []
        try:
            for source, target in moves:
                if self.kind(target):
                    old.append(beside(target, "old"))
                    self.move(target, old[-1])
                    done.append((target, old[-1]))
                self.move(source, target)
                done.append((source, target))
        except BaseException:
            for source, target in reversed(done):
                self.move(target, source)
            raise
        for path in old:
            self.remove(path)


class LocalFiles(Files):
    @staticmethod
    def local(path: str) -> Path:
        return Path(re.sub(r"^file:(//(localhost)?)?(?=/)", "", path)).expanduser()

    def resolve(self, path: str) -> str:
        return f"file://{self.local(path).resolve()}"

    def kind(self, path: str) -> str | None:
        return "folder" if self.local(path).is_dir() else "file" if self.local(path).exists() else None

    def names(self, folder: str) -> list[str]:
        return sorted(os.listdir(self.local(folder))) if self.kind(folder) == "folder" else []

    def read(self, path: str) -> bytes:
        return self.local(path).read_bytes()

    def put(self, path: str, content: bytes) -> None:
        self.local(path).parent.mkdir(parents=True, exist_ok=True)
        with self.local(path).open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())

    def move(self, source: str, target: str) -> None:
        self.local(target).parent.mkdir(parents=True, exist_ok=True)
        self.local(source).replace(self.local(target))

    def remove(self, path: str) -> None:
        if self.kind(path) == "folder" and not self.local(path).is_symlink():
            shutil.rmtree(self.local(path))
        else:
            self.local(path).unlink(missing_ok=True)

    def replace(self, moves: list[tuple[str, str]]) -> None:
        if len(moves) == 1 and self.kind(moves[0][0]) == "file" and self.kind(moves[0][1]) != "folder":
            self.move(*moves[0])  # one atomic rename
        else:
            super().replace(moves)


class ArrowFiles(Files):
    """pyarrow's file systems, for a process that has no JVM of its own."""

    def __init__(self, uri: str) -> None:
        try:
            self._system, _ = pyarrow.fs.FileSystem.from_uri(re.sub(r"^s3[an]:", "s3:", uri))
        except pa.ArrowException as error:
            raise StorageError(f"can't reach {uri} without a classic Spark session: {error}") from None

    def _inner(self, path: str) -> str:
        parts = urlsplit(path)
        on_a_host = self._system.type_name in ("hdfs", "local")
        return parts.path if on_a_host else (parts.netloc.split("@")[0] + parts.path).rstrip("/")

    def resolve(self, path: str) -> str:
        scheme, rest = path.split(":/", 1)
        return f"{scheme}:/{posixpath.normpath(rest)}"

    def kind(self, path: str) -> str | None:
        found = self._system.get_file_info(self._inner(path)).type
        return {pyarrow.fs.FileType.File: "file", pyarrow.fs.FileType.Directory: "folder"}.get(found)

    def names(self, folder: str) -> list[str]:
        inside = pyarrow.fs.FileSelector(self._inner(folder), allow_not_found=True)
        return sorted(info.base_name for info in self._system.get_file_info(inside))

    def read(self, path: str) -> bytes:
        with self._system.open_input_stream(self._inner(path), compression=None) as stream:
            return stream.read()

    def put(self, path: str, content: bytes) -> None:
        self._system.create_dir(posixpath.dirname(self._inner(path)))
        with self._system.open_output_stream(self._inner(path), compression=None) as stream:
            stream.write(content)

    def move(self, source: str, target: str) -> None:
        if self.kind(source) == "folder":  # an object store can only move files
            for name in self.names(source):
                self.move(f"{source}/{name}", f"{target}/{name}")
            self.remove(source)
        else:
            self._system.create_dir(posixpath.dirname(self._inner(target)))
            self._system.move(self._inner(source), self._inner(target))

    def remove(self, path: str) -> None:
        if kind := self.kind(path):
            (self._system.delete_dir if kind == "folder" else self._system.delete_file)(self._inner(path))


def without_spark(path: str) -> Files:
    return LocalFiles() if scheme_of(path) in ("", "file") else ArrowFiles(path)


@contextmanager
def explained(action: str, path: str) -> Iterator[None]:
    """Turn a file system's error into one that names the action and the path."""
    try:
        yield
    except FileNotFoundError:
        raise StorageError(f"can't {action} {path}: no such file") from None
    except OSError as error:
        raise StorageError(f"can't {action} {path}: {error.strerror or error}") from None


def check_target(files: Files, path: str, overwrite: bool, what: str) -> None:
    """Refuse, before any work, a file that could not be written at the end of it."""
    with explained("write", path):
        kind = files.kind(path)
        if kind == "folder":
            raise StorageError(f"{what} {path} is a folder. Name a file.")
        if kind and not overwrite:
            raise StorageError(
                f"{what} {path} already exists. Pass --overwrite (overwrite=True) to replace it."
            )
        check_writable(files, path)


def check_writable(files: Files, path: str) -> None:
    while not files.kind(parent := posixpath.dirname(path.rstrip("/")) or ".") and parent.count("/") > 2:
        path = parent
    probe = beside(path, "tmp")
    files.put(probe, b"")
    files.remove(probe)


def holds(place: str, pattern: str) -> bool:
    """Whether a resolved path is, or is a folder above, anything that a resolved path or glob names."""
    parts, patterns = place.rstrip("/").split("/"), re.sub(r"\{[^}]*\}", "*", pattern).split("/")
    if (pattern + "/").startswith(place.rstrip("/") + "/"):
        return True
    return len(parts) <= len(patterns) and all(map(fnmatchcase, parts, patterns))
