import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn import functional

from curate_train.model import attention, loss
from curate_train.model.decoder import Decoder
from curate_train.settings import PRESETS, TrainSettings
from curate_train.training.optimizer import orthogonalise

END = 0
VARIANTS = [
    {},
    {"architecture": "llama"},
    {"kv_heads": 1, "nope_every": 2},
    {"tie_embeddings": False, "document_masking": True},
]


def lively(**options):
    """A model with no zero matrices, so that every path matters."""
    model = Decoder.seeded(TrainSettings(layers=2, heads=2, width=16, **options), 50, END, 0)
    generator = torch.Generator().manual_seed(0)
    for parameter in model.parameters():
        parameter.data += 0.2 * torch.randn(parameter.shape, generator=generator)
    return model


def tokens(length, seed=0):
    return torch.randint(1, 50, (2, length), generator=torch.Generator().manual_seed(seed))


@pytest.mark.parametrize("variant", VARIANTS)
def test_no_token_sees_a_later_one(variant):
    model, ids = lively(**variant), tokens(140)
    changed = torch.cat([ids[:, :130], tokens(10, seed=1)], dim=1)
    before, after = model(ids), model(changed)
    torch.testing.assert_close(before[:, :130], after[:, :130])
    assert not torch.allclose(before[:, 130:], after[:, 130:])


@pytest.mark.parametrize("architecture", ["fast", "llama"])
@pytest.mark.parametrize("masking", [True, False])
def test_a_masked_document_reads_as_if_it_stood_alone(architecture, masking):
    model, ids = lively(architecture=architecture, document_masking=masking), tokens(30)
    ids[:, 12] = END
    assert torch.allclose(model(ids)[:, 12:], model(ids[:, 12:]), atol=1e-4) == masking


def test_without_positions_a_layer_cannot_tell_the_order_of_earlier_tokens():
    ids = tokens(10)
    swapped = ids[:, [1, 0, *range(2, 10)]]
    for nope_every in (0, 1):
        model = lively(architecture="llama", nope_every=nope_every)
        del model.blocks[1]
        assert torch.allclose(model(ids)[:, -1], model(swapped)[:, -1], atol=1e-5) == bool(nope_every)


@given(st.sampled_from([1, 5, 128, 129, 300, 1030]), st.sampled_from([1, 2, 4]), st.booleans())
def test_every_attention_kernel_gives_the_textbook_result(length, kv_heads, masked):
    generator = torch.Generator().manual_seed(length)
    q, k, v = (torch.randn(2, heads, length, 4, generator=generator) for heads in (4, kv_heads, kv_heads))
    documents = (torch.rand(2, length, generator=generator) < 0.1 * masked).cumsum(1)
    mask = attention.build_mask(torch.zeros(2, length, 16), 4, documents if masked else None, compiled=False)
    visible = (documents[:, :, None] == documents[:, None, :]).tril()[:, None]
    expected = functional.scaled_dot_product_attention(q, k, v, visible, enable_gqa=True)
    torch.testing.assert_close(attention.attend(q, k, v, mask), expected)


@pytest.mark.filterwarnings("ignore:flex_attention called without")
def test_the_mask_for_flex_attention_hides_other_documents():
    q, k, v = torch.randn(3, 2, 2, 200, 16, generator=torch.Generator().manual_seed(0))
    documents = (tokens(200) == 1).cumsum(1)
    dense = attention.build_mask(torch.zeros(2, 200, 32), 2, documents, compiled=False)
    torch.testing.assert_close(
        attention.attend(q, k, v, attention.flex_mask(documents)), attention.attend(q, k, v, dense)
    )


@settings(max_examples=10)
@given(st.integers(1, 400))
def test_the_fused_loss_has_the_value_and_gradients_of_cross_entropy(rows):
    generator = torch.Generator().manual_seed(rows)
    x, head = (torch.randn(size, 4, generator=generator, requires_grad=True) for size in (rows, 1 << 14))
    targets = torch.randint(0, len(head), (rows,), generator=generator)
    total, each = loss.HeadLoss.apply(x, head, targets)
    expected = functional.cross_entropy(x @ head.T, targets, reduction="none")
    ours, theirs = (torch.autograd.grad(value / 7, (x, head)) for value in (total, expected.sum()))
    torch.testing.assert_close((each, ours), (expected, theirs), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("shape", [(3, 16, 64), (3, 64, 16)])
def test_muon_keeps_directions_and_evens_out_their_sizes(shape):
    matrices = torch.randn(shape, generator=torch.Generator().manual_seed(0)) * 1e-5
    left, _, right = torch.linalg.svd(matrices, full_matrices=False)
    inner = left.mT @ orthogonalise(matrices) @ right.mT
    sizes = inner.diagonal(dim1=1, dim2=2)
    assert sizes.min() > 0.6 and sizes.max() < 1.25
    torch.testing.assert_close(inner, sizes.diag_embed(), atol=1e-3, rtol=0)


@pytest.mark.parametrize("variant", VARIANTS)
def test_the_counted_size_is_the_real_one(variant):
    model = lively(**variant)
    assert model.settings.block_parameters == sum(each.numel() for each in model.blocks.parameters() if each.ndim == 2)


def test_presets_have_their_stated_sizes():
    sizes = {name: TrainSettings(model=name).block_parameters for name in PRESETS}
    assert 0.7e6 < sizes["tiny"] < 1.3e6 and sizes["small"] == 4 * sizes["tiny"]
    assert sizes["124m"] + 50257 * 768 == pytest.approx(124e6, rel=0.02)
    assert sizes["360m"] + 50257 * 1024 == pytest.approx(360e6, rel=0.02)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("masking", [False, True])
def test_a_compiled_gpu_model_agrees_with_the_cpu(masking):
    shape, results = TrainSettings(kv_heads=1, document_masking=masking), []
    ids = tokens(257) % 20
    for device in ("cpu", "cuda"):
        model = Decoder.seeded(shape, 50, END, 0)
        for block in model.blocks:
            block.output.data = block.query.data.clone()
        if device == "cuda":
            model.to(device).compile_blocks()
        total, _ = model(ids[:, :-1].to(device), ids[:, 1:].to(device))
        total.backward()
        results.append((total.detach().cpu(), model.blocks[0].query.grad.cpu()))
    torch.testing.assert_close(*results, atol=0.02, rtol=0.02)
