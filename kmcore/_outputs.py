"""Output files that are either whole or untouched, for `kmcore.save` and the command line.

Each is written to a temporary file, and then renamed atomically.
"""

from __future__ import annotations

import contextlib
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import IO, Any

import numpy as np

from kmcore._arrays import Int32s


def check_destination(path: Path, option: str, others: dict[str, Path | None]) -> None:
    """Find what would stop a write before any time is spent on the fit."""
    if path.exists() and not path.is_file():
        raise ValueError(f"{path} is not a regular file. Give {option} a file name.")
    for title, other in others.items():
        if other is not None and (
            path.samefile(other)
            if path.exists() and other.exists()
            else _real(path) == _real(other)
        ):
            raise ValueError(f"{path} is {title}. Give {option} another name.")
    folder = _real(path).parent
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise OSError(f"Cannot write {path}: {folder} is not a writable directory.")


def write_together(writers: Mapping[Path, Callable[[IO[bytes]], object]]) -> None:
    """Write a draft beside each destination. They take their places once all are whole."""
    drafts = {path: _real(path).with_name(f".kmcore-{os.urandom(8).hex()}.tmp") for path in writers}
    try:
        for path, draft in drafts.items():
            with _naming(path), draft.open("xb") as file:
                with contextlib.suppress(OSError):  # A new file, or a disk without permissions.
                    shutil.copymode(path, draft)
                writers[path](file)
                file.flush()
                os.fsync(file.fileno())
        for path, draft in drafts.items():
            with _naming(path):
                draft.replace(_real(path))
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)


class LabelSink:
    """An ``out`` that counts labels and, given a path, spools them to a file without a name.

    So no array of them all is needed, and a fit that is killed leaves nothing behind.
    """

    dtype = np.dtype(np.int32)

    def __init__(self, n_rows: int, path: Path | None) -> None:
        self.shape, self.sizes, self._path = (n_rows,), np.zeros(0, np.intp), path
        self._spool = tempfile.TemporaryFile(dir=_real(path).parent) if path else None  # noqa: SIM115

    def __getitem__(self, rows: slice) -> Int32s:
        return np.empty(0, self.dtype)  # A fit asks only to test that it may write.

    def __setitem__(self, rows: slice, labels: Int32s) -> None:
        sizes = np.bincount(labels, minlength=len(self.sizes))
        sizes[: len(self.sizes)] += self.sizes
        self.sizes = sizes
        if self._path and self._spool:
            with _naming(self._path):
                self._spool.seek(rows.start * self.dtype.itemsize)
                self._spool.write(labels.tobytes())

    def copy_to(self, file: IO[bytes]) -> None:
        """Write the labels as a .npy file."""
        assert self._spool
        header: Any = {"descr": self.dtype.str, "fortran_order": False, "shape": self.shape}
        np.lib.format.write_array_header_1_0(file, header)
        self._spool.seek(0)
        shutil.copyfileobj(self._spool, file)

    def close(self) -> None:
        """Drop the spool."""
        if self._spool:
            with contextlib.suppress(OSError):  # Its last bytes no longer matter.
                self._spool.close()


@contextlib.contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise OSError(f"Cannot write {path}: {error.strerror or error}.") from error


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))
