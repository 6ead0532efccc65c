import base64
import re
import shutil
from types import SimpleNamespace
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline

from ordsdr import DR, SAVE, SIR, Preparer, SDRClassifier, SDRRegressor
from ordsdr.evaluation.assessment import Assessment
from ordsdr.plot import FeatureCurveDisplay, write_report
from ordsdr.plot.panels import save_figures

NAMES = [
    "<script>document.title='ran'</script>",
    '"><img src=x onerror=alert(1)>',
    r"$\a{$ & $5",
    "=1+1 {{ 7*7 }}",
    "基因 'q'",
    "W" * 300,
]
QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


def text_of(path):
    return " ".join(re.sub("<[^>]*>", "", path.read_text(encoding="utf-8")).split())


@pytest.fixture(scope="module")
def awkward_report(tmp_path_factory):
    rng = np.random.default_rng(0)
    codes = np.arange(120) % 4
    X = pd.DataFrame(rng.normal(size=(120, 6)) + 3 * np.eye(6)[codes], columns=NAMES)
    y = np.array(NAMES)[codes]
    finding = SimpleNamespace(title=NAMES[0], note=NAMES[1], table=pd.DataFrame({NAMES[0]: NAMES}))
    path = tmp_path_factory.mktemp("report") / "report.html"
    words = {"target": NAMES[0], "source": NAMES[1], "notes": NAMES, "findings": [finding]}
    write_report(SAVE(2).fit(X, y), X, y, path, **words)
    return path


@pytest.fixture(scope="module")
def browser():
    if (chromium := shutil.which("chromium")) is None:
        pytest.skip("needs chromium on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.mark.parametrize("width", [1280, 360])
def test_the_page_is_whole_and_inert_in_a_browser(browser, awkward_report, width):
    page = browser.new_page(viewport={"width": width, "height": 800})
    requests, complaints = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    page.goto(awkward_report.as_uri())
    page.evaluate("document.querySelectorAll('details').forEach(part => part.open = true)")

    assert [url for url in requests if not url.startswith("data:")] == [awkward_report.as_uri()]
    assert complaints == []
    assert page.locator("script").count() == 0
    assert page.title() == page.inner_text("h1") == f"SAVE for {NAMES[0]}"
    assert page.locator("#preparation li").all_inner_texts() == NAMES
    assert page.locator("#tests td").all_inner_texts() == NAMES
    assert set(NAMES) <= set(page.locator("#columns td").all_inner_texts())
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    widths = page.evaluate("[...document.images].map(image => image.naturalWidth && image.width)")
    assert len(widths) >= 8
    assert min(widths) >= 320


def test_names_are_plain_text_inside_the_figures(awkward_report):
    texts = set()
    for encoded in re.findall(r'base64,([^"]+)"', awkward_report.read_text(encoding="utf-8")):
        svg = ElementTree.fromstring(base64.b64decode(encoded))
        assert not [node for node in svg.iter() if node.tag.endswith("script")]
        texts |= set(svg.itertext())
    assert set(NAMES[2:5]) <= texts


def test_shuffled_leukaemia_labels_show_nothing_and_real_ones_do(leukaemia, rng, tmp_path):
    X, y = leukaemia[:2]

    def report(labels):
        write_report(DR(2).fit(X, labels), X, labels, tmp_path / "report.html")
        text = text_of(tmp_path / "report.html")
        return text, float(re.search(r"error rate ([\d.]+)%", text)[1])

    text, error = report(rng.permutation(y))
    assert "No clear gain over chance" in text
    assert "The columns that matter" not in text
    assert error > 100 * 11 / 38 - 5

    text, error = report(y)
    assert "No clear gain" not in text
    assert "The columns that matter" in text
    assert error < 10


def test_a_predictor_is_judged_by_its_own_predictions(rng, tmp_path):
    X = rng.normal(size=(150, 3))
    y, steps = X[:, 0] ** 2 + 0.1 * rng.normal(size=150), []
    model = SDRRegressor(1).fit(X, y)
    write_report(model, X, y, tmp_path / "r.html", progress=lambda *step: steps.append(step))
    assert f"held-out rows: R² {model.cv_r2_:.3f}" in text_of(tmp_path / "r.html")
    assert model.cv_r2_ > 0.95
    assert not steps  # nothing is fitted again


def test_a_fit_that_cannot_be_checked_says_so_and_draws_no_rows(rng, tmp_path):
    X, y = rng.normal(size=(20, 50)), np.arange(20) % 2
    write_report(SIR().fit(X, y), X, y, tmp_path / "r.html", groups=y)
    text = text_of(tmp_path / "r.html")
    assert "could not be checked on held-out rows" in text
    assert "The rows along" not in text


def test_figures_are_saved_once_each_and_none_has_one_point(rng, tmp_path):
    X = rng.normal(size=(200, 3))
    y = X[:, 0] + 0.3 * rng.normal(size=200) > 0
    assessment = Assessment(SIR().fit(X, y), X, y)
    paths = save_figures(assessment, tmp_path / "figures", "pdf")
    names = ["scores-1d", "confusion", "roc", "calibration", "loadings-1"]
    assert [path.stem for path in paths] == names
    assert all(path.read_bytes().startswith(b"%PDF") for path in paths)


def test_a_short_list_is_reported_with_its_stability_and_its_curve(tmp_path, rng):
    y = np.array(["low", "high"] * 20)
    X = pd.DataFrame(rng.normal(size=(40, 6)), columns=NAMES)
    X[NAMES[0]] -= 6 * (y == "high")
    model = SDRClassifier(max_features=2, rule="lda", kernel="sir", cv=2).fit(X, y)
    write_report(model, X, y, tmp_path / "report.html")
    section = (tmp_path / "report.html").read_text("utf-8").split('id="columns"')[1]
    section = section.split("</section>")[0]
    assert re.search(
        r"&lt;script&gt;.*?</td><td>low</td><td[^>]*>[56]\.\d+</td><td[^>]*>1\.000<", section
    )
    assert section.count("<img") == 3  # the heat map, the curve and the effects

    line = FeatureCurveDisplay.from_estimator(model).line_
    assert line.get_xydata().tolist() == [[1, 0], [2, 0]]


def test_the_page_names_gross_cells_and_counts_only_the_columns_in_use(rng, tmp_path):
    X = pd.DataFrame(rng.normal(size=(100, 3)), columns=list("abc")).assign(id=np.arange(100))
    y = X["a"] + 0.3 * rng.normal(size=100)
    X.loc[5, "b"] = 9999
    with pytest.warns(UserWarning, match="9999"):
        model = make_pipeline(Preparer(), SIR(1)).fit(X, y)
    write_report(model, X, y, tmp_path / "r.html")
    text = text_of(tmp_path / "r.html")
    assert "Found 1 value far outside the rest of the column: &#39;b&#39;." in text
    assert "100 rows · 3 columns" in text
    assert "all 3 columns" in text
