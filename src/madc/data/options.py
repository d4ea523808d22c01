"""The options that say how to read a file. `madc.read` and every command share them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from madc.data.column import label
from madc.errors import DataError, choices


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """See `madc.read` for each option's meaning."""

    stimulus: str | None = None
    response: str | None = None
    strength: str | Mapping[str, str] | Sequence[float] | None = None
    count: str | None = None
    subject: str | None = None
    cue: str | None = None
    catch: Any = None
    nogo: Any = None
    answer: Mapping[str, Any] = field(default_factory=dict)
    alternatives: Sequence[Any] | None = None
    magnitudes: bool = False
    empty_response: str | None = None
    where: str | Sequence[str] | Mapping[str, Any] | None = None
    relabel: str | Mapping[Any, Mapping[Any, str]] | None = None
    sheet: str | None = None

    def __post_init__(self) -> None:
        if self.empty_response not in (None, "nogo", "skip"):
            valid = choices(self.empty_response, ("nogo", "skip"), "choices")
            raise DataError(f"empty_response cannot be {self.empty_response!r}. {valid}")
        if not isinstance(self.answer, Mapping):
            raise DataError("answer gives each alternative's response code, as in {'left': 'f', 'right': 'j'}.")
        if isinstance(self.alternatives, str):
            raise DataError("alternatives is a list of labels, as in ['left', 'right'].")

    @property
    def columns(self) -> list[str]:
        roles = ("stimulus", "response", "strength", "count", "subject", "cue")
        return [
            *map(self.column, roles),
            *(self.strength.values() if isinstance(self.strength, Mapping) else ()),
        ]

    def column(self, role: str) -> str:
        """The column for a role: the one named, or else the standard one."""
        named = getattr(self, role)
        return named if isinstance(named, str) else role


def several(value: Any) -> list[str]:
    """An option that may be absent, one code or a list of them."""
    if value is None:
        return []
    return [label(item) for item in (value if isinstance(value, Iterable) and not isinstance(value, str) else [value])]
