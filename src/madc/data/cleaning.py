"""From what people type to labels and numbers. Spaces, letter case and decimal commas make no difference."""

import re
import unicodedata

import numpy as np

from madc.arrays import Array, lookup
from madc.data.column import Column, code_type, label, natural_order

_NUMBER = re.compile(r"[+-]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)(e[+-]?[0-9]+)?", re.IGNORECASE)
_MAYBE_THOUSANDS = re.compile(r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}")
_PLAIN_DIGITS = str.maketrans("−－．０１２３４５６７８９", "--.0123456789")
MISSING = {"", "na", "n/a", "nan", "none", "null", "#n/a"}  # among numbers only; as labels these are text


def tidy(text: str) -> str:
    return " ".join(unicodedata.normalize("NFC", text).replace("\ufeff", "").replace("\u200b", "").split())


def as_number(text: str) -> float | None:
    text = text if text.isascii() else text.translate(_PLAIN_DIGITS)
    number = float(text.replace(",", ".")) if _NUMBER.fullmatch(text) else None
    return number if number is not None and np.isfinite(number) else None


def key(value: object) -> str:
    """What two spellings of one name or code have in common."""
    text = unicodedata.normalize("NFKC", tidy(label(value)))
    number = as_number(text)
    return text.casefold() if number is None or abs(number) > 2**53 else label(number)


def as_labels(column: Column, *, codes: bool = False) -> Column:
    """Text, in natural order. With `codes`, 1 and 1.0 are the same; as names of subjects, 1.1 and 1.10 differ."""
    column = column.pruned()
    texts = [tidy(text) for text in column.labels]
    keys = [key(text) if codes else text.casefold() for text in texts]
    spelling: dict[str, str] = {}
    for text, name in sorted(zip(texts, keys, strict=True)):  # the lowest case comes last, and stays
        spelling[name] = name if codes and as_number(text) is not None and text[0] != "+" else text
    order = sorted(spelling, key=natural_order)
    position = {name: i for i, name in enumerate(order)}
    recoded: Array = np.array([position[name] for name in keys], code_type(len(order)))
    return Column(lookup(recoded, column.codes), np.array([spelling[name] for name in order], object))


def parse_numbers(column: Column) -> tuple[Array, Array]:
    """Each level as a number, NaN where it is missing or is not one; and which are not."""
    if column.numeric:
        return column.levels, np.isinf(column.levels)
    texts = [text.strip() for text in column.levels]
    numbers = np.array([as_number(text) for text in texts], float)
    bad = np.isnan(numbers)
    bad[bad] = [texts[i].casefold() not in MISSING for i in np.flatnonzero(bad)]
    return numbers, bad


def ambiguous_thousands(column: Column, marks: str) -> Array:
    """Which levels could be 1000 or 1.000, when nothing else in the column settles what the mark means."""
    doubtful = np.zeros(len(column.levels), bool)
    for mark in "" if column.numeric else marks:
        marked = [i for i, text in enumerate(column.levels) if mark in text]
        if all(_MAYBE_THOUSANDS.fullmatch(column.levels[i].strip()) for i in marked):
            doubtful[marked] = True
    return doubtful


def rounded(numbers: Array) -> Array:
    """To 12 significant digits, so that 0.30000000000000004 is 0.3. Whole numbers are left alone."""
    with np.errstate(all="ignore"):
        scale = 10.0 ** np.clip(11 - np.floor(np.log10(np.abs(numbers))), 0, 22)
        return np.where(numbers == np.rint(numbers), numbers, np.rint(numbers * scale) / scale) + 0.0
