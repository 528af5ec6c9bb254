import json
import pickle
import shutil

import numpy as np
import pyarrow.parquet as pq
import pytest

import curate_train
from curate import Corpus, Mixture, UserError, export_as, storage
from curate.export import exporting, tables, tokens
from numbered import END

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::DeprecationWarning")


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    """So that small exports cross every boundary that large ones do."""
    monkeypatch.setattr(exporting, "CHUNK_TOKENS", 500)
    monkeypatch.setattr(tokens, "INDEX_BLOCK", 7)
    monkeypatch.setattr(tokens, "LLMC_FILE_TOKENS", 2000)
    monkeypatch.setattr(tables, "BATCHES_IN_FILE", 4)


@pytest.fixture(scope="session")
def megatron():
    return pytest.importorskip("megatron.core.datasets.indexed_dataset")


def sequences(mixture):
    return [mixture[index]["input_ids"].tolist() for index in range(len(mixture))]


def width(corpus):
    return np.dtype(Corpus.open(corpus.path).manifest.tokenizer.dtype).itemsize


def read_llmc(folder, split):
    files = []
    for path in sorted(folder.glob(f"{split}_*.bin")):
        magic, version, count = np.fromfile(path, "<i4", 3).tolist()
        files.append(np.fromfile(path, {(20240520, 1): "<u2", (20240801, 7): "<u4"}[magic, version], offset=1024))
        assert len(files[-1]) == count
    return files


def test_megatron_reads_a_corpus_by_document_and_a_mixture_by_sequence(megatron, corpus, mixture, tmp_path):
    export_as(corpus.path, "megatron", tmp_path / "corpus")
    for split in ("train", "validation"):
        dataset = megatron.IndexedDataset(str(tmp_path / "corpus" / split))
        assert [dataset[index].tolist() for index in range(len(dataset))] == corpus.ids(split)
        assert dataset.document_indices.tolist() == list(range(len(dataset) + 1))
    export_as(mixture, "megatron", tmp_path / "mixture")
    dataset = megatron.IndexedDataset(str(tmp_path / "mixture/train"))
    assert [dataset[index].tolist() for index in range(len(dataset))] == sequences(mixture)


def test_datatrove_reads_a_corpus_with_its_boundaries_and_a_mixture_in_order(corpus, mixture, tmp_path):
    Dataset = pytest.importorskip("datatrove.utils.dataset").DatatroveFolderDataset
    export_as(corpus.path, "nanotron", tmp_path / "corpus")
    dataset = Dataset(str(tmp_path / "corpus/train"), 9, token_size=width(corpus), return_positions=True)
    assert len(dataset) == len(corpus.tokens()) // 10
    for index, expected in enumerate(np.reshape(corpus.tokens()[: len(dataset) * 10], (-1, 10))):
        item = dataset[index]
        assert item["input_ids"].tolist() == expected.tolist()
        assert (item["positions"][1:] == 0).tolist() == (expected[:-1] == END).tolist()
    export_as(mixture, "nanotron", tmp_path / "mixture")
    dataset = Dataset(str(tmp_path / "mixture/train"), 16, token_size=width(corpus))
    assert [dataset[index]["input_ids"].tolist() for index in range(len(dataset))] == sequences(mixture)


def test_nanotron_can_load_the_tokenizer_that_the_metadata_names(corpus, tmp_path):
    transformers = pytest.importorskip("transformers")
    record = export_as(corpus.path, "nanotron", tmp_path)
    name, size = (tmp_path / "train/tokens.ds.metadata").read_text().splitlines()[0].split("|")
    assert len(transformers.AutoTokenizer.from_pretrained(name).get_vocab()) == record["tokenizer"]["vocab_size"]
    assert int(size) == width(corpus)


def test_llmc_files_are_even_and_give_the_mixtures_inputs_batch_for_batch(corpus, mixture, tmp_path):
    export_as(corpus.path, "llmc", tmp_path / "corpus")
    files = read_llmc(tmp_path / "corpus", "train")
    assert np.concatenate(files).tolist() == corpus.tokens() and np.ptp([len(file) for file in files]) <= 1 < len(files)
    export_as(mixture, "llmc", tmp_path / "mixture")
    # llm.c reads a batch and one id more, then moves on by a batch.
    files = read_llmc(tmp_path / "mixture", "train")
    batches = [file[start : start + 64] for file in files for start in range(0, len(file) - 64, 64)]
    assert np.reshape(batches, (-1, 16)).tolist() == [row[:-1] for row in sequences(mixture)]
    for folder in ("corpus", "mixture"):
        assert np.concatenate(read_llmc(tmp_path / folder, "val")).tolist() == corpus.tokens("validation")


def test_nanogpt_gets_plain_16_bit_files_and_never_a_wrapped_id(corpus, mixture, tmp_path):
    if width(corpus) == 4:
        with pytest.raises(UserError, match="nanoGPT reads 16-bit ids"):
            export_as(corpus.path, "nanogpt", tmp_path)
        return
    for source, train in (
        (corpus.path, corpus.tokens()),
        (mixture, [t for row in sequences(mixture) for t in row[:-1]]),
    ):
        export_as(source, "nanogpt", tmp_path)
        assert np.fromfile(tmp_path / "train.bin", "<u2").tolist() == train
        assert np.fromfile(tmp_path / "val.bin", "<u2").tolist() == corpus.tokens("validation")
        assert pickle.loads((tmp_path / "meta.pkl").read_bytes()) == {"vocab_size": 9000}


def test_parquet_holds_documents_with_their_ids_or_sequences_with_their_boundaries(corpus, mixture, tmp_path):
    export_as(corpus.path, "parquet", tmp_path)
    table = pq.read_table(tmp_path / "train")
    assert table["input_ids"].to_pylist() == corpus.ids() and {"id", "text", "score"} < set(table.column_names)
    export_as(mixture, "parquet", tmp_path)
    rows = pq.read_table(tmp_path / "train").to_pylist()
    assert [row["input_ids"] for row in rows] == sequences(mixture) and not (tmp_path / "validation").exists()
    assert [(row["source"], row["sequence"]) for row in rows] == list(map(mixture.locate, range(len(mixture))))
    assert [row["stage"] for row in rows] == ["a"] * 200 + ["b"] * 100
    for row in rows:
        ends = [place + 1 for place, token in enumerate(row["input_ids"][:-1]) if token == END]
        assert np.cumsum(row["document_lengths"]).tolist() == [*ends, 17]


def test_hf_loads_with_datasets_and_holds_nothing_private(corpus, tmp_path):
    datasets = pytest.importorskip("datasets")
    record = export_as(corpus.path, "hf", tmp_path / "out")
    loaded = datasets.load_dataset(str(tmp_path / "out"), cache_dir=str(tmp_path / "cache"))
    for split in ("train", "validation"):
        assert [corpus.rows[name]["ids"] for name in loaded[split]["id"]] == corpus.ids(split)
        assert not any(name.startswith("_") for name in loaded[split].column_names)
    others = {name for name in record["files"] if not name.startswith("documents/")}
    assert others == {"README.md", "tokenizer.json", "tokenizer_config.json"}
    for name in storage.walk(str(tmp_path / "out")):
        assert str(tmp_path.parent).encode() not in (tmp_path / "out" / name).read_bytes()


def test_stages_of_different_lengths_are_exported_one_at_a_time(mixture, tmp_path):
    longer = {"stages.b.sequence_length": 32}
    with pytest.raises(UserError, match=r"one sequence length.*--stage"):
        export_as(mixture, "nanotron", tmp_path, overrides=longer)
    export_as(mixture, "nanotron", tmp_path, stage="b", overrides=longer)
    written = np.fromfile(tmp_path / "train/tokens.ds", mixture.tokenizer.dtype).reshape(-1, 33)
    assert written.tolist() == sequences(Mixture.load(mixture.to_dict(), longer))[200:]


def test_only_an_earlier_exports_files_are_ever_replaced(corpus, tmp_path):
    (tmp_path / "train.bin").write_text("mine")
    for out, message in ((tmp_path, "files that curate did not write"), (corpus.path, "another kind")):
        with pytest.raises(UserError, match=message):
            export_as(corpus.path, "megatron", out)
    out = tmp_path / "out"
    export_as(corpus.path, "megatron", out)
    (out / "README.md").write_text("mine")
    with pytest.raises(UserError, match=r"README\.md is not from an export"):
        export_as(corpus.path, "hf", out)
    with pytest.raises(UserError, match="holds the source 'own'"):
        export_as(Mixture.load({"tokens": "8k", "sources": {"own": out}, "weights": "natural"}), "llmc", out)
    record = export_as(corpus.path, "nanotron", out)
    assert set(storage.walk(str(out))) == {*record["files"], "README.md", "export.json", ".curate"}
    assert (out / "README.md").read_text() == (tmp_path / "train.bin").read_text() == "mine"


def test_a_failed_export_leaves_the_last_one_whole(corpus, tmp_path):
    def content():
        return {path: path.is_file() and path.read_bytes() for path in (tmp_path / "out").rglob("*")}

    broken = Corpus.open(shutil.copytree(corpus.path, tmp_path / "broken"))
    export_as(broken, "llmc", tmp_path / "out")
    before = content()
    (tmp_path / "broken" / broken.shards()[-1].tokens).unlink()
    with pytest.raises(UserError, match="is missing"):
        export_as(broken, "nanotron", tmp_path / "out")
    assert content() == before


def test_the_command_exports_a_mixture_file_and_names_a_wrong_format(cli, mixture, tmp_path):
    mixture.to_yaml(tmp_path / "mix.yaml")
    result = cli("export", "mix.yaml", "--format", "megatron", "--out", "out", "--json", cwd=tmp_path)
    assert json.loads(result.stdout) == json.loads((tmp_path / "out/export.json").read_text())
    assert np.fromfile(tmp_path / "out/train.bin", mixture.tokenizer.dtype).reshape(-1, 17).tolist() == sequences(
        mixture
    )
    with pytest.raises(UserError, match="Did you mean 'llmc'"):
        export_as(mixture, "llm.c", tmp_path / "other")


def test_an_export_to_an_object_store_replaces_the_last_one(corpus, tmp_path):
    out = f"memory://{tmp_path}"
    export_as(corpus.path, "llmc", out)
    record = export_as(corpus.path, "nanotron", out)
    assert set(storage.walk(out)) == {*record["files"], "export.json", ".curate"}
    assert np.frombuffer(storage.read_bytes(f"{out}/train/tokens.ds"), f"<u{width(corpus)}").tolist() == corpus.tokens()


@pytest.mark.parametrize("corpus", [9000], indirect=True)
def test_a_training_run_is_exported_as_a_model_and_replaces_an_earlier_export(corpus, tmp_path):
    pytest.importorskip("torch")
    transformers, out = pytest.importorskip("transformers"), tmp_path / "out"
    train = {"architecture": "llama", "layers": 1, "heads": 2, "width": 16, "eval_bytes": 200, "precision": "fp32"}
    settings = {"tokens": 64, "sequence_length": 8, "batch_tokens": 32, "sources": {"web": corpus.path}}
    curate_train.train(settings | {"weights": "natural", "train": train}, out=tmp_path / "run")
    with pytest.raises(UserError, match="Use --format hf"):
        export_as(tmp_path / "run", "megatron", out)
    export_as(corpus.path, "megatron", out)
    export_as(tmp_path / "run", "hf", out)
    assert transformers.AutoModelForCausalLM.from_pretrained(out).config.hidden_size == 16
    assert not (out / "train.bin").exists()
