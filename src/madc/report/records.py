"""Any result as strict JSON."""

from dataclasses import fields, is_dataclass
from typing import Any

import pandas as pd

from madc.bayes.posterior import Posterior
from madc.model.model import Model
from madc.report.saving import FORMAT
from madc.report.writing import plain
from madc.version import __version__


def record(result: Any) -> dict[str, Any]:
    return {"format": FORMAT, "kind": type(result).__name__.lower(), "madc": __version__} | unpacked(result)


def unpacked(value: Any) -> Any:
    if isinstance(value, Posterior):
        return value.to_dict()
    if isinstance(value, Model):
        return value.settings
    if isinstance(value, pd.DataFrame):
        return plain(
            value.reset_index(drop=value.index.names == [None] and value.index.dtype.kind == "i").to_dict("records")
        )
    if isinstance(value, pd.Series):
        return plain(value.to_dict())
    if is_dataclass(value):
        value = {entry.name: getattr(value, entry.name) for entry in fields(value) if entry.name != "experiment"}
    elif hasattr(value, "_asdict"):
        value = {name: item for name, item in value._asdict().items() if name != "files"}
    return {str(name): unpacked(item) for name, item in value.items()} if isinstance(value, dict) else plain(value)
