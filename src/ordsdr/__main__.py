"""Run the command as ``python -m ordsdr``."""

from ordsdr.cli import run

if __name__ == "__main__":
    run()
