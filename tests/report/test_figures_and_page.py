import io
import shutil
import warnings

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import madc
from madc import plot
from madc.rules.catalogue import RULES
from tests.support import CEILING, S2B, laser

LABELS = [
    "<script>document.title='x'</script>",
    r"$\frac{$ & _",
    "左上",
    "a label that goes on and on, for far longer than any axis has room for",
]


def drawn(draw, *arguments):
    """The axes, after checking that the figure renders with nothing cut off and no setting changed."""
    figure, before = Figure((6, 4), layout="constrained"), dict(matplotlib.rcParams.items())
    ax = figure.subplots()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # on a machine with no CJK font
        assert draw(*arguments, ax=ax) is ax
        for kind in ("svg", "png"):
            figure.savefig(io.BytesIO(), format=kind)
        box = figure.get_tightbbox()
    assert box.x0 > -0.05 and box.y0 > -0.05 and box.x1 < 6.05 and box.y1 < 4.05
    assert dict(matplotlib.rcParams.items()) == before
    return ax


def awkward(m, **settings):
    names, truth = [*LABELS, *"efgh"][:m], {"d[0.5]": 1.2, "d[1]": 6, "c": 1.2}
    return madc.simulate(
        madc.Experiment(alternatives=names, strengths=[0.5, 1], trials=200 * m, parameters=truth, **settings)
    )


@pytest.mark.parametrize("m", [2, 4, 8])
@pytest.mark.parametrize(
    "draw",
    [
        plot.decision_space,
        plot.psychometric,
        plot.sensitivity,
        plot.predicted,
        plot.residuals,
        plot.estimates,
    ],
)
def test_long_labels_and_infinite_estimates(draw, m):
    fit = madc.fit(awkward(m))
    assert np.isinf(fit.params).any() and drawn(draw, fit).has_data()


@pytest.mark.parametrize("rule", RULES)
def test_decision_regions_are_the_rules(rule):
    model = madc.Model(rule=rule)
    truth = {"d[1]": 2, "d[2]": 1, "c[1]": 0.5, "c[2]": 1} | dict.fromkeys(model.options, 0.3)
    ax = drawn(
        plot.decision_space,
        madc.fit(madc.simulate(madc.Experiment(model=model, parameters=truth), output="expected"), model),
    )
    first = ax.collections[0].get_paths()[0]
    assert first.contains_point((2.5, 0)) and not first.contains_point((0, 2.5))


def test_figures_show_the_numbers():
    fit = madc.fit(S2B)
    x, fall = drawn(plot.profile, fit, "d[1]").lines[0].get_data()
    assert np.interp([0.9536, 1.1883], x, fall) == pytest.approx([-1.92] * 2, abs=0.01)
    assert drawn(plot.contours, fit, "c[1]", "c[2]").lines[0].get_xydata()[0] == pytest.approx(
        [-0.26614, 0.74839], abs=1e-4
    )
    assert drawn(plot.predicted, fit).collections[0].get_offsets()[0, 1] == 0.871
    assert "0.87" in drawn(plot.grid, fit).texts[1].get_text()
    ax = drawn(plot.estimates, madc.fit(CEILING))
    assert [line.get_marker() for line in ax.lines if np.isfinite(line.get_xdata()).any()] == [">", "s"]


def test_figures_of_analyses():
    experiment, posterior = laser(subjects=8, trials=300), madc.sample(S2B, method="metropolis", draws=100)
    comparison = madc.compare({"full": madc.fit(S2B), LABELS[1]: madc.fit(S2B, madc.Model(d="~ 1"))})
    for draw, *arguments in (
        (plot.effect, madc.effect(madc.simulate(experiment), condition="laser"), "bias"),
        (plot.comparison, comparison),
        (plot.trace, posterior, "d[1]"),
        (plot.posterior, posterior, "d[1]", "d[2]"),
        (plot.power, madc.power(experiment, trials=[100, 200], simulations=5)),
        (plot.recovery, madc.recovery(experiment, trials=[100, 200], simulations=5)),
    ):
        assert drawn(draw, *arguments).has_data()


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_the_report_in_a_browser(run, tmp_path):
    from playwright.sync_api import sync_playwright

    awkward(4, subjects=2, conditions={"laser": [0, 1]}).to_csv(tmp_path / "trials.csv", index=False)
    assert (
        run(
            "report",
            tmp_path / "trials.csv",
            "--condition",
            "laser",
            "--title",
            LABELS[0],
            "-o",
            tmp_path / "report.html",
        )[0]
        == 0
    )
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page, requests = browser.new_page(viewport={"width": 380, "height": 800}, offline=True), []
        page.on("request", lambda request: requests.append(request.url))
        page.goto((tmp_path / "report.html").as_uri())
        page.click("summary")
        text = page.inner_text("body")
        assert (
            page.title() == LABELS[0] and page.locator("script").count() == 0 and all(label in text for label in LABELS)
        )
        assert all(
            words in text
            for words in (
                "Verdict",
                "Effect of laser",
                f"madc {madc.__version__}",
                "Journal of Vision",
                "seed 0",
            )
        )
        assert [url for url in requests if not url.startswith(("file:", "data:"))] == []
        assert page.evaluate("document.documentElement.scrollWidth") <= 380
        assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * 8
        with page.expect_download() as download:
            page.click("text=estimates.csv")
        assert len(pd.read_csv(download.value.path())) == 2 * 24
        browser.close()


def test_the_demo_overwrites_nothing(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "madc-demo.html").write_text("mine")
    assert "G = 3.48" in run("demo")[1] and (tmp_path / "madc-demo.html").read_text() == "mine"
    assert "simulated study" in (tmp_path / "madc-demo-2.html").read_text(encoding="utf-8")
