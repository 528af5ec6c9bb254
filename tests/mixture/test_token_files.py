from collections import Counter

import numpy as np
import pytest

import numbered
from curate import UserError, export_as

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::DeprecationWarning")


def write_with_megatron(folder, documents):
    """As 32-bit ids, with each document in two sentences."""
    indexed = pytest.importorskip("megatron.core.datasets.indexed_dataset")
    builder = indexed.IndexedDatasetBuilder(str(folder / "code.bin"), np.int32)
    for ids in documents:
        builder.add_document(np.array(ids), [1, len(ids) - 1])
    builder.finalize(str(folder / "code.idx"))
    return folder / "code"


def write_with_datatrove(folder, documents):
    file = pytest.importorskip("datatrove.pipeline.tokens.tokenizer").TokenizedFile(str(folder), "code.ds")
    for ids in documents:
        file.write(ids, None)
    file.close()
    return folder


@pytest.mark.parametrize("write", [write_with_megatron, write_with_datatrove])
def test_files_from_other_tools_mix_with_a_corpus_and_keep_their_documents(mix, web, code, tmp_path, write):
    documents, path = code.ids(), write(tmp_path, code.ids())
    with pytest.raises(UserError, match=r"sources.code: .*Say which tokenizer wrote these files"):
        mix(sources={"web": web.path, "code": path})
    mixture = mix(
        sources={"web": web.path, "code": {"path": path, "tokenizer": web.path}}, weights={"web": 1, "code": 3}
    )
    batch = mixture.read(0, len(mixture), boundaries=True)
    rows = np.flatnonzero(np.array(batch["source"]) == "code")
    assert Counter(batch["input_ids"][rows, :-1].ravel()[: len(code.tokens())].tolist()) == Counter(code.tokens())
    for index in rows.tolist():
        for number, name in enumerate(mixture.trace(index)):
            part = batch["input_ids"][index, batch["segment_ids"][index] == number]
            assert set(part.tolist()) <= set(documents[int(name.partition(":")[2])])


@pytest.mark.parametrize("format", ["megatron", "nanotron"])
def test_an_export_is_a_source_with_its_tokenizer_and_without_its_validation_split(mix, web, code, tmp_path, format):
    export_as(web.path, format, tmp_path)
    assert mix(sources={"web": tmp_path, "code": code.path}).sizes["web"] == len(web.tokens())


@pytest.mark.parametrize(
    ("format", "name", "message"),
    [
        ("megatron", "train.bin", "is cut off"),
        ("megatron", "train.idx", "not a whole Megatron index"),
        ("nanotron", "train/tokens.ds", "is cut off"),
    ],
)
@pytest.mark.parametrize("kept", [0, -8])
def test_a_file_that_is_cut_off_is_refused(mix, web, tmp_path, format, name, message, kept):
    export_as(web.path, format, tmp_path)
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:kept])
    with pytest.raises(UserError, match=rf"sources\.web: .*{message}"):
        mix(sources={"web": tmp_path}, weights="natural")


def test_a_wrong_tokenizer_or_a_condition_is_refused(mix, web, tmp_path):
    export_as(web.path, "megatron", tmp_path / "out")
    small = numbered.word_tokenizer(tmp_path / "small.json", 500)
    for options, message in (({"tokenizer": small}, "has only 500"), ({"where": "score > 1"}, "have no columns")):
        with pytest.raises(UserError, match=message):
            mix(sources={"web": {"path": tmp_path / "out"} | options}, weights="natural")


def test_files_whose_metadata_name_different_tokenizers_are_refused(mix, tmp_path):
    for name in ("gpt2", "llama"):
        np.arange(9000, dtype="<u2").tofile(tmp_path / f"{name}.ds")
        (tmp_path / f"{name}.ds.metadata").write_text(f"{name}|2\n9000")
    assert mix(sources={"web": tmp_path / "gpt2.ds"}, weights="natural").trace(0) == ["gpt2.ds:0"]
    with pytest.raises(UserError, match="'web' name the tokenizer gpt2, and of 'code', llama"):
        mix(sources={"web": tmp_path / "gpt2.ds", "code": tmp_path / "llama.ds"})
