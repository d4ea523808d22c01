"""How results print. The wording lives in `madc.report`, which is loaded only when something is shown."""

from importlib import import_module
from typing import Any


class Presentable:
    @staticmethod
    def _report(module: str) -> Any:
        return import_module(f"madc.report.{module}")

    def __repr__(self) -> str:
        return str(self._report("printouts").as_text(self))

    def _repr_html_(self) -> str:
        return str(self._report("printouts").as_html(self))
