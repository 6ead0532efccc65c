import ast
from pathlib import Path

import pandas as pd
import pytest

import ordsdr
from ordsdr.cli._terminal import print_table, say
from ordsdr.cli._wording import _PHRASES, reworded


@pytest.mark.parametrize(
    ("python", "command"),
    [
        ("Set n_components=2.", "Set --components 2."),
        ("Use precision='oas' or pooled=True.", "Use --set precision=oas or --set pooled=True."),
        ("Use standardize=True.", "Use --standardize."),
        ("y has 1 class, and X has 3 rows.", "The target has 1 class, and the table has 3 rows."),
        ("SIR fails. Use SIR2, SAVE or DR.", "SIR fails. Use --method sir2, save or dr."),
        ("LAD's fit of y: 'y' or 'order=3'.", "LAD's fit of the target: 'y' or 'order=3'."),
        ("plate X.csv, row 2, column 'X'", "plate X.csv, row 2, column 'X'"),
    ],
)
def test_messages_name_options_and_leave_the_users_text(python, command):
    assert reworded(python, "data/plate X.csv") == command


def test_a_narrow_terminal_breaks_lines_between_words_and_items(capsys, monkeypatch):
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    monkeypatch.setenv("COLUMNS", "30")
    monkeypatch.setenv("TERM", "xterm")
    print_table(pd.DataFrame({"rank": [1], "columns": [["length (+0.80)", "width (-0.60)"]]}))
    say("one sentence that is wider than the terminal")
    assert [line.strip(" 1") for line in capsys.readouterr().out.splitlines()[2:]] == [
        "length (+0.80),",
        "width (-0.60)",
        "one sentence that is wider",
        "than the terminal",
    ]


def test_every_phrase_that_is_reworded_still_stands_in_a_message():
    sources = (p for p in Path(ordsdr.__file__).parent.rglob("*.py") if p.name != "_wording.py")
    nodes = (node for path in sources for node in ast.walk(ast.parse(path.read_bytes())))
    texts = "\n".join(str(node.value) for node in nodes if isinstance(node, ast.Constant))
    assert [phrase for phrase in _PHRASES if phrase not in texts] == []
