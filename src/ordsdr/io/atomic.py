"""Write a file whole or not at all, and never over an input."""

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

StrPath = str | os.PathLike[str]


@contextmanager
def atomic_write(path: StrPath) -> Iterator[BinaryIO]:
    """Open a binary file that takes the place of ``path`` once the block has succeeded.

    After an error, a full disk or an interrupt, ``path`` is as it was and nothing else is left.
    A symbolic link is followed, and a device or named pipe is written to directly.
    """
    if _is_stream(Path(path)):
        with Path(path).open("wb") as stream:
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
    """Refuse, before any work is done, outputs that would be lost or would destroy an input."""
    taken = [(Path(path), "an input") for path in inputs if path not in (None, "-")]
    for path in (Path(path) for path in outputs if path not in (None, "-")):
        if _is_stream(path):
            continue
        if path.is_dir():
            raise ValueError(f"{path} is a folder. Give the name of a file to write.")
        if not path.parent.is_dir():
            raise ValueError(f"Cannot write {path}: the folder {path.parent} does not exist.")
        for other, role in taken:
            if _same_file(path, other):
                raise ValueError(f"Cannot write {path}: it is also {role}. Choose another name.")
        taken.append((path, "another output"))


def _is_stream(path: Path) -> bool:
    return path.is_char_device() or path.is_fifo()


def _same_file(one: Path, other: Path) -> bool:
    if one.exists() and other.exists():
        return one.samefile(other)
    return os.path.realpath(one) == os.path.realpath(other)
