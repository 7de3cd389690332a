"""The page, in headless Chromium."""

import shutil

import numpy as np
import pyarrow as pa
import pytest

import id3spark
from tests.support.nights import customers
from tests.support.tables import WEATHER, churn, read_csv, repeated

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not shutil.which("chromium"):
        pytest.skip("Chromium is not installed")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a page, and fails the test if it logs an error or asks for anything."""
    page, trouble = browser.new_page(), []
    page.on("console", lambda message: trouble.append(message.text))
    page.on("pageerror", trouble.append)
    page.on("request", lambda request: request.url.endswith("page.html") or trouble.append(request.url))

    def opened(html):
        (tmp_path / "page.html").write_text(html, "utf-8")
        page.goto((tmp_path / "page.html").as_uri())
        return page

    yield opened
    page.close()
    assert not trouble


def test_folding_search_and_sorting(visit):
    page = visit(id3spark.train(read_csv(WEATHER), "play").export("html"))
    nodes = page.locator(".node")
    assert nodes.count() == 8
    assert "outlook 0.247; then humidity 0.152, windy 0.048" in nodes.first.inner_text()
    page.get_by_text("outlook = rain", exact=False).first.click()
    assert nodes.count() == 6
    page.click("#fold")
    assert nodes.count() == 1
    page.fill("#search", "HUMIDITY = high")
    assert "humidity = high" in page.locator(".match").inner_text()
    assert page.locator("#rules tbody tr").count() == 1
    page.fill("#search", "")
    support = page.locator("#rules tbody td:nth-child(4)")
    assert support.all_inner_texts() == list("43322")
    page.click("th[data-by=rows]")
    assert support.all_inner_texts() == list("22334")


def test_a_value_shows_as_text(visit):
    odd = "</script><b>"
    table = repeated((odd, odd, 5), ("<!--<script>", "{label}", 6)).rename_columns([odd + "x", odd + "y"])
    model = id3spark.train(table, odd + "y")
    page = visit(model.export("html", evaluation=model.evaluate(table)))
    assert f"{odd}x = {odd}" in page.locator("#tree").inner_text()
    assert page.locator("h1").inner_text() == odd + "y"
    assert page.locator("b:not(.share > b)").count() == 0
    assert page.locator("#roc polyline").count() == 1


def test_a_tree_of_50000_nodes_draws_only_what_is_open(visit):
    rng = np.random.default_rng(0)
    table = pa.table(
        {f"c{n}": rng.integers(0, 60, 90_000) for n in range(5)} | {"y": rng.random(90_000) < 0.5}
    )
    model = id3spark.train(table, "y", algorithm="textbook")
    assert model.classifier.tree.size > 50_000
    page = visit(model.export("html"))
    assert page.locator(".node").count() < 100
    page.fill("#search", "c3 <= 17")
    assert page.locator(".match").count() >= 25


@pytest.mark.parametrize("options", [{"rules": True}, {"trials": 3}, {"max_depth": 0}])
def test_other_kinds_of_model(visit, options):
    assert (
        visit(id3spark.train(churn(), "churn", **options).export("html")).locator("#rules tbody tr").count()
    )


def test_each_version_of_a_store_has_a_page(visit, tmp_path):
    store = id3spark.Store(tmp_path / "store")
    store.retrain(customers(), "left", key="customer")
    store.retrain(customers(seed=1).to_pandas().replace({"plus": "family"}), "left", key="customer")
    text = (
        visit(max(tmp_path.glob("store/versions/*/report.html")).read_text("utf-8"))
        .locator("aside")
        .inner_text()
    )
    assert all(part in text for part in ("Confusion matrix", "Version 2", "Drift", "family"))
