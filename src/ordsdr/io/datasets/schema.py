"""How a table's columns were read: decided once, stored with the model, and applied again."""

from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any, Self

from ordsdr.io.tables.options import Notation
from ordsdr.preparation import Preparer

_KINDS = ("number", "flag", "text", "category", "levels")


@dataclass(frozen=True)
class Column:
    """One column of a file.

    Attributes
    ----------
    kind : str
        ``"number"``, with an optional ``unit``; ``"flag"``, for true and false; ``"text"``, whose
        meaning the preparation decides; or ``"category"``, for labels whatever they look like.
        Model files of format 1 call that ``"levels"``.
    levels : tuple of str
        A category's labels, if they have a declared order.
    """

    name: str
    kind: str = "number"
    unit: str = ""
    levels: tuple[str, ...] = ()

    @property
    def is_numeric(self) -> bool:
        """Whether its cells are read as numbers."""
        return self.kind in ("number", "flag")


@dataclass(frozen=True)
class Schema:
    """All that is needed to read a new file as the training file was read.

    Attributes
    ----------
    columns : tuple of Column
        The predictors, in the order that the model takes them.
    targets : tuple of str
        The response columns.
    label : str or None
        The column that named the rows.
    width : int or None
        The number of columns, if the file had no header and they go by position.
    notation : Notation
        The file's decimal mark, encoding and markers of gaps.
    """

    columns: tuple[Column, ...]
    targets: tuple[str, ...] = ()
    label: str | None = None
    width: int | None = None
    notation: Notation = field(default_factory=Notation)

    def needed_by(self, preparer: Preparer) -> Self:
        """Keep the columns that a fitted preparer uses; an identifier may then name the rows."""
        layout, needed = preparer.preparation_.layout, preparer.preparation_.needed
        identifiers = (c.name for c in compress(self.columns, layout.is_identifier & ~needed))
        columns = tuple(compress(self.columns, needed))
        return replace(self, columns=columns, label=self.label or next(identifiers, None))

    def to_dict(self) -> dict[str, Any]:
        """Give the record as plain JSON types, with a plain number column as just its name."""
        return {
            "columns": [c.name if c == Column(c.name) else vars(c) for c in self.columns],
            "targets": self.targets,
            "label": self.label,
            "width": self.width,
            "notation": self.notation.to_dict(),
        }

    @classmethod
    def from_dict(cls, stored: Any) -> Self:
        """Rebuild a record from `to_dict`, refusing anything else."""
        try:
            columns = tuple(
                Column(c) if isinstance(c, str) else Column(**{**c, "levels": tuple(c["levels"])})
                for c in stored["columns"]
            )
            notation = (
                Notation.from_dict(stored["notation"]) if "notation" in stored else Notation()
            )
            record = cls(
                columns, tuple(stored["targets"]), stored["label"], stored["width"], notation
            )
        except (TypeError, KeyError):
            record = cls(())
        texts = [text for c in record.columns for text in (c.name, c.unit, *c.levels)]
        if not (
            record.columns
            and all(isinstance(text, str) for text in (*texts, *record.targets, record.label or ""))
            and all(c.kind in _KINDS for c in record.columns)
            and isinstance(record.width, int | None)
        ):
            raise ValueError("The model file's record of columns is damaged. Fit the model again.")
        return record
