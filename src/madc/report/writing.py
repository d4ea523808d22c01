"""Writing a file whole or not at all, and never over an input."""

import json
import math
import os
import uuid
from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from madc.errors import MadcError


def check_target(path: str | PathLike[str], inputs: Iterable[str]) -> Path:
    """Where to write, with links followed."""
    target = Path(path).expanduser().resolve()
    if target.exists() and any(Path(name).exists() and target.samefile(name) for name in inputs):
        raise MadcError(f"{path} is an input, and writing to it would destroy the data. Choose another name.")
    if not target.parent.is_dir() or (target.exists() and not target.is_file()):
        raise MadcError(f"{path} cannot be written. Give the name of a file, in a folder that exists.")
    return target


def write(path: str | PathLike[str], content: bytes, inputs: Iterable[str] = ()) -> None:
    target = check_target(path, inputs)
    draft = target.with_name(f".madc-{uuid.uuid4().hex}.part")
    try:
        with draft.open("xb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        raise MadcError(
            f"{path} could not be written ({error.strerror}), and is unchanged. Check the space and permissions, "
            "and close any program that has it open."
        ) from None
    finally:
        if draft.exists():
            draft.unlink()


def plain(value: Any) -> Any:
    """As strict JSON allows: infinities are strings, and NaN is null."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(name): plain(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else "Infinity" if value > 0 else "-Infinity"
    return value


def as_json(document: Any, *, indent: int | None = 1) -> str:
    return json.dumps(plain(document), indent=indent, allow_nan=False)
