"""Backward elimination: drop the set of columns with the largest p-value, again and again."""

from collections.abc import Hashable

from ordsdr.inference.asymptotic.chi_square import ChiSquareTest
from ordsdr.inference.coordinates import ColumnSets, ColumnTests
from ordsdr.progress import progress_bar

# With more sets left than this, only those that could be the next to go are tested again: those
# whose last p-value, times the discount, is still the largest.
_MOST_RETESTED, _DISCOUNT = 10, 0.8


def eliminate(
    tests: ColumnTests, sets: ColumnSets, alpha: float, n_kept: int | None
) -> dict[Hashable, ChiSquareTest]:
    """Return the sets that were dropped, in order, each with the test that it failed.

    It stops at ``n_kept`` sets if that is given, and else when every p-value is below ``alpha``.
    """
    places = {name: place for place, name in enumerate(sets)}
    results: dict[Hashable, ChiSquareTest] = {}
    dropped: dict[Hashable, ChiSquareTest] = {}
    stale = set(sets)

    def retest(names: set[Hashable]) -> None:
        results.update({name: tests.test(sets[name]) for name in names})
        stale.difference_update(names)

    def weakness(name: Hashable) -> tuple[float, float, int]:
        """The last of equals goes, so that the first of duplicate columns stays."""
        result, discount = results[name], _DISCOUNT if name in stale else 1.0
        return discount * result.p_value, -result.statistic / max(result.df, 1), places[name]

    with progress_bar("Eliminating columns") as show:
        while len(sets) - len(dropped) > (n_kept or 0):
            if len(results) <= _MOST_RETESTED:
                retest(set(stale))
            name = max(results, key=weakness)
            if name in stale:
                retest({name})
            elif n_kept is not None or results[name].p_value >= alpha:
                tests.drop(sets[name])
                dropped[name] = results.pop(name)
                stale.update(results)
                show(len(dropped) / len(sets))
            elif stale:
                retest(set(stale))
            else:
                break
    return dropped
