"""Renders a page as one file. Jinja escapes every value, and the page's policy lets it load nothing and run only ours.

plotly.js comes from its Python package and is embedded gzipped, which takes it from 4.7 MB to about 2 MB.
"""

from __future__ import annotations

import base64
import hashlib
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import jinja2
import pyarrow as pa

from curate import __version__, console

TEMPLATES = Path(__file__).parent / "templates"


@dataclass(frozen=True)
class Page:
    template: str
    title: str
    values: dict[str, Any]


def _digest(script: bytes) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(script).digest()).decode()}'"


def render(page: Page) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES),
        bytecode_cache=jinja2.FileSystemBytecodeCache(),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    environment.filters |= {
        "count": "{:,}".format,
        "percent": "{:.1%}".format,
        "short": console.short_count,
        "size": console.short_bytes,
        "time": console.short_time,
        "plain": console.printable,
    }
    package = find_spec("plotly")
    assert package and package.origin
    library = (Path(package.origin).parent / "package_data" / "plotly.min.js").read_bytes()
    script = (TEMPLATES / "charts.js").read_text(encoding="utf-8")
    return environment.get_template(page.template).render(
        page.values,
        title=page.title,
        version=__version__,
        style=(TEMPLATES / "page.css").read_text(encoding="utf-8"),
        script=script,
        script_digests=f"{_digest(script.encode())} {_digest(library)}",
        library=base64.b64encode(pa.Codec("gzip", 1).compress(library)).decode(),
    )
