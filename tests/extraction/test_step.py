import ctypes
import runpy
from pathlib import Path

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from curate.batch import Batch
from curate.extraction import engines
from curate.steps.extract import Extract
from support import apply_step

RAIN = "The river rose quickly after three days of rain, and the council met on Tuesday to decide about the old bridge."
PIERS = "Engineers said that the stone piers were sound, but the deck would have to be replaced before the winter."
FERRY = "Residents who depend on the crossing can use the ferry, which will run every half hour until midnight."
NAV = '<nav><a href="/">Home</a> <a href="/about">About us</a> <a href="/contact">Contact</a></nav>'
FOOTER = '<footer>Copyright 2026 Example Ltd. All rights reserved. <a href="/privacy">Privacy policy</a></footer>'
ARTICLE = f"<html><body>{NAV}<article><p>{RAIN}</p><p>{PIERS}</p><p>{FERRY}</p></article>{FOOTER}</body></html>"
ENGINES = ["curate", "resiliparse", "trafilatura"]


def extract(*pages, **options):
    html = pa.array([page.encode() if isinstance(page, str) else page for page in pages], pa.large_binary())
    batch, reasons = apply_step(Extract(**options), [""] * len(pages), html=html)
    return batch.text.to_pylist(), reasons


def text_of(page):
    return extract(page)[0][0]


@pytest.mark.parametrize("engine", ENGINES)
def test_the_same_page_six_times_gives_its_article_six_times(engine):
    pytest.importorskip(engine)
    texts, reasons = extract(*[ARTICLE] * 6, engine=engine)
    assert len(set(texts)) == 1 and reasons == [None] * 6
    assert texts[0].split() == f"{RAIN} {PIERS} {FERRY}".split()


@pytest.mark.parametrize("frame", ["{}", "<p>{}</p>", NAV + "<p>{}</p>" + FOOTER, NAV + "<main>{}</main>" + FOOTER])
@pytest.mark.parametrize("text", ["Köln", "Closed today.", RAIN, "今天天气很好，我们去公园散步。", "ภาษาไทยมีระดับเสียง"])
def test_a_short_page_keeps_its_only_paragraph_and_nothing_else(frame, text):
    assert text_of(frame.format(text)) == text


def test_furniture_is_left_out():
    page = f"""<div class="cookie-banner">We use cookies to improve your experience. By continuing you agree.</div>{NAV}
        <article><p>{RAIN}</p><div style="display:none">Cheap watches, best prices, buy them here today.</div>
        <p>{PIERS}</p></article><aside><h3>Related</h3><p>{FERRY}</p></aside>{FOOTER}"""
    assert text_of(page) == f"{RAIN}\n\n{PIERS}"


@pytest.mark.parametrize("name", ["sidebar", "ad-banner", "cookie-notice", "footer", "newsletter", "comments"])
def test_a_small_page_loses_what_its_class_names_call_furniture(name):
    page = f'<div><p>{RAIN}</p><p>{PIERS}</p><p>{FERRY}</p></div><div class="{name}">Great offers every week.</div>'
    assert text_of(page) == f"{RAIN}\n\n{PIERS}\n\n{FERRY}"


@pytest.mark.parametrize("frame", ["<div hidden>{}</div>", "<nav>{}", "<form>{}</form>", "<table><tr><td>{}<td>"])
def test_a_wrapper_around_the_whole_text_does_not_hide_it(frame):
    assert text_of(frame.format(f"<p>{RAIN}<p>{PIERS}")) == f"{RAIN}\n\n{PIERS}"


@pytest.mark.parametrize(
    ("markup", "text"),
    [
        ("<ul><li>Close<li>Lift<ul><li>north span</ul><li>Pave</ul>", "- Close\n- Lift\n  - north span\n- Pave"),
        ("<ol start=9><li><p>Drain</p><li><p>Dig</p></ol>", "9. Drain\n10. Dig"),
        (
            "<table><tr><th>Year<th>Cost<th>Note<tr><td>2020<td><p>15<td>on<br>time<tr><td>2021<td><td>late<tr><td>2022<td></table>",
            "Year | Cost | Note\n2020 | 15 | on time\n2021 | | late\n2022",
        ),
        ("<pre><code>def f(x):\n    return x &lt; 3\n</code></pre>", "def f(x):\n    return x < 3"),
        ('<div><math display="block"><mi>m</mi><msup><mi>c</mi><mn>2</mn></msup></math></div>', "$$mc^2$$"),
        ("<blockquote>Slow water,<br>old stone.</blockquote>", "Slow water,\nold stone."),
    ],
    ids=["bullets", "numbers", "table", "code", "maths", "verse"],
)
@pytest.mark.parametrize("after", ["", FERRY], ids=["last", "between"])
def test_structure_stays_readable(markup, text, after):
    page = f"{NAV}<main><p>{RAIN}</p><p>{PIERS}</p>{markup}<p>{after}</p></main>{FOOTER}"
    assert text_of(page) == f"{RAIN}\n\n{PIERS}\n\n{text}\n\n{after}".strip()


def test_a_pull_quote_goes_but_a_refrain_stays():
    assert text_of(f"<p>{RAIN}<p>{PIERS}<blockquote>{RAIN}</blockquote><p>{FERRY}").count(RAIN) == 1
    assert text_of(f"<p>{RAIN}<p>{PIERS}" * 3).count(RAIN) == 3


def test_a_page_without_text_is_dropped_with_a_reason():
    assert extract("", "<script>app()</script><div id=root> </div>", NAV) == ([""] * 3, ["no_text"] * 3)


def test_text_passes_through_and_replacements_are_counted():
    html = pa.array([None, b"<p>K\xf6ln", b"<p>K\xf6ln", None], pa.large_binary())
    batch = Batch.of(["<b>kept</b>", "", "", ""], html=html, charset=[None, "iso-8859-1", "utf-8", None])
    measured = batch.with_columns(Extract().measure(batch))
    assert measured.text.to_pylist() == ["<b>kept</b>", "Köln", "K\ufffdln", ""]
    assert "html" not in measured and "charset" not in measured
    assert batch.counts == {"replaced_characters": 1}
    assert apply_step(Extract(), ["<b>kept</b>", ""])[1] == [None, None]


@pytest.mark.parametrize("engine", ENGINES)
def test_an_oversized_page_costs_only_itself(engine):
    pytest.importorskip(engine)
    table = "<table>" + "<tr><td>1</td></tr>" * 1_000_000
    reasons = extract(ARTICLE, table, b" " * (engines.MAX_BYTES + 1), ARTICLE, engine=engine)[1]
    assert reasons == [None, "too_many_elements", "too_large", None]


def test_depth_is_no_obstacle_to_our_engine_and_is_refused_for_the_others():
    page = "<div><b>" * 100_000 + "</i>" * 100_000 + RAIN
    assert extract(page) == ([RAIN], [None])
    assert extract(page, engine="resiliparse")[1] == ["too_deep"]


def test_a_crash_in_the_parser_costs_only_that_page(monkeypatch):
    tokenize = engines.tokenize
    monkeypatch.setattr(
        engines, "tokenize", lambda page, n: ctypes.string_at(0) if len(page) == 4 else tokenize(page, n)
    )
    assert extract("first", "boom", "third") == (["first", "", "third"], [None, "parser_crash", None])


TAGS = "p a b li ol td tr table pre math mi svg script title h1 sup br select div img meta"
pieces = st.one_of(
    st.sampled_from([form.format(tag).encode() for tag in TAGS.split() for form in ("<{}>", "</{}>", "<{} ", "<{}/>")]),
    st.sampled_from(
        [b"<", b">", b"&", b"&#", b"&nGt;", b"<!--", b'"', b"=", b" class=math ", b"hidden", b"colspan=99"]
    ),
    st.text(max_size=5).map(str.encode),
    st.binary(max_size=2),
)


@given(st.lists(st.lists(pieces, max_size=60).map(b"".join), min_size=1, max_size=8))
def test_any_bytes_give_valid_text_whatever_came_before(pages):
    texts, reasons = extract(*pages)
    assert reasons == [None if text else "no_text" for text in texts]
    assert extract(*reversed(pages))[0] == texts[::-1]


def test_pages_that_it_was_not_fitted_to_are_extracted_well(shared):
    pytest.importorskip("lightgbm")
    benchmark = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "extraction.py"))
    pages = benchmark["read_pages"](shared / "data", "snippets")
    assert benchmark["snippet_f1"](pages, benchmark["run"]("curate", pages)[0]) > 0.92
