"""The README and the manual run as written, and cover every public name."""

import inspect
import os
import re
import shutil
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
BLOCK = re.compile(r"^```(python|bash)\n(.*?)^```$", re.DOTALL | re.MULTILINE)
PAGES = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("docs/examples/*.md")]
RUNNABLE = sorted(page for page in PAGES if BLOCK.search(page.read_text(encoding="utf-8")))


@pytest.mark.parametrize("page", RUNNABLE, ids=lambda page: page.stem)
def test_every_code_block_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    namespace = {"__name__": "__main__"}
    for language, code in BLOCK.findall(page.read_text(encoding="utf-8")):
        if language == "python":
            exec(compile(code, page.name, "exec"), namespace)
            continue
        if not shutil.which("bash"):
            pytest.skip("the shell examples need bash")
        run = subprocess.run(
            ["bash", "-eo", "pipefail", "-c", code], capture_output=True, text=True
        )
        assert run.returncode == 0, f"{code}\n{run.stderr}"


@pytest.mark.parametrize("package", ["ordsdr", "ordsdr.plot", "ordsdr.studies", "ordsdr.tl"])
def test_every_public_name_is_listed_and_has_an_example(package):
    module, listed = import_module(package), (ROOT / "docs" / "api.md").read_text().split()
    public = {name: getattr(module, name) for name in module.__all__}
    public = {name: value for name, value in public.items() if callable(value)}
    assert [name for name in public if name not in listed] == []
    assert [name for name, value in public.items() if ">>>" not in inspect.getdoc(value)] == []
