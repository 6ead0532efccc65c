import pandas as pd
import pytest

from ordsdr.cli.messages import spell
from ordsdr.cli.terminal import print_table, say
from ordsdr.errors import TABLE, TARGET, Estimator, InputError, Phrase, Setting


@pytest.mark.parametrize(
    ("part", "command"),
    [
        (Setting("n_components", 2), "--components 2"),
        (Setting("n_components", None), "no --components"),
        (Setting("sample_weight"), "--weights"),
        (Setting("precision", "oas"), "--set precision=oas"),
        (Setting("standardize", True), "--standardize"),
        (Setting("standardize", False), "--no-standardize"),
        (Estimator("SIR2"), "--method sir2"),
        (Phrase("a callable", "a name"), "a name"),
        ("the column 'n_components=2' of X", "the column 'n_components=2' of X"),
    ],
)
def test_the_parts_of_a_message_are_spelled_as_options_and_its_text_is_left(part, command):
    assert spell(InputError("Use ", part, ".")) == f"Use {command}."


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


def test_a_phrase_that_opens_a_sentence_gets_a_capital():
    error = InputError(TARGET, " is constant. ", TABLE, " needs more of ", TARGET, ".")
    assert spell(error) == "The target is constant. The table needs more of the target."
