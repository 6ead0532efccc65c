"""An ``.npz`` file of plain arrays and a JSON header, read in memory bounded by its size."""

import hashlib
import io
import json
import math
import os
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ordsdr.core.memory import require_memory
from ordsdr.io.atomic import StrPath, atomic_write
from ordsdr.io.model.migration import FIRST_WITH_DIGEST, VERSION

FORMAT = "ordsdr-model"
MOST_HEADER_BYTES = 2**27
_HEADER = "header.npy"
_SMALL = 2**20
_FREE_MEMORY = "Close other programs, or use a machine with more."

Arrays = dict[str, NDArray[Any]]


class ModelFileError(ValueError):
    """A file that cannot be loaded; the message says why, and what to do."""


def write_archive(path: StrPath, header: Mapping[str, Any], arrays: Mapping[str, Any]) -> None:
    """Write the file whole or not at all."""
    header = {"format": FORMAT, "version": VERSION, **header}
    header = json.loads(json.dumps(header, allow_nan=False))  # as it will be read
    text = json.dumps(header | {"digest": _digest(header, arrays)})
    if len(text) > MOST_HEADER_BYTES - _SMALL:
        raise ValueError(
            f"The names of the columns and classes take {len(text) / 1e6:,.0f} MB, and a model "
            f"file holds {MOST_HEADER_BYTES / 1e6:,.0f} MB. Shorten them, or fit to an array."
        )
    with atomic_write(path) as file:
        np.savez(file, header=np.bytes_(text.encode()), **arrays)


def read_archive(path: StrPath) -> tuple[dict[str, Any], Arrays]:
    """Return the header and the arrays, having checked the format, sizes and digest."""
    if Path(path).exists() and not Path(path).is_file():
        raise ModelFileError(f"{path} is not a file. Give the name of a saved model.")
    with Path(path).open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        if file.read(2) != b"PK":
            raise _foreign(path)
        try:
            with zipfile.ZipFile(file) as archive:
                header = _read_header(archive, size, path)
                members = [info for info in archive.infolist() if info.filename != _HEADER]
                total = sum(info.file_size for info in members)
                if total > size:
                    raise _oversized(path, total, size)
                require_memory(total / 4, f"Loading {path}", _FREE_MEMORY)
                arrays = {m.filename[:-4]: _read_array(archive, m) for m in members}
                digest = header.pop("digest", None)
                is_checked = digest is not None or header["version"] >= FIRST_WITH_DIGEST
                if is_checked and digest != _digest(header, arrays):
                    raise damaged(path)
                return header, arrays
        except (ModelFileError, MemoryError):
            raise
        except Exception as error:  # zipfile, zlib, NumPy and json have some ten kinds among them
            raise damaged(path) from error


def damaged(path: StrPath) -> ModelFileError:
    """Return the error for a file that is not as it was written."""
    return ModelFileError(
        f"{path} is cut short, damaged or altered. Copy it again, or save the model anew."
    )


def _digest(header: Mapping[str, Any], arrays: Mapping[str, Any]) -> str:
    """Return the SHA-256 of the header, and of each array's name, type, shape and values."""
    digest = hashlib.sha256(json.dumps(header, sort_keys=True).encode())
    for name in sorted(arrays):
        array = np.ascontiguousarray(arrays[name], arrays[name].dtype.newbyteorder("<"))
        digest.update(json.dumps([name, array.dtype.str, array.shape]).encode())
        digest.update(array.data)
    return digest.hexdigest()


def _foreign(path: StrPath) -> ModelFileError:
    return ModelFileError(
        f"{path} is not an ordsdr model file. Make one with ordsdr.save or ordsdr fit --save."
    )


def _oversized(path: StrPath, claimed: int, allowed: int) -> ModelFileError:
    return ModelFileError(
        f"{path} is too large to be a model file: it unpacks to {claimed:,} bytes where at most "
        f"{allowed:,} can be right. Use the file as it was saved, without compressing its parts."
    )


def _read_header(archive: zipfile.ZipFile, size: int, path: StrPath) -> dict[str, Any]:
    if _HEADER not in archive.namelist():
        raise _foreign(path)
    info, allowed = archive.getinfo(_HEADER), min(max(size, _SMALL), MOST_HEADER_BYTES)
    if info.file_size > allowed:
        raise _oversized(path, info.file_size, allowed)
    require_memory(6 * info.file_size, f"Loading {path}", _FREE_MEMORY)  # JSON swells when parsed
    header = json.loads(_read_array(archive, info).item())
    if not isinstance(header, dict) or header.get("format") != FORMAT:
        raise _foreign(path)
    version = header["version"]
    if type(version) is not int or version < 1:
        raise damaged(path)
    if version > VERSION:
        raise ModelFileError(
            f"{path} has format version {version}, from a newer ordsdr; this one reads up to "
            f"version {VERSION}. Please upgrade ordsdr."
        )
    return header


def _read_array(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> NDArray[Any]:
    """Read one member. ``numpy.load`` would allocate whatever shape the member claims."""
    if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError("zipfile cannot bound what other methods unpack to")
    with archive.open(info) as member:
        data = member.read(info.file_size)
    stream = io.BytesIO(data)
    np.lib.format.read_magic(stream)
    shape, _, dtype = np.lib.format.read_array_header_1_0(stream)
    if dtype.kind not in "biufSU" or not dtype.itemsize or max(shape, default=0) > 2**31:
        raise ValueError(f"an array of {dtype} with shape {shape}")
    if math.prod(shape) * dtype.itemsize != len(data) - stream.tell():
        raise ValueError(f"an array of shape {shape} in {len(data)} bytes")
    stream.seek(0)
    array = np.lib.format.read_array(stream, allow_pickle=False)
    return array.astype(dtype.newbyteorder("="), copy=False)
