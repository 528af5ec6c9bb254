"""Reports in a real browser."""

import json
import shutil
from contextlib import contextmanager
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

import curate
from builders import BPE, articles, build
from curate.report import corpus as corpus_report

HOSTILE = "</script><img src=x onerror=\"window.hacked=1\"><a href='javascript:window.hacked=1'>{{ 7 * 7 }}</a>"


@pytest.fixture(scope="module")
def show():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs chromium on PATH")

    @contextmanager
    def opened(report):
        """Yields the drawn page, and checks that it raised no error and asked for nothing."""
        page, troubles = browser.new_page(offline=True), []
        page.on("pageerror", troubles.append)
        page.on("console", lambda message: message.type == "error" and troubles.append(message.text))
        page.on("request", lambda request: request.url.endswith("report.html") or troubles.append(request.url))
        page.goto(Path(report).as_uri())
        page.wait_for_selector("body[data-ready]", timeout=90_000)
        yield page
        assert page.evaluate("window.hacked") is None and page.locator("img, a").count() == 0
        assert troubles == [] and Path(report).stat().st_size < 5_000_000

    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update"]
        browser = playwright.chromium.launch(executable_path=chromium, args=quiet)
        yield opened


def test_a_corpus_report_draws_its_rules_and_shows_crawled_text_as_text(show, tmp_path):
    texts = [*articles(40), *[HOSTILE + articles(1, 9)[0]] * 3, HOSTILE]
    rows = [{"text": text, "url": f"https://site{index % 3}.example/{HOSTILE}"} for index, text in enumerate(texts)]
    corpus = build(tmp_path, ["language", "gopher_quality", "minhash"], rows)
    with show(corpus.file("report.html")) as page:
        card = page.locator(".card", has_text="minhash: near_duplicate")
        assert card.locator(".barlayer .point").count() > 0 and card.locator(".shapelayer path").count() == 1
        text = page.inner_text("main")
        assert HOSTILE in text and "3 copies" in text and "site0.example" in text
        page.click("summary")
        page.wait_for_selector("details .barlayer .point")


def test_a_large_corpus_is_charted_from_a_part_and_counted_whole(tmp_path, monkeypatch):
    monkeypatch.setattr(corpus_report, "MAX_PIECES", 2)
    corpus = build(tmp_path, ["gopher_quality"], [text for each in articles(10) for text in (each, "stub")], files=10)
    values = corpus_report.corpus_page(corpus).values
    assert values["coverage"] == 0.2 and (values["rules"][0]["count"], len(values["rules"][0]["dropped"])) == (10, 2)


def test_mixture_run_and_score_reports_draw_with_odd_names(show, tmp_path):
    import curate_train

    name = "<a href='x'>a</a>"
    build(tmp_path, [{"split": 0.2}, BPE], articles(60))
    for mixture, weight in (("one", 1), ("two", 3)):
        stages = [
            {"name": name, "tokens": "50%", "weights": {name: 1}},
            {"name": "end", "weights": {name: 1, "b": weight}},
        ]
        settings = {"tokens": 2048, "sequence_length": 32, "batch_tokens": 128, "stages": stages}
        (tmp_path / f"{mixture}.yaml").write_text(json.dumps(settings | {"sources": {name: "corpus", "b": "corpus"}}))
    with show(curate.write_report(tmp_path / "one.yaml")) as page:
        assert name in page.locator(".legend").text_content() and "Epochs".upper() in page.inner_text("main")
    curate_train.train(tmp_path / "one.yaml", out=tmp_path / "run")
    with show(tmp_path / "run/report.html") as page:
        assert "b: validation" in page.locator(".legend").first.text_content()
        assert "end" in page.locator(".annotation-text").all_text_contents()
    curate_train.score([tmp_path / "one.yaml", tmp_path / "two.yaml"], out=tmp_path / "score", seeds=2, workers=1)
    with show(tmp_path / "score/report.html") as page:
        assert page.locator(".chart").first.locator(".xerror").count() == 2
