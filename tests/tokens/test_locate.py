import os
import subprocess
import sys

import pytest

from curate.errors import UserError
from curate.tokens.locate import locate


def test_a_file_or_its_folder_gives_the_file(tmp_path):
    (tmp_path / "tokenizer.json").write_text("{}")
    assert locate(str(tmp_path)) == locate(str(tmp_path / "tokenizer.json")) == str(tmp_path / "tokenizer.json")


def test_a_wrong_path_gets_the_fix(tmp_path):
    with pytest.raises(UserError, match=r"has no tokenizer\.json"):
        locate(str(tmp_path))
    (tmp_path / "tokenizer.json").write_text("{}")
    with pytest.raises(UserError, match=r"Did you mean 'tokenizer\.json'"):
        locate(str(tmp_path / "tokeniser.json"))


def in_new_process(code, **environment):
    prelude = "import sys; from curate.tokens.locate import locate\n"
    return subprocess.run(
        [sys.executable, "-c", prelude + code], env=os.environ | environment, capture_output=True, text=True
    )


def test_a_cached_name_loads_no_heavy_module(tokenizer_file):
    path = tokenizer_file("gpt2")
    code = "print(locate('openai-community/gpt2'), {'huggingface_hub', 'numpy'} & set(sys.modules))"
    assert in_new_process(code).stdout == f"{path} set()\n"


def test_a_name_that_cannot_be_fetched_gets_the_fix(tmp_path):
    result = in_new_process("locate('openai-community/gpt2')", HF_HUB_OFFLINE="1", HF_HUB_CACHE=str(tmp_path))
    assert "UserError: 'openai-community/gpt2' is not a path here" in result.stderr
