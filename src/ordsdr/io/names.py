"""Column names: making them distinct, and finding the one that a user means."""

import difflib
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property

from ordsdr.io.text.cells import clean
from ordsdr.wording import numbered, quoted, quoted_list

_PUNCTUATION = re.compile(r"[\s_.()\[\]]+|(?<=\w)-(?=\w)")


def loose(name: str) -> str:
    """Reduce a name so that ``Body mass (g)`` and ``body_mass_g`` are equal."""
    name = unicodedata.normalize("NFKC", name).casefold()
    # A mark between digits stays, because 1.5 and 15 are different wavelengths.
    return _PUNCTUATION.sub(lambda m: "_" if _between_digits(name, m) else "", name)


def _between_digits(name: str, match: re.Match[str]) -> bool:
    start, end = match.span()
    return name[start - 1 : start].isdigit() and name[end : end + 1].isdigit()


def by_position(index: int) -> str:
    """Name a column that has no name, counting from 1."""
    return f"column_{index + 1}"


def distinct(names: Iterable[str]) -> tuple[list[str], list[str]]:
    """Name the unnamed and number the repeats; return all names, and the ones that repeated."""
    given = [name or by_position(index) for index, name in enumerate(names)]
    return numbered(given), [name for name, count in Counter(given).items() if count > 1]


class Names:
    """Look-up in the column names of one table: exact first, then ignoring case and spacing."""

    def __init__(self, names: Sequence[str], source: str) -> None:
        self._names, self._exact, self._source = names, set(names), source

    @cached_property
    def _loose(self) -> dict[str, list[str]]:
        """The names, grouped where `loose` makes them equal."""
        groups = defaultdict(list)
        for name in self._names:
            groups[loose(name)].append(name)
        return groups

    def get(self, wanted: str) -> str | None:
        """Find a column by name, if exactly one fits."""
        wanted = clean(wanted)
        if wanted in self._exact:
            return wanted
        matches = self._loose.get(loose(wanted), [])
        return matches[0] if len(matches) == 1 else None

    def find(self, wanted: str, option: str) -> str:
        """Find the column given to an option by name, by position from 1, or as first or last."""
        if (name := self.get(wanted)) is not None:
            return name
        position = {"first": "1", "last": "-1"}.get(wanted.casefold(), wanted)
        if re.fullmatch(r"-?[0-9]{1,9}", position) and 0 < abs(int(position)) <= len(self._names):
            return self._names[int(position) - (int(position) > 0)]
        close = self._loose.get(loose(wanted)) or difflib.get_close_matches(
            wanted[:100], [name[:100] for name in self._names[:5000]], n=3, cutoff=0.7
        )
        hint = (
            f"Did you mean {' or '.join(map(quoted, close))}?"
            if close
            else f"Its columns are {quoted_list(self._names, 12)}."
        )
        raise ValueError(
            f"{self._source} has no column {quoted(wanted)} for {option}. {hint} "
            f"A position from 1 to {len(self._names)}, 'first' or 'last' also works."
        )

    def find_all(self, wanted: Iterable[str], option: str) -> list[str]:
        """Find several columns, each item being one column, a comma list or a range ``a:b``."""
        found: list[str] = []
        for item in wanted:
            for part in [item] if self.get(item) else item.split(","):
                first, colon, last = part.partition(":")
                if colon and not self.get(part):
                    ends = [self._names.index(self.find(end, option)) for end in (first, last)]
                    found += self._names[min(ends) : max(ends) + 1]
                else:
                    found.append(self.find(part.strip(), option))
        return list(dict.fromkeys(found))
