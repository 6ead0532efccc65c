"""A progress bar on standard error that appears on a terminal only and leaves no trace."""

import multiprocessing
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_showing = threading.Lock()


@contextmanager
def progress_bar(title: str, quiet: bool = False) -> Iterator[Callable[[float], None]]:
    """Give a function that takes the share done, from 0 to 1; until it is called the bar pulses.

    Only the outermost bar of the main process is drawn, so jobs may nest freely.
    """
    on_terminal = sys.stderr is not None and sys.stderr.isatty()
    in_worker = multiprocessing.parent_process() is not None
    if quiet or in_worker or not on_terminal or not _showing.acquire(blocking=False):
        yield lambda done: None
        return
    try:
        from rich import progress
        from rich.console import Console

        with progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            progress.TimeElapsedColumn(),
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=False,
        ) as bar:
            task = bar.add_task(title, total=None)
            yield lambda done: bar.update(task, total=1, completed=min(done, 0.999))
    finally:
        _showing.release()
