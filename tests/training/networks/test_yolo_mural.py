"""YOLO Mural's modules, against values computed from their definitions."""

import pytest
import timm
import torch
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from ultralytics.nn.modules import RepConv
from ultralytics.nn.tasks import DetectionModel

from mural_training.networks.blocks import FusionBlock, SimAM, StarBlock
from mural_training.networks.mobilenet import build_mobilenet_layers
from mural_training.networks.pretrained import MOBILENET_NAME
from mural_training.networks.yolo_mural import DamageVariant, YoloMural
from support.training import count_parameters


def test_simam_matches_reference_values():
    constant_output = SimAM()(torch.ones(1, 1, 3, 3)).flatten().tolist()
    assert constant_output == pytest.approx([0.62246] * 9, abs=1e-5)
    output = SimAM()(torch.tensor([1.0, 2, 3, 6]).view(1, 1, 2, 2)).flatten().tolist()
    assert output == pytest.approx([0.6713, 1.2699, 1.8674, 4.3652], abs=1e-4)


def test_simam_is_finite_on_a_single_pixel():
    assert SimAM()(torch.ones(1, 2, 1, 1)).isfinite().all()


def test_star_block_is_residual():
    block, x = StarBlock(32), torch.rand(2, 32, 8, 8)
    assert not torch.equal(block(x), x)
    for parameter in block.output_depthwise.parameters():
        parameter.data.zero_()
    assert torch.equal(block(x), x)


def test_parameter_counts_match_the_definitions():
    assert count_parameters(SimAM()) == 0
    assert count_parameters(StarBlock(32)) == 12_768
    assert count_parameters(FusionBlock(192, 64)) == 36_288
    assert count_parameters(YoloMural(DamageVariant()).model) == 2_659_580


def test_heads_have_the_expected_strides():
    heads, logits = YoloMural(DamageVariant()).train().run_both_heads(torch.rand(2, 3, 96, 64))
    assert [feature_map.shape[2] for feature_map in heads["one2many"]["feats"]] == [12, 6, 3]
    assert logits.shape == (2, 2, 96, 64)


def test_fusing_the_neck_preserves_its_output():
    torch.manual_seed(0)
    network, images = YoloMural(DamageVariant(star_strides=())).eval(), torch.rand(1, 3, 64, 64)
    for module in network.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.running_mean.normal_(0, 0.3)
            module.running_var.uniform_(0.5, 2)
            module.weight.data.uniform_(1, 2)
    expected = network.compute_feature_maps(images)[-2]
    rep_convs = [module for module in network.modules() if isinstance(module, RepConv)]
    actual = network.fuse(verbose=False).compute_feature_maps(images)[-2]
    assert len(rep_convs) == 5 and not any(hasattr(module, "conv2") for module in rep_convs)
    assert expected.std() > 0.05 and (actual - expected).abs().max() < 1e-4


@torch.no_grad()
def test_equalized_backbone_equals_mobilenet_up_to_channel_scales():
    images, layers = torch.rand(1, 3, 128, 128), build_mobilenet_layers(pretrained=True)
    reference = timm.create_model(MOBILENET_NAME, pretrained=True).eval()
    mean = torch.tensor(IMAGENET_DEFAULT_MEAN)[:, None, None]
    std = torch.tensor(IMAGENET_DEFAULT_STD)[:, None, None]
    expected_stem = reference.bn1(reference.conv_stem((images - mean) / std))
    actual_stem = layers[0].eval().bn(layers[0].conv(images)).relu()
    # The border differs, because one network pads with black and the other with the mean.
    assert torch.allclose(actual_stem[..., 1:, 1:], expected_stem[..., 1:, 1:], atol=1e-3)
    actual = torch.nn.Sequential(*layers[1:]).eval()(expected_stem)
    expected = reference.blocks[:4](expected_stem)
    assert torch.cosine_similarity(actual.flatten(2), expected.flatten(2), 2).min() > 0.999


def test_network_without_the_papers_modules_is_yolov10n():
    stock = DetectionModel("yolov10n.yaml", nc=2, verbose=False)
    network = YoloMural(DamageVariant(star_strides=(), rep_gfpn=False, inner_ratio=0))
    assert str(network.model) == str(stock.model)
