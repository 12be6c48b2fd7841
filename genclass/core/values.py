"""Everything that a fit holds is immutable, so that it can be shared, cached and saved."""

from dataclasses import dataclass, field, fields
from typing import Any, dataclass_transform


@dataclass_transform(frozen_default=True, eq_default=False, field_specifiers=(field,))
def frozen[C](cls: type[C]) -> type[C]:
    """A frozen dataclass that compares by identity, since its arrays could not compare by value."""
    return dataclass(cls, frozen=True, eq=False)


def field_values(value: Any) -> dict[str, Any]:
    """A dataclass's fields by name. `asdict` would copy them, and `vars` holds its caches too."""
    return {field.name: getattr(value, field.name) for field in fields(value)}
