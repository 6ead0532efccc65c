#!/usr/bin/env python3
"""Set up a virtual environment in .venv if needed, then run something in it.

python run.py demo | fit FILE --target COLUMN | ...   the ordsdr command
python run.py test [PYTEST ARGUMENTS]                 the tests
python run.py lint                                    ruff, mypy and import-linter
python run.py docs                                    the manual, into docs/_build
python run.py bench [NAME] [ARGUMENTS]                benchmarks/NAME.py (default: speed)
"""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PROGRAMS = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin")
EXTRAS = {"test": "test", "lint": "lint", "docs": "docs", "bench": "bench"}


def call(program: str, *arguments: str, **options) -> None:
    """Run a program of the environment, and stop with its status if it fails."""
    if status := subprocess.call([PROGRAMS / program, *arguments], **options):
        sys.exit(status)


def install(extra: str) -> None:
    """Install the project with an extra, unless that was done for this pyproject.toml."""
    stamp = ENVIRONMENT / f"installed-{extra}"
    wanted = hashlib.sha256(bytes(ROOT) + (ROOT / "pyproject.toml").read_bytes()).hexdigest()
    if stamp.exists() and stamp.read_text() == wanted:
        return
    print(f"Installing ordsdr[{extra}] in {ENVIRONMENT} ...", file=sys.stderr)
    if not any(PROGRAMS.glob("pip*")):
        venv.create(ENVIRONMENT, with_pip=True, symlinks=os.name != "nt")
    call("python", "-m", "pip", "install", "-q", "-e", f".[{extra}]", cwd=ROOT, stdout=sys.stderr)
    stamp.write_text(wanted)


def main(task: str = "--help", *arguments: str) -> None:
    if task in ("-h", "--help"):
        print(__doc__)
        return
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("ordsdr needs Python 3.11 or later.")
    install(EXTRAS.get(task, "plot"))
    if task == "test":
        # One BLAS thread for each test process; tests of threading raise the limit themselves.
        threads = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
        spread = ("-q", "-n", "auto", "--maxprocesses", "4", "--dist", "worksteal")
        call("pytest", *spread, *arguments, cwd=ROOT, env=os.environ | threads)
    elif task == "lint":
        call("ruff", "check", cwd=ROOT)
        call("ruff", "format", "--check", cwd=ROOT)
        call("mypy", cwd=ROOT)
        call("lint-imports", cwd=ROOT)
    elif task == "docs":
        call("sphinx-build", "-q", "-W", "--keep-going", "docs", "docs/_build", cwd=ROOT)
    elif task == "bench":
        named = bool(arguments) and (ROOT / "benchmarks" / f"{arguments[0]}.py").exists()
        name, *rest = arguments if named else ("speed", *arguments)
        # These two variables pin OpenBLAS to an older, slower kernel.
        pins = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
        unpinned = {key: value for key, value in os.environ.items() if key not in pins}
        call("python", f"benchmarks/{name}.py", *rest, cwd=ROOT, env=unpinned)
    else:
        call("ordsdr", task, *arguments)


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except KeyboardInterrupt:
        sys.exit(130)
