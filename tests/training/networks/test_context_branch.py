"""The frozen encoder, and the branch that joins it to YOLO Mural."""

import pytest
import torch
from torch import nn
from torch.nn import functional

from mural_training import CRACK, FALLOFF
from mural_training.export.encoder_quantization import smooth_encoder
from mural_training.export.weights import load_detector
from mural_training.networks.registry import NAMED_VARIANTS, convert_detector
from mural_training.networks.token_encoder import LowRankAdapter, TokenEncoder
from support.training import RELEASE_WEIGHTS_PATH

pytestmark = pytest.mark.usefixtures("shallow_encoder")


@pytest.fixture(autouse=True)
def disable_gradients():
    torch.manual_seed(0)
    with torch.no_grad():
        yield


def create_adapted_encoder():
    encoder = TokenEncoder("dinov2-small", 32, adapter_rank=2).eval()
    for module in encoder.modules():
        if isinstance(module, LowRankAdapter):
            nn.init.normal_(module.up.weight, std=0.1)
    return encoder


def test_windows_are_independent():
    encoder, images = TokenEncoder("dinov2-small", 32, 0).eval(), torch.rand(2, 3, 544, 1056)
    tokens = encoder(images)
    assert tokens.shape == (2, encoder.channel_count, 17, 33)
    for y, x in ((0, 512), (512, 0), (512, 1024)):
        expected = encoder(images[1:, :, y : y + 512, x : x + 512])
        actual = tokens[1:, :, y // 32 : y // 32 + 16, x // 32 : x // 32 + 16]
        torch.testing.assert_close(actual, expected, atol=1e-3, rtol=0)


def test_only_adapters_are_trainable():
    names = [name for name, _ in create_adapted_encoder().named_parameters()]
    assert {name.split(".")[-2] for name in names} == {"down", "up"}


def test_merging_adapters_preserves_the_output():
    encoder, images = create_adapted_encoder(), torch.rand(1, 3, 128, 128)
    expected = encoder(images)
    assert (expected - TokenEncoder("dinov2-small", 32, 0).eval()(images)).abs().max() > 0.1
    encoder.merge_adapters()
    assert not list(encoder.parameters())
    torch.testing.assert_close(encoder(images), expected, atol=1e-3, rtol=0)


def test_smoothing_preserves_the_output():
    encoder, images = create_adapted_encoder(), torch.rand(1, 3, 128, 128)
    norm_weight = encoder.transformer.blocks[0].norm1.weight
    expected, original_weight = encoder(images), norm_weight.clone()
    smooth_encoder(encoder, lambda: encoder(torch.rand(1, 3, 128, 128)))
    assert not torch.allclose(norm_weight, original_weight)
    torch.testing.assert_close(encoder(images), expected, atol=1e-3, rtol=0)


def test_cell_kernel_equals_bilinear_enlargement(foundation_network):
    coarse = torch.randn(2, 2, 5, 7)
    logits = functional.pixel_shuffle(foundation_network.context_branch.enlarge_logits(coarse), 4)
    cells = functional.interpolate(coarse, scale_factor=4, mode="bilinear")
    expected = functional.interpolate(cells, scale_factor=4, mode="bilinear")
    torch.testing.assert_close(logits[:, FALLOFF], expected[:, FALLOFF])
    assert not logits[:, CRACK].any()


def test_new_branch_does_not_change_a_trained_network():
    network, images = load_detector(RELEASE_WEIGHTS_PATH).eval(), torch.rand(1, 3, 64, 96)
    converted = convert_detector(network, NAMED_VARIANTS["foundation"], network.classes).eval()
    assert converted.context_branch is not None
    expected = network.run_both_heads(images)[1]
    torch.testing.assert_close(converted.run_both_heads(images)[1], expected)
