"""The ``ordsdr`` command. Each subcommand's module is imported only when it is named."""

import os
import shutil
import signal
import sys
import textwrap
import warnings
from importlib import import_module
from typing import Any

import click

import ordsdr

COMMANDS = ("demo", "fit", "transform", "predict", "compare", "reproduce")


def _inert(message: object) -> str:
    """Show control characters, which may come from a user's file, as escapes."""
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in str(message))


def _wrapped(line: str) -> str:
    """Break a note between words on a terminal; in a log it stays one line."""
    if not sys.stderr.isatty():
        return line
    width = shutil.get_terminal_size().columns
    return textwrap.fill(line, width, subsequent_indent="  ", break_on_hyphens=False)


class _Fault(click.ClickException):
    exit_code = 70


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"ordsdr.cli.{cmd_name}").command if cmd_name in COMMANDS else None

    def invoke(self, ctx: click.Context) -> Any:
        """Run a command, with each warning as one note and each refusal as one message."""
        said = set()

        def note(message: Warning | str, *_: Any, **__: Any) -> None:
            if str(message) not in said:
                said.add(str(message))
                click.echo(_wrapped(f"Note: {_inert(message)}"), err=True)

        with warnings.catch_warnings():
            warnings.simplefilter("always", UserWarning)
            warnings.showwarning = note
            try:
                return super().invoke(ctx)
            except BrokenPipeError:
                raise  # click ends quietly
            except (ValueError, OSError, MemoryError, ImportError) as error:
                raise click.ClickException(_inert(error) or "Out of memory.") from error
            except (click.ClickException, click.Abort, click.exceptions.Exit):
                raise
            except Exception as error:
                if os.environ.get("ORDSDR_DEBUG"):
                    raise
                raise _Fault(
                    f"ordsdr failed unexpectedly ({type(error).__name__}: {_inert(error)}). "
                    "Set ORDSDR_DEBUG=1 to see where."
                ) from error


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(ordsdr.__version__, prog_name="ordsdr")
def main() -> None:
    """Find the few directions in a table that keep what matters about one column."""


def run() -> None:
    """Start the command as a process, which cleans up unfinished files when told to stop."""
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    main(prog_name="ordsdr")
