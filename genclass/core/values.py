"""Everything that a fit holds is immutable, so that it can be shared, cached and saved."""

from dataclasses import dataclass, field
from typing import dataclass_transform


@dataclass_transform(frozen_default=True, eq_default=False, field_specifiers=(field,))
def frozen[C](cls: type[C]) -> type[C]:
    """A frozen dataclass that compares by identity, since its arrays could not compare by value."""
    return dataclass(cls, frozen=True, eq=False)
