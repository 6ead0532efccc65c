"""The ``ordsdr`` command. `commands` declares the options, and `jobs` does the work."""

import atexit
import gc
import os
import signal
import sys
import warnings
from typing import Any

import click

import ordsdr
from ordsdr.cli.commands import COMMANDS
from ordsdr.cli.messages import WarningNotes, printable
from ordsdr.errors import ReadingWarning


class _InternalError(click.ClickException):
    exit_code = 70


class _Group(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)

    def invoke(self, ctx: click.Context) -> Any:
        """Run a command, with each warning as one note and each refusal as one message."""
        with warnings.catch_warnings(action="always", category=UserWarning):
            warnings.simplefilter("ignore", ReadingWarning)  # the jobs print these as they read
            warnings.showwarning = WarningNotes()
            try:
                return super().invoke(ctx)
            except (BrokenPipeError, click.ClickException, click.Abort, click.exceptions.Exit):
                raise
            except (ValueError, OSError, MemoryError, ImportError) as error:
                raise click.ClickException(printable(error) or "Out of memory.") from error
            except Exception as error:
                if os.environ.get("ORDSDR_DEBUG"):
                    raise
                raise _InternalError(
                    f"ordsdr failed unexpectedly ({type(error).__name__}: {printable(error)}). "
                    "Set ORDSDR_DEBUG=1 to see where."
                ) from error


@click.group(
    cls=_Group, commands=COMMANDS, context_settings={"help_option_names": ["-h", "--help"]}
)
@click.version_option(ordsdr.__version__, prog_name="ordsdr")
def main() -> None:
    """Find the few directions in a table that keep what matters about one column."""


def run() -> None:
    """Start the command as a process, which cleans up unfinished files when told to stop."""
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    atexit.register(gc.freeze)  # spares a last search for garbage among all the libraries
    main(prog_name="ordsdr")
