"""How a model file describes a record. Stored names never change; classes and attributes may.

A field's type is ``int``, ``float``, ``bool``, ``str``, ``order``, ``none``, ``table`` (named
columns), ``details`` (named values), ``any``, the name of a record, or an array such as
``float[r,p]``; ``|`` separates alternatives, and ``tuple of`` may precede them. A letter stands for
one length throughout an estimator, such as p columns, r candidates and H slices; ``_`` is any.

To keep old files opening, give a new field a default in its class, list a renamed attribute under
``attributes``, and give a record that no class matches any more an ``upgrade``.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Record:
    """One kind of record in a model file.

    Attributes
    ----------
    cls : type
        The class that it loads as.
    fields : dict
        The type of each stored key.
    attributes : dict
        The attribute behind each stored key that is spelled differently.
    upgrade : callable, optional
        Builds a ``cls`` from the fields of a record that is still read but no longer written.
    """

    cls: type
    fields: Mapping[str, str]
    attributes: Mapping[str, str] = field(default_factory=dict)
    upgrade: Callable[..., Any] | None = None

    def take_apart(self, value: Any) -> dict[str, Any]:
        """Return an object's fields under their stored keys."""
        return {key: getattr(value, self.attributes.get(key, key)) for key in self.fields}

    def build(self, stored: Mapping[str, Any]) -> Any:
        """Return the object that has these stored fields."""
        fields = {self.attributes.get(key, key): value for key, value in stored.items()}
        return (self.upgrade or self.cls)(**fields)
