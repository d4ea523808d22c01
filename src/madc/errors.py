"""The errors that madc raises on purpose, and helpers for wording them."""

import re
from collections.abc import Iterable
from difflib import get_close_matches


class MadcError(ValueError):
    """Something the user can put right. The command line prints it without a traceback."""

    def __init__(self, message: str) -> None:
        super().__init__(message.replace("the ", "The ", 1) if message.startswith("the ") else message)


class DataError(MadcError):
    """The trials or counts cannot be read as given."""


class ModelError(MadcError):
    """The model makes no sense, or these data cannot identify it."""


def listing(items: Iterable[object], *, most: int = 12) -> str:
    """'a, b and c', cut short after `most` items."""
    words = [str(item) for item in items]
    if len(words) > most:
        words = [*words[:most], f"{len(words) - most:,} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def choices(wanted: object, valid: Iterable[object], kind: str) -> str:
    """Sentences that offer the near matches of a mistyped name, then the valid ones."""
    names = {str(name).casefold(): repr(str(name)) for name in valid}
    key = str(wanted).casefold()
    near = get_close_matches(key, names, n=3) or [name for name in names if key and key in name][:3]
    guess = f"Did you mean {' or '.join(names[name] for name in near)}? " if near else ""
    return f"{guess}The {kind} are {listing(names.values(), most=20) or 'none'}."


def require_choice(option: str, value: object, valid: Iterable[object]) -> None:
    valid = list(valid)
    if value not in valid:
        raise ModelError(f"{option} cannot be {value!r}. {choices(value, valid, 'choices')}")


def option(name: str, value: str = "") -> str:
    """An option as it is typed at the command line and in Python."""
    flag = f"--{name.replace('_', '-')} {value}".strip()
    return f"{flag} (in Python, {name}={'...' if value else 'True'})"


def counted(number: float, noun: str) -> str:
    digits = f"{number:,.0f}" if number == round(number) else f"{number:,.2f}"
    return f"{digits} {noun}{'' if number == 1 else 's'}"


def printable(text: str) -> str:
    """Without the control characters by which a label could command a terminal."""
    return re.sub(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]", "?", text)
