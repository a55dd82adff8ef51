"""The container of a model file: an uncompressed ZIP archive of one JSON text and .npy arrays.

ZIP gives every member a checksum, and the standard library and NumPy read both parts. The archive
holds no time or path, so one model always gives the same bytes.
"""

from __future__ import annotations

import contextlib
import functools
import importlib
import json
import os
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

import numpy as np

from kmcore._arrays import Array
from kmcore._estimator import Stored
from kmcore._estimator._migrations import FORMAT
from kmcore._model_file._values import Encoder, UnknownNameError, decode
from kmcore._outputs import check_destination, write_together

_INDEX = "model.json"
_ZIP_SIGNATURE = b"PK\x03\x04"
_PICKLE_SIGNATURE = b"\x80"
# Where the name of the first member starts in a ZIP archive.
_NAME_OFFSET = 30
_READ_AT_ONCE = 2**20


def save(model: Any, path: str | os.PathLike[str] | IO[bytes]) -> None:
    """Write a model to a file that `load` opens, in this release and in every later one.

    The file holds only data. It replaces an earlier file in one step, so a failure leaves that
    file as it was. The `callback` of a fitted model is left out, and so are labels that lie in a
    file or in Dask.

    Parameters
    ----------
    model : estimator
        Any of kmcore's estimators, fitted or not, or a result such as an `Iteration`.
    path : str, path or binary file
        Where to write. The usual suffix is ``.kmcore``, and none is added.

    Raises
    ------
    TypeError
        If the model is of a subclass, or holds a function, another library's estimator or another
        object that is not data. The seedings of `kmcore.seeding` are saved by name.

    Examples
    --------
    >>> import io, kmcore
    >>> model = kmcore.KMeans(2).fit([[0.0], [1.0], [9.0]])
    >>> kmcore.save(model, file := io.BytesIO())
    >>> kmcore.load(file).predict([[2.0], [8.0]]).tolist()
    [0, 1]
    """
    if not isinstance(model, Stored):
        raise TypeError(
            f"save(model, path) takes one of kmcore's estimators first; got {type(model).__name__}."
            " Use pickle for other objects."
        )
    encoder = Encoder()
    index = {
        "format": FORMAT,
        "kmcore": importlib.import_module("kmcore").__version__,
        "model": encoder.encode(model, type(model).__name__),
    }
    write = functools.partial(_write, json.dumps(index, allow_nan=False), encoder.arrays)
    if isinstance(path, str | os.PathLike):
        check_destination(Path(path), "save", {})
        write_together({Path(path): write})
    else:
        write(_binary_file(path, "write"))


def load(path: str | os.PathLike[str] | IO[bytes]) -> Any:
    """Open a model that `save` wrote. No code from the file is run.

    Parameters
    ----------
    path : str, path or binary file
        The file to read.

    Returns
    -------
    estimator
        The model, which answers as it did when it was saved.

    Raises
    ------
    ValueError
        If the file is damaged, is no model file, or needs a later release of kmcore.
    """
    if isinstance(path, str | os.PathLike):
        with Path(path).open("rb") as file:
            return _read(file, os.fspath(path))
    return _read(_binary_file(path, "seek"), "The file")


def _binary_file(file: Any, method: str) -> Any:
    if not hasattr(file, method) or hasattr(file, "encoding"):
        raise TypeError(f"path must be a path or a binary file; got {type(file).__name__}.")
    return file


def _write(index: str, arrays: list[tuple[Array, np.dtype[Any]]], file: IO[bytes]) -> None:
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(_member(_INDEX), index)
        for number, (array, dtype) in enumerate(arrays):
            with archive.open(_member(f"{number}.npy"), "w", force_zip64=True) as member:
                np.lib.format.write_array(member, np.asarray(array, dtype, "A"), allow_pickle=False)


def _member(name: str) -> zipfile.ZipInfo:
    member = zipfile.ZipInfo(name)
    member.create_system = 3  # Unix, on every platform.
    return member


def _read(file: IO[bytes], name: str) -> Any:
    _check_signature(file, name)
    with _as_damage(name):
        archive = zipfile.ZipFile(file)
        index = json.loads(archive.read(_INDEX))
        number, release = int(index["format"]), index["kmcore"]
    if number > FORMAT:
        raise ValueError(
            f"{name} was saved in format {number} by kmcore {release}; this version reads formats "
            f"up to {FORMAT}. Upgrade kmcore."
        )

    read_array = functools.cache(functools.partial(_read_array, archive))
    try:
        with _as_damage(name):
            if not isinstance(model := decode(index["model"], read_array), Stored):
                raise ValueError("it holds no model")
    except UnknownNameError as error:
        raise ValueError(
            f"{name} holds {error}, which this version of kmcore does not know. It was saved by "
            f"kmcore {release}. Upgrade kmcore."
        ) from None
    except ImportError as error:
        raise ImportError(f"{name} holds a value of {error.name}. Install that package.") from error
    return model


def _read_array(archive: zipfile.ZipFile, number: int, dtype: str | None) -> Array:
    """Read and verify a member in one pass. `dtype` is that of integers that were narrowed."""
    with archive.open(f"{number}.npy") as member:
        try:
            array = np.asarray(np.lib.format.read_array(member, allow_pickle=False))
        finally:
            # Reading a member to its end verifies it. A wrong checksum then takes the place of any
            # error that a damaged header has caused, such as a lack of memory for its shape.
            while member.read(_READ_AT_ONCE):
                pass
    return array if dtype is None else array.astype(dtype, casting="same_kind")


def _check_signature(file: IO[bytes], name: str) -> None:
    file.seek(0)
    head = file.read(_NAME_OFFSET + len(_INDEX))
    if head.startswith(_PICKLE_SIGNATURE):
        raise ValueError(
            f"{name} looks like a pickle, which kmcore.load does not open. If you trust it, open "
            "it with pickle.load, and write it again with kmcore.save."
        )
    if not (head.startswith(_ZIP_SIGNATURE) and head[_NAME_OFFSET:] == _INDEX.encode()):
        raise ValueError(f"{name} is not a model that kmcore.save wrote, or it is damaged.")


@contextlib.contextmanager
def _as_damage(name: str) -> Iterator[None]:
    """Give one error for the many ways in which the readers of ZIP, JSON and .npy can fail."""
    try:
        yield
    except (UnknownNameError, ImportError, MemoryError):
        raise
    except Exception as error:
        raise ValueError(
            f"{name} is damaged or cut short ({error}). Restore it from a copy, or save the model "
            "again."
        ) from error
