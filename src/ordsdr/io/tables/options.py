"""What a user, or a fitted model, says about how to read a file."""

from dataclasses import asdict, dataclass
from typing import Any, Self


@dataclass(frozen=True)
class Notation:
    """How a table was written. A model keeps this, to read later files in the same way.

    ``decimal`` is None if no cell showed it, and ``encoding`` is None unless the user named it.
    ``is_turned`` says that a matrix without names had its samples in columns.
    """

    decimal: str | None = None
    missing: tuple[str, ...] = ()
    encoding: str | None = None
    is_turned: bool = False

    def to_dict(self) -> dict[str, Any]:
        """Give the record as plain JSON types."""
        return asdict(self) | {"missing": list(self.missing)}

    @classmethod
    def from_dict(cls, stored: Any) -> Self:
        """Rebuild a record from `to_dict`, refusing anything else."""
        match stored:
            case {
                "decimal": "." | "," | None as decimal,
                "missing": list(missing),
                "encoding": str() | None as encoding,
                "is_turned": bool(is_turned),
            }:
                return cls(decimal, tuple(map(str, missing)), encoding, is_turned)
        raise ValueError("The model file's record of its table is damaged. Fit the model again.")


@dataclass(frozen=True)
class ReadOptions:
    """What a user may say about a file; whatever is left as None is worked out.

    ``header_row`` counts from 1, and 0 means that there is no header. ``expected`` holds names
    that the header is thought to contain. ``missing`` adds markers of a gap to the usual ones; an
    empty one switches those off. ``fitted`` settles whatever the file and the user leave open.
    """

    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    header_row: int | None = None
    transpose: bool = False
    batch_rows: int | None = None
    expected: tuple[str, ...] = ()
    missing: tuple[str, ...] = ()
    fitted: Notation = Notation()
