import pytest

from curate.extraction.maths import to_tex


@pytest.mark.parametrize(
    ("mathml", "tex"),
    [
        ("<mi>π</mi><msup><mi>r</mi><mn>2</mn></msup>", r"\pi r^2"),
        ("<msub><mi>x</mi><mrow><mi>i</mi><mo>&minus;</mo><mn>1</mn></mrow></msub>", "x_{i-1}"),
        ("<mfrac> <mn>1</mn> <msqrt><mi>x</mi></msqrt> </mfrac>", r"\frac{1}{\sqrt{x}}"),
        ("<munderover><mo>∑</mo><mi>k</mi><mi>∞</mi></munderover><mi>a</mi>", r"\sum_k^\infty a"),
        ("<mi>sin</mi><mo>&ApplyFunction;</mo><mspace/><mover><mi>x</mi><mo>^</mo></mover>", r"\sin\hat{x}"),
        ("<mroot><mi>x</mi><mn>3</mn></mroot><mtext> if </mtext>", r"\sqrt[3]{x}\text{ if }"),
        ("<m:mfenced open='['><m:mi>a</m:mi><m:mi>b</m:mi></m:mfenced>", "[a,b)"),
        (
            "<mtable><mtr><mtd><mn>1</mn></mtd><mtd><mn>0</mn></mtd></mtr><mtr><mtd><mi>a</mi></mtd></mtr></mtable>",
            r"\begin{matrix}1 & 0 \\ a\end{matrix}",
        ),
        ("<mrow>" * 5000 + "<mi>x", "x"),
    ],
    ids=lambda value: value[:20],
)
def test_bare_mathml_is_translated(mathml, tex):
    assert to_tex(f"<math>{mathml}") == f"${tex}$"


@pytest.mark.parametrize(
    ("markup", "tex"),
    [
        ('<math alttext="{\\displaystyle a>b}"><mi>z</mi>', "$a>b$"),
        ('<math display="block"><mi>z</mi><annotation encoding="application/x-tex">a &lt; b</annotation>', "$$a < b$$"),
        ('<script type="math/tex; mode=display">a<b', "$$a<b$$"),
        ('<img class="latex" alt="e^x" src="x.png">', "$e^x$"),
        ('<script id="math">alert(1)', ""),
    ],
)
def test_the_authors_own_tex_is_preferred(markup, tex):
    assert to_tex(markup) == tex
