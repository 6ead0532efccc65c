import re
from pathlib import Path


def test_the_demo_beats_its_rivals_in_one_screen_and_ends_by_naming_its_report(ordsdr):
    printed = ordsdr("demo").stdout

    def errors(start):
        line = re.search(rf"^{start}.*", printed, re.MULTILINE)[0]
        return [float(error) for error in re.findall(r"([\d.]+)%", line)]

    own = errors("2 directions predict parity")[0]
    assert own < 0.75 * errors("A linear model")[0]
    assert own < min(errors("PCA")) / 3
    by_eigenvalue, by_separation = errors("SAVE")
    assert by_separation < by_eigenvalue / 2

    assert len(printed.splitlines()) <= 24
    assert f"error rate {own}%" in Path(printed.split()[-1]).read_text(encoding="utf-8")
