"""Write a file whole or not at all, and never over an input."""

import os
import secrets
import shutil
import stat
from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

StrPath = str | os.PathLike[str]

_STDIN, _STDOUT, _STDERR = 0, 1, 2


@contextmanager
def atomic_write(path: StrPath) -> Iterator[BinaryIO]:
    """Open a binary file that takes the place of ``path`` once the block has succeeded.

    After an error, a full disk or an interrupt, ``path`` is as it was and nothing else is left.
    A symbolic link is followed. A device, a named pipe or a file that the shell has opened for
    us, such as ``/dev/stdout``, is written to directly.
    """
    if stream := _open_stream(Path(path)):
        with stream:
            yield stream
        return
    destination = Path(os.path.realpath(path))
    draft = destination.with_name(f".ordsdr-{secrets.token_hex(8)}.part")
    try:
        with draft.open("xb") as file:
            if destination.exists():
                shutil.copymode(destination, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(destination)
    except OSError as error:
        if error.errno is None or error.filename not in (None, str(draft)):
            raise
        raise OSError(error.errno, error.strerror, os.fspath(path)) from error
    finally:
        draft.unlink(missing_ok=True)


def check_outputs(outputs: Iterable[StrPath | None], inputs: Iterable[StrPath | None]) -> None:
    """Refuse, before any work is done, outputs that would be lost or would destroy an input.

    ``-`` stands for whatever file standard input or output has been redirected to.
    """
    taken = {_identity(_STDIN if p == "-" else p): "an input" for p in inputs if p is not None}
    for path in (path for path in outputs if path is not None):
        if Path(path).is_dir():
            raise ValueError(f"{path} is a folder. Give the name of a file to write.")
        if not Path(path).parent.is_dir():
            raise ValueError(f"Cannot write {path}: the folder {Path(path).parent} does not exist.")
        identity = _identity(_STDOUT if path == "-" else path)
        if identity is not None and identity in taken:
            name = "standard output" if path == "-" else path
            raise ValueError(f"Cannot write {name}: it is also {taken[identity]}. Choose another.")
        taken[identity] = "another output"


def _identity(file: StrPath | int) -> Hashable:
    """Give what all the names of one regular file share, or None for a pipe or a device."""
    try:
        status = os.stat(file)  # noqa: PTH116 (it may be a descriptor)
    except OSError:
        return None if isinstance(file, int) else os.path.realpath(file)
    return (status.st_dev, status.st_ino) if stat.S_ISREG(status.st_mode) else None


def _open_stream(path: Path) -> BinaryIO | None:
    """Open a device or a pipe, or go on writing where this process already writes to ``path``."""
    numbered = [int(path.name)] if path.parent.name == "fd" and path.name.isdecimal() else []
    for descriptor in (*numbered, _STDOUT, _STDERR):
        with suppress(OSError):
            if os.path.samestat(path.stat(), os.fstat(descriptor)):
                return os.fdopen(os.dup(descriptor), "wb")
    return path.open("wb") if path.is_char_device() or path.is_fifo() else None
