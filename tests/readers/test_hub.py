"""Through `datasets`, with data sets in local folders, since the tests use no network."""

import pytest

from curate.errors import UserError
from curate.readers.hub import Dataset

datasets = pytest.importorskip("datasets")

CARD = """---
configs:
- config_name: en
  data_files:
  - {split: train, path: en/a.jsonl}
  - {split: test, path: en/b.jsonl}
- config_name: de
  data_files: de/*.jsonl
---
"""


def test_config_and_split_choose_the_files(read, tmp_path, monkeypatch):
    monkeypatch.setattr(datasets.config, "HF_DATASETS_CACHE", tmp_path / "cache")
    folder = tmp_path / "stories"
    for name in "en/a", "en/b", "de/c":
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / f"{name}.jsonl").write_text(f'{{"text": "{name}"}}\n')
    (folder / "README.md").write_text(CARD)
    result = read(folder, format="hub", config="en")
    assert (result["text"], result["split"]) == (["en/a", "en/b"], ["train", "test"])
    assert read(folder, format="hub", config="en", split="test")["id"] == ["stories/en/b.jsonl:0"]
    with pytest.raises(UserError, match="Did you mean 'train'"):
        read(folder, format="hub", config="de", split="trian")
    with pytest.raises(UserError, match=r"'fr'.*en.*de"):
        read(folder, format="hub", config="fr")


def test_a_saved_data_set_keeps_its_splits(read, tmp_path):
    parts = {split: datasets.Dataset.from_dict({"text": [split]}) for split in ("train", "validation")}
    datasets.DatasetDict(parts).save_to_disk(str(tmp_path))
    assert read(tmp_path)["split"] == read(tmp_path)["text"] == ["train", "validation"]
    assert read(tmp_path / "train")["text"] == ["train"]


def test_names_leave_the_commit_out():
    address = f"hf://datasets/owner/name@{'0' * 40}/data/a.parquet"
    assert Dataset("owner/name", {}, "parquet").name_of(address) == "owner/name/data/a.parquet"
