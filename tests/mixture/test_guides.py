import json
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path
from pydoc_data.topics import topics

import pytest

DOCS = Path(__file__).parents[2] / "docs"


def test_the_guides_to_mixing_and_exporting_run_as_written(cli, tmp_path):
    pytest.importorskip("torch")
    modules = [path.read_text(encoding="utf-8") for path in sorted(Path(os.__file__).parent.glob("[a-c]*.py"))]
    for name, texts in (("web", topics.values()), ("code", modules)):
        (tmp_path / f"{name}.jsonl").write_text("".join(json.dumps({"text": text}) + "\n" for text in texts))
    guides = "".join((DOCS / name).read_text(encoding="utf-8") for name in ("mixtures.md", "export.md"))
    for language, block in re.findall(r"^```(\w+)\n(.*?)^```", guides, re.DOTALL | re.MULTILINE):
        if language == "yaml":
            (tmp_path / block.split()[1]).write_text(block)
        elif language == "sh":
            for line in block.splitlines():
                cli(*shlex.split(line)[1:], cwd=tmp_path)
        elif language == "python":
            subprocess.run([sys.executable, "-c", block], cwd=tmp_path, check=True)
        else:
            printed = cli("plan", "ramp", cwd=tmp_path / "corpora").stdout
            assert all(line in printed for line in block.splitlines())
    assert sorted(os.listdir(tmp_path / "export")) == ["decay", "mix", "tables", "upload", "web"]
