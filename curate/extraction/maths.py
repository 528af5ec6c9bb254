"""Formulas as TeX between dollar signs.

The author's own TeX is used where the page carries it, as KaTeX, MathJax, MediaWiki and WordPress do. Bare MathML is
translated, with no more braces than TeX needs. This is Python, and runs only on the formulas themselves.
"""

from __future__ import annotations

import html
import re
from dataclasses import dataclass, field

import numpy as np

from curate.extraction import vocabulary as v

_START_TAG = re.compile(r"""<([\w:]++)((?:[^>"']|"[^"]*"|'[^']*')*+)>""")
_TOKEN = re.compile(r"<(/?)(?:\w++:)?([\w-]++)([^<>]*+)>|([^<]+)")
_ATTRIBUTE = re.compile(r"""([\w-]++)(?:\s*=\s*(?:"([^"]*)"|'([^']*)'|(\S+)))?""")
_ANNOTATION = re.compile(r"<(?:\w+:)?annotation\s[^<>]{0,200}?tex[^<>]{0,20}>([^<]+)", re.IGNORECASE)
_STYLED = re.compile(r"\{\\(?:display|text)style (.*)\}")
_COMMAND_END = re.compile(r"\\[A-Za-z]+$")
_ONE_SYMBOL = re.compile(r".|\\[A-Za-z]+")
_MAX_DEPTH = 100

_NAMES = """αalpha βbeta γgamma δdelta εepsilon ϵepsilon ζzeta ηeta θtheta ιiota κkappa λlambda μmu νnu ξxi πpi ρrho
    σsigma τtau υupsilon φphi ϕphi χchi ψpsi ωomega ΓGamma ΔDelta ΘTheta ΛLambda ΞXi ΠPi ΣSigma ΦPhi ΨPsi ΩOmega ±pm ∓mp
    ×times ÷div ⋅cdot ·cdot ≤leq ≥geq ≠neq ≈approx ≡equiv ∼sim ∝propto ∞infty ∂partial ∇nabla ∑sum ∏prod ∫int ∮oint ∈in
    ∉notin ⊂subset ⊆subseteq ∪cup ∩cap ∅emptyset ∀forall ∃exists ¬neg ∧wedge ∨vee →to ⇒Rightarrow ⇔Leftrightarrow
    …ldots ⋯cdots ⟨langle ⟩rangle {lbrace }rbrace %% ## && $$"""
_SYMBOLS = {entry[0]: "\\" + entry[1:] for entry in _NAMES.split()} | {"−": "-", "′": "'"}
_SYMBOLS |= dict.fromkeys("\u2061\u2062\u2063\u2064", "")  # invisible operators
_FUNCTIONS = {"sin", "cos", "tan", "cot", "sinh", "cosh", "tanh", "log", "ln", "exp", "lim", "max", "min", "det"}
_ACCENTS = {"^": "hat", "ˆ": "hat", "¯": "bar", "‾": "bar", "~": "tilde", "˜": "tilde", "˙": "dot", r"\to": "vec"}
_SCRIPTS = {"msub": "_", "msup": "^", "msubsup": "_^", "munder": "_", "mover": "^", "munderover": "_^"}


def with_tex(page: np.ndarray, tokens: np.ndarray) -> np.ndarray:
    """The page with each formula's TeX appended. The formulas' tokens are changed to point there."""
    formulas = np.flatnonzero(tokens["kind"] == v.MATH)
    if not len(formulas):
        return page
    starts, ends, extended = tokens["start"], tokens["end"], bytearray(page.data)
    for index in formulas.tolist():
        tex = to_tex(extended[starts[index] : ends[index]].decode())
        starts[index] = len(extended)
        extended += html.escape(tex, quote=False).encode()
        ends[index] = len(extended)
    return np.frombuffer(bytes(extended), np.uint8)


def to_tex(markup: str) -> str:
    """A <math> or <script> element without its end tag, or an <img>, as $inline$ or $$displayed$$ TeX."""
    tag = _START_TAG.match(markup)
    if not tag:
        return ""
    name, attributes, content = tag[1].lower(), _attributes(tag[2]), markup[tag.end() :]
    if name == "script":
        is_tex = attributes.get("type", "").startswith("math/tex")
        tex = content.replace("% <![CDATA[", "").replace("%]]>", "") if is_tex else ""
    elif name == "img":
        tex = attributes.get("alt", "").strip("$ ")
    elif annotation := _ANNOTATION.search(content):
        tex = html.unescape(annotation[1])
    else:
        tex = attributes.get("alttext") or _translate(content)
    tex = " ".join(tex.replace("%\n", "").split())
    if styled := _STYLED.fullmatch(tex):
        tex = styled[1].strip()
    fence = "$$" if attributes.get("display") == "block" or "mode=display" in attributes.get("type", "") else "$"
    return f"{fence}{tex}{fence}" if tex else ""


def _attributes(source: str) -> dict[str, str]:
    return {name.lower(): html.unescape("".join(value)) for name, *value in _ATTRIBUTE.findall(source)}


@dataclass
class _Open:
    name: str
    attributes: str = ""
    parts: list[str] = field(default_factory=list)


def _translate(mathml: str) -> str:
    stack = [_Open("math")]

    def close() -> None:
        element = stack.pop()
        stack[-1].parts.append(_element(element))

    for closing, name, attributes, text in _TOKEN.findall(mathml):
        if text.strip():
            stack[-1].parts.append(html.unescape(text))
        elif name and not closing and len(stack) < _MAX_DEPTH:
            stack.append(_Open(name.lower(), attributes))
        if (closing or attributes.endswith("/")) and len(stack) > 1:
            close()
    while len(stack) > 1:
        close()
    return _join(stack[0].parts)


def _element(element: _Open) -> str:
    parts = element.parts
    match element.name, parts:
        case "mi" | "mo" | "mn", _:
            text = "".join(parts).strip()
            return "\\" + text if text in _FUNCTIONS else _join([_SYMBOLS.get(symbol, symbol) for symbol in text])
        case "mtext" | "ms", _:
            return rf"\text{{{''.join(parts)}}}" if "".join(parts).strip() else " "
        case "mfrac", [above, below]:
            return rf"\frac{{{above}}}{{{below}}}"
        case "msqrt", _:
            return rf"\sqrt{{{_join(parts)}}}"
        case "mroot", [base, degree]:
            return rf"\sqrt[{degree}]{{{base}}}"
        case "mover", [base, accent] if accent in _ACCENTS:
            return rf"\{_ACCENTS[accent]}{{{base}}}"
        case name, [base, *scripts] if name in _SCRIPTS:
            wrapped = (script if _ONE_SYMBOL.fullmatch(script) else f"{{{script}}}" for script in scripts)
            return base + "".join(map(str.__add__, _SCRIPTS[name], wrapped))
        case "mfenced", _:
            attributes = _attributes(element.attributes)
            opening, closing = attributes.get("open", "("), attributes.get("close", ")")
            return _join([_SYMBOLS.get(opening, opening), ",".join(parts), _SYMBOLS.get(closing, closing)])
        case "mtable", _:
            return r"\begin{matrix}" + r" \\ ".join(parts) + r"\end{matrix}"
        case "mtr" | "mlabeledtr", _:
            return " & ".join(parts)
        case "annotation" | "annotation-xml" | "mphantom", _:
            return ""
    return _join(parts)


def _join(parts: list[str]) -> str:
    r"""Puts a space only where a letter would run into a command, as in "\pi r"."""
    parts = [part for part in parts if part]
    return "".join(
        " " + part if part[0].isalpha() and _COMMAND_END.search(before[-20:]) else part
        for before, part in zip(["", *parts], parts, strict=False)
    )
