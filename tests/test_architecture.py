import ast

import pytest

from tests.support import ROOT

LAYERS = ["rules", "data", "model", "fitting", "bayes", "analysis", "planning", "plot", "report", "cli"]


def upward_imports(source, layer):
    names = [node.module for node in ast.walk(ast.parse(source)) if isinstance(node, ast.ImportFrom)]
    later = LAYERS[LAYERS.index(layer) + 1 :] if layer in LAYERS else LAYERS
    return [name for name in names if name.startswith("madc.") and name.split(".")[1] in later]


@pytest.mark.parametrize("layer", [*LAYERS, "."])
def test_imports_run_one_way(layer):
    files = [
        path for path in (ROOT / "src" / "madc" / layer).glob("*.py") if layer != "." or not path.name.startswith("__")
    ]
    assert files
    assert [
        (path.name, name) for path in files for name in upward_imports(path.read_text(encoding="utf-8"), layer)
    ] == []


def test_the_check_can_fail():
    assert upward_imports("def f():\n    from madc.report.saving import load", "model") == ["madc.report.saving"]
