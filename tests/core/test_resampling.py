import io
import os
import sys

import numpy as np
import pytest

from ordsdr.core import parallel
from ordsdr.core.parallel import seeded_map
from ordsdr.progress import progress_bar


@pytest.mark.parametrize("prefer", ["threads", "processes"])
def test_workers_do_not_change_the_answer(prefer, monkeypatch):
    monkeypatch.setitem(parallel._WORTH_SHARING, prefer, 0.0)

    def task(index, rng):
        return index, np.linalg.det(rng.normal(size=(30, 30))), os.getpid()

    alone = seeded_map(task, 9, random_state=3, n_jobs=1)
    shared = seeded_map(task, 9, random_state=3, n_jobs=2, prefer=prefer)

    assert [row[:2] for row in shared] == [row[:2] for row in alone]
    assert [row[0] for row in alone] == list(range(9))
    assert len({row[1] for row in alone}) == 9
    assert (shared[-1][2] != os.getpid()) == (prefer == "processes")


def test_every_kind_of_seed_is_read_or_refused():
    def draws(seed):
        return seeded_map(lambda _, rng: rng.random(), 2, random_state=seed)

    assert draws(np.random.RandomState(1)) == draws(np.random.RandomState(1))
    assert draws(np.random.default_rng(1)) == draws(np.random.default_rng(1))
    assert draws(np.int64(1)) == draws(1) != draws(2)
    assert draws(None) != draws(None)
    with pytest.raises(ValueError, match="random_state=-1"):
        draws(-1)


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.mark.parametrize("stream", [Terminal, io.StringIO])
def test_only_the_outermost_bar_is_drawn_and_only_on_a_terminal(stream, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", screen := stream())

    with progress_bar("[outer] {job}") as show, progress_bar("inner"):
        show(0.5)

    assert ("[outer] {job}" in screen.getvalue()) == (stream is Terminal)
    assert "inner" not in screen.getvalue()
