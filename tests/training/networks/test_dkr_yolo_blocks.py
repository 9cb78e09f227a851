"""DKR-YOLO's modules, against values computed from their papers' definitions."""

from copy import deepcopy

import pytest
import torch
from torch import nn
from torch.nn import functional

from mural_training.networks.dkr_yolo.pyramid import ECA, REFPN, RFA, apply_adaptive_pooling
from mural_training.networks.dkr_yolo.snake import TAP_COUNT, DySnake, SnakeConv
from mural_training.networks.dkr_yolo.warehouse import (
    Warehouse,
    WarehouseConv,
    compute_cell_weights,
)
from support.training import enable_snake_offsets


@pytest.fixture(autouse=True)
def seed_torch():
    torch.manual_seed(0)


def run_per_image(module, batch):
    return torch.cat([module(image[None]) for image in batch])


def create_warehouse_stage():
    convolutions = [nn.Conv2d(8, 16, 3, 2), nn.Conv2d(8, 8, 3), nn.Conv2d(16, 8, 3)]
    warehouse = Warehouse(convolutions)
    layers = [WarehouseConv(conv, warehouse, index) for index, conv in enumerate(convolutions)]
    return nn.ModuleList([warehouse, *layers]).eval()


@pytest.mark.parametrize("vertical", [False, True])
def test_snake_without_offsets_is_a_line_kernel_with_replicate_padding(vertical):
    snake, x = SnakeConv(3, vertical=vertical).eval(), torch.randn(2, 3, 7, 12)
    kernel = snake.mix.conv.weight.view(3, 3, *((TAP_COUNT, 1) if vertical else (1, TAP_COUNT)))
    padded = functional.pad(x, (0, 0, 4, 4) if vertical else (4, 4, 0, 0), "replicate")
    expected = snake.mix.act(snake.mix.bn(functional.conv2d(padded, kernel)))
    assert torch.allclose(snake(x), expected, atol=1e-5)


def test_snake_offsets_accumulate_from_the_centre():
    snake = SnakeConv(1, vertical=False)
    offsets = snake.accumulate_offsets(torch.full((1, 8, 1, 1), 0.5))
    assert offsets.flatten().tolist() == [2, 1.5, 1, 0.5, 0, 0.5, 1, 1.5, 2]
    offsets = snake.accumulate_offsets(torch.arange(1.0, 9).view(1, 8, 1, 1))
    assert offsets.flatten().tolist() == [10, 9, 7, 4, 0, 5, 11, 18, 26]


@pytest.mark.parametrize("vertical", [False, True])
def test_snake_offsets_are_perpendicular_to_the_line(vertical):
    coordinates = torch.meshgrid(torch.arange(15.0), torch.arange(20.0), indexing="ij")
    offsets = torch.full((1, TAP_COUNT, 15, 20), 1.25)
    taps = SnakeConv(2, vertical=vertical).sample_taps(torch.stack(coordinates)[None], offsets)
    last_tap = taps.view(2, TAP_COUNT, 15, 20)[:, -1, 6, 9].tolist()
    assert last_tap == pytest.approx([10, 10.25] if vertical else [7.25, 13])


def test_snake_output_is_independent_of_batching():
    block, x = enable_snake_offsets(DySnake(4)).eval(), torch.randn(3, 4, 9, 11)
    assert torch.allclose(block(x), run_per_image(block, x), atol=1e-5)


def test_every_snake_offset_receives_a_gradient():
    block = enable_snake_offsets(DySnake(4)).eval()
    block(torch.randn(3, 4, 9, 11)).square().sum().backward()
    for snake in block.branches[1:]:
        assert snake.increment_conv.conv.weight.grad.flatten(1).abs().sum(1).all()


def test_cell_weights_are_signed():
    weights = compute_cell_weights(torch.tensor([2.0, -1, 1]), torch.eye(3)[0], torch.tensor(0.0))
    assert weights.tolist() == pytest.approx([0.49988, -0.24994, 0.24994], abs=1e-5)


def test_warehouse_at_temperature_one_is_a_static_convolution():
    warehouse, first_layer, _, last_layer = create_warehouse_stage()
    assert warehouse.slot_counts == [18, 9, 18]
    for layer, start, axis, stride in ((first_layer, 0, 0, 2), (last_layer, 27, 1, 1)):
        cells = warehouse.cells[:, start : start + 18].permute(0, 2, 1)
        kernel = torch.cat([half.reshape(8, 8, 3, 3) for half in cells.split(9, 2)], axis)
        x = torch.randn(2, kernel.shape[1], 6, 8)
        expected = functional.silu(layer.bn(functional.conv2d(x, kernel, None, stride, 1)))
        assert torch.allclose(layer(x), expected, atol=1e-5)


def test_warehouse_at_temperature_zero_has_per_image_kernels():
    warehouse, layer, *_ = create_warehouse_stage()
    warehouse.temperature.zero_()
    x = torch.randn(3, 8, 6, 6)
    assert not torch.allclose(*layer.assemble_kernels(x[:2]).chunk(2), atol=1e-3)
    assert torch.allclose(layer(x), run_per_image(layer, x), atol=1e-5)


def test_cells_are_stored_once():
    assert [key for key in create_warehouse_stage().state_dict() if "cells" in key] == ["0.cells"]


def test_layers_of_a_copy_use_the_copys_cells():
    original, x = create_warehouse_stage(), torch.randn(1, 8, 6, 6)
    reloaded = create_warehouse_stage()
    reloaded.load_state_dict(original.state_dict())
    for copy in (deepcopy(original), reloaded):
        assert torch.equal(copy[2](x), original[2](x))
        nn.init.zeros_(copy[0].cells)
        assert not copy[2](x).any()
    assert original[2](x).any()


@pytest.mark.parametrize(("channels", "kernel_size"), [(64, 3), (96, 3), (128, 5), (256, 5)])
def test_eca_kernel_size_follows_the_channel_count(channels, kernel_size):
    assert [parameter.numel() for parameter in ECA(channels).parameters()] == [kernel_size]


def test_eca_with_a_zero_kernel_halves_its_input():
    block, x = ECA(64), torch.randn(2, 64, 3, 3)
    nn.init.zeros_(block.channel_conv.weight)
    assert torch.equal(block(x), x / 2)


@pytest.mark.parametrize(
    ("size", "percent", "output_size"),
    [((20, 20), 10, 2), ((20, 20), 20, 4), ((20, 20), 30, 6), ((5, 13), 30, (1, 3))],
)
def test_matrix_pooling_equals_adaptive_pooling(size, percent, output_size):
    x = torch.randn(2, 3, *size)
    expected = functional.adaptive_avg_pool2d(x, output_size)
    assert torch.allclose(apply_adaptive_pooling(x, percent), expected, atol=1e-6)


def test_rfa_with_zero_attention_halves_the_sum_of_its_contexts():
    block, x = RFA(6, 4), torch.randn(2, 6, 20, 20)
    for parameter in block.attention.parameters():
        nn.init.zeros_(parameter)
    assert torch.allclose(block(x), sum(block.compute_contexts(x)) / 2, atol=1e-6)


def test_pyramid_propagates_top_down_only():
    neck = REFPN((4, 8), 6, rfa=True, eca=True).eval()
    inputs = [torch.randn(1, 4, 8, 8).requires_grad_(), torch.randn(1, 8, 4, 4).requires_grad_()]
    fine, coarse = neck(inputs)
    assert torch.autograd.grad(fine.sum(), inputs[1], retain_graph=True)[0].any()
    assert torch.autograd.grad(coarse.sum(), inputs[0], allow_unused=True) == (None,)
