"""Runs the manual. A block that starts with `# NAME.yaml` or `# NAME.py` is saved, and the rest are run."""

import os
import re
import subprocess
import sys
from pathlib import Path
from pydoc_data.topics import topics

import pytest

from builders import articles, write_jsonl
from curate.demo import crawl

ROOT = Path(__file__).parents[1]
GUIDES = [
    ["tinystories"],
    ["fineweb", "formats"],
    ["python"],
    ["datatrove"],
    ["mixtures", "export"],
    ["training"],
    ["scoring"],
]


def lay_out_inputs(folder):
    (folder / "crawl").mkdir()
    (folder / "crawl/pages.warc.gz").write_bytes(crawl.warc(300))
    write_jsonl(folder / "web.jsonl", topics.values())
    write_jsonl(
        folder / "code.jsonl", [path.read_text() for path in sorted(Path(os.__file__).parent.glob("[a-c]*.py"))]
    )
    (folder / "stories.txt").write_text("\n<|endoftext|>\n".join(articles(300)))
    (folder / "stories-valid.txt").write_text("\n<|endoftext|>\n".join(articles(3) + articles(9, seed=1)))


@pytest.mark.parametrize("pages", GUIDES, ids="+".join)
def test_a_guides_commands_run(tmp_path, pages):
    lay_out_inputs(tmp_path)
    text = "".join((ROOT / f"docs/{page}.md").read_text() for page in pages)
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    environment["HF_DATASETS_CACHE"] = str(tmp_path / "cache")
    blocks = re.findall(r"^```(sh|python|yaml)\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
    assert blocks
    for language, block in blocks:
        if named := re.match(r"# ([\w-]+\.(yaml|py))\n", block):
            (tmp_path / named[1]).write_text(block)
        elif language != "yaml":
            command = ["sh", "-ec", block] if language == "sh" else [sys.executable, "-c", block]
            result = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
            assert result.returncode == 0, block + result.stderr


def test_every_link_in_the_manual_leads_to_a_file():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        for target in re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name}: {target}"
