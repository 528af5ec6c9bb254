import html
from html.entities import html5

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from curate.extraction.engines import parse


def layout_of(markup):
    return parse(np.frombuffer(markup.encode(), np.uint8), 10**6)


def blocks(markup):
    layout = layout_of(markup)
    return [layout.text[block["start"] : block["end"]].tobytes().decode() for block in layout.blocks]


@pytest.mark.parametrize(
    ("markup", "expected"),
    [
        ("<P>one <B>t</B>wo\r\n three<p>four<br>five", ["one two three", "four", "five"]),
        ("\ufeff<!doctype html><?php x ?><!-- <p>no</p> -- > -->a<!-->b", ["ab"]),
        ("<script>if (a</b) '<p>no</scriptx>'</SCRIPT ><style>p{}</style>yes<script>cut", ["yes"]),
        ("<a title='a > b' href=/x/>1 < 2 <3</a><img alt=\"<p>\">", ["1 < 2 <3"]),
        ("<title>no</title><svg><text>no</text></svg><svg/>a<iframe>b", ["ab"]),
        ("<select><option>no</select><video><p>no</video><template><div>no</template>yes", ["yes"]),
        ("a<span style='color:red; DISPLAY: none'>no</span><i hidden>no</i><b class='x sr-only'>no</b>", ["a"]),
        ("<ruby>漢<rp>(</rp><rt>kan</rt></ruby>字", ["漢字"]),
        ("hy&shy;phen\u200b&nbsp;\u2003a\0b<p>\u3000</p>", ["hyphen ab"]),
        ("<a>Home</a><a>News</a> <span>T</span><span>he</span>", ["Home News The"]),
        ("10<sup>3</sup> m<sup>&minus;1</sup> 1<sup>st</sup> Acme<sup>&reg;</sup>", ["10^3 m^−1 1st Acme®"]),
        ("<pre>\r\n  a\r\n\r\n\t<b>b</b><br>c\n</pre>", ["  a\n\n\tb\nc"]),
        ("<pre><div><span class=linenos>1</span>a</div><div>b</div></pre>", ["a\nb"]),
        ("cut <a href='x", ["cut"]),
    ],
)
def test_blocks_hold_what_a_reader_sees(markup, expected):
    assert blocks(markup) == expected


@pytest.mark.parametrize(
    "markup",
    [
        '<span class="katex"><span class="katex-mathml"><math><semantics><mi>x</mi><annotation encoding="application/'
        'x-tex">x^2</annotation></semantics></math></span><span class="katex-html" aria-hidden="true">x2</span></span>',
        '<span style="display: none;"><math alttext="x^2"><mi>x</mi></math></span><img aria-hidden="true" alt="x^2">',
        '<span class="MathJax_Preview">x2</span><span class="MathJax"><nobr aria-hidden="true">x2</nobr><span class='
        '"MJX_Assistive_MathML"><math><mi>x</mi></math></span></span><script type="math/tex">x^2</script>',
        "<mjx-container><mjx-math>x2</mjx-math><mjx-assistive-mml><math><msup><mi>x</mi><mn>2</mn></msup></math>"
        "</mjx-assistive-mml></mjx-container>",
    ],
    ids=["katex", "mediawiki", "mathjax2", "mathjax3"],
)
def test_a_rendered_formula_appears_once(markup):
    assert blocks(f"<p>So {markup} grows.") == ["So $x^2$ grows."]


@pytest.mark.parametrize(
    "unit", ["<p>x", "<li>x", "<dd>x", "<tr><td>x<td>y", "<a href=/>x", "<h2>x</h3>", "<b>x</i></b>"]
)
def test_omitted_and_stray_end_tags_do_not_nest(unit):
    assert layout_of("<table>" + unit * 50).elements["depth"].max() <= 3


def test_a_link_closed_across_a_paragraph_ends():
    assert layout_of("<a href=/><p>one</a> two<p>three").blocks["link_bytes"].tolist() == [3, 0]


visible = st.characters(categories=["L", "N", "P", "S"])
references = st.one_of(
    st.sampled_from(sorted(name for name, text in html5.items() if text.isprintable())).map("&{}".format),
    visible.map(lambda character: f"&#{ord(character)};"),
    visible.map(lambda character: f"&#x{ord(character):X} "),
    st.sampled_from(["&", "&#;", "&#x;", "&#150;", "&#xD800;", "&#99999999999999999999;", "&zz;", "a", " ", "é"]),
)


@given(st.lists(references, max_size=30).map("".join))
def test_entities_read_as_the_standard_library_reads_them(text):
    assert blocks(f"[{text}]") == [" ".join(html.unescape(f"[{text}]").split())]
