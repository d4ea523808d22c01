"""Every example in the manual runs, page by page, in an empty folder."""

import re
import shlex

import matplotlib
import pytest
from matplotlib import pyplot

import madc
from madc.rules.catalogue import RULES
from studies import paper
from tests.support import ROOT

PAGES = sorted((ROOT / "docs").rglob("*.md"))


def blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page) and page.stem != "architecture"], ids=lambda page: page.stem
)
def test_examples_run(page, run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    matplotlib.use("agg")
    names = {}
    for kind, code in blocks(page):
        assert kind in ("python", "sh", "toml", "csv", "text")
        if kind == "python":
            exec(code, names)
        elif kind in ("toml", "csv"):
            name, content = code.split("\n", 1)
            (tmp_path / name.removeprefix("# ")).write_text(content)
        elif kind == "sh":
            for line in code.replace("\\\n", "").splitlines():
                status, _, errors = run(*shlex.split(line)[1:])
                assert status == 0, errors
    pyplot.close("all")


def test_adding_a_rule_as_the_manual_says(tmp_path, monkeypatch):
    (tmp_path / "capture.py").write_text(blocks(ROOT / "docs" / "architecture.md")[0][1])
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(RULES, "capture", __import__("capture").RULE)
    fit = madc.fit([[500, 250, 250], [500, 420, 80], [500, 250, 250]], madc.Model(rule="capture"))
    assert list(fit.params) == pytest.approx([0, 0.99446, 0, 0], abs=1e-4)


def test_links_lead_somewhere():
    for page in [*PAGES, ROOT / "README.md"]:
        for link in re.findall(r"\]\(([\w./-]+\.(?:md|png))", page.read_text(encoding="utf-8")):
            assert (page.parent / link).exists(), f"{page.name}: {link}"


def test_the_reference_has_every_public_name():
    text = (ROOT / "docs" / "reference.md").read_text(encoding="utf-8")
    assert [name for name in madc.__all__ if getattr(madc, name) and name not in text] == []


def test_the_papers_page_is_what_the_command_makes(tmp_path):
    made = paper.remake(tmp_path)
    assert made[made.index("| Table S3B") :] in (ROOT / "docs" / "paper.md").read_text(encoding="utf-8")
    assert len(list(tmp_path.glob("*.png"))) == 7
