import os
from contextlib import contextmanager

import pytest

from ordsdr.io.atomic import atomic_write, check_outputs


@contextmanager
def redirected(descriptor, path, mode):
    """Do what a shell does for ``< path`` or ``>> path``."""
    before = os.dup(descriptor)
    with path.open(mode) as file:
        os.dup2(file.fileno(), descriptor)
    try:
        yield
    finally:
        os.dup2(before, descriptor)
        os.close(before)


def test_rewriting_a_private_file_keeps_it_private(tmp_path):
    path = tmp_path / "private"
    path.touch(0o600)
    with atomic_write(path) as file:
        file.write(b"new")
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (b"new", 0o600)


def test_an_output_may_not_be_an_input_under_another_name_or_a_second_output(tmp_path):
    (tmp_path / "in.csv").touch()
    (tmp_path / "link.csv").symlink_to(tmp_path / "in.csv")
    with pytest.raises(ValueError, match="also an input"):
        check_outputs([tmp_path / "link.csv"], [tmp_path / "in.csv"])
    with pytest.raises(ValueError, match="also another output"):
        check_outputs([tmp_path / "a.csv", tmp_path / "a.csv"], [])


def test_redirected_input_and_output_count_as_their_files(tmp_path):
    (path := tmp_path / "in.csv").touch()
    with redirected(0, path, "rb"), pytest.raises(ValueError, match="also an input"):
        check_outputs([path], ["-"])
    with redirected(1, path, "ab"), pytest.raises(ValueError, match="also an input"):
        check_outputs(["-"], [path])


@pytest.mark.skipif(os.name != "posix", reason="needs /dev/stdout")
@pytest.mark.parametrize("name", ["/dev/stdout", "/dev/fd/1"])
def test_writing_to_redirected_output_adds_to_the_log(name, tmp_path):
    (log := tmp_path / "log").write_text("old\n")
    with redirected(1, log, "ab"), atomic_write(name) as file:
        file.write(b"new\n")
    assert log.read_text() == "old\nnew\n"
