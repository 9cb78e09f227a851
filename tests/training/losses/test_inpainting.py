import cv2
import pytest
import timm
import torch
from timm.models.vgg import cfgs

from mural_training.losses.inpainting import (
    FeatureLosses,
    blur_mask,
    compute_adversarial_loss,
    compute_discriminator_loss,
    compute_gram_matrix,
)
from mural_training.recipes.inpainting import load_inpainting_recipe
from support.training import RECIPE_DIRECTORY, create_inpainting_batch


def test_soft_mask_uses_a_71_pixel_gaussian():
    _, hole_mask = create_inpainting_batch()
    expected = cv2.GaussianBlur(hole_mask[0, 0].numpy(), (71, 71), 10)
    assert blur_mask(hole_mask, 10)[0, 0].numpy() == pytest.approx(expected, abs=1e-5)


def test_discriminator_loss_follows_the_papers_equation():
    _, hole_mask = create_inpainting_batch()
    ones, soft_mask = torch.ones_like(hole_mask), blur_mask(1 - hole_mask, 10)
    assert compute_discriminator_loss(soft_mask, ones, hole_mask, ones, 10) == 0
    loss = compute_discriminator_loss(soft_mask + 0.5, ones - 0.2, hole_mask, ones, 10)
    assert loss == pytest.approx(0.5**2 + 0.2**2)


def test_adversarial_loss_covers_only_the_holes():
    _, hole_mask = create_inpainting_batch()
    scores = torch.where(hole_mask > 0, 0.25, 7.0)
    assert compute_adversarial_loss(scores, hole_mask) == pytest.approx(0.75**2)
    assert compute_adversarial_loss(0 * scores, 0 * hole_mask) == 0


def test_gram_matrix_is_normalized_by_the_element_count():
    features = torch.tensor([[1.0, 2], [3, 4]]).view(1, 2, 1, 2).bfloat16()
    assert compute_gram_matrix(features).tolist() == [[[5 / 4, 11 / 4], [11 / 4, 25 / 4]]]


def test_feature_losses_use_the_papers_vgg19_layers(monkeypatch):
    # A narrow VGG19 has the same layers without the 140 million parameters.
    layer_config = [entry if entry == "M" else 4 for entry in cfgs["vgg19"]]
    network = timm.models.VGG(layer_config, mlp_ratio=0.001).eval()
    monkeypatch.setattr(timm, "create_model", lambda *_, **__: network)
    images, _ = create_inpainting_batch()
    mean, std = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]]).view(2, 3, 1, 1)
    x, activations, block, position = (images / 2 + 0.5 - mean) / std, {}, 1, 0
    for layer in network.features:
        x = layer(x)
        if isinstance(layer, torch.nn.MaxPool2d):
            block, position = block + 1, 0
        elif isinstance(layer, torch.nn.ReLU):
            position += 1
            activations[block, position] = x
    perceptual = sum(activations[block, 1].diff(dim=0).abs().mean() for block in range(1, 6))
    style = sum(
        compute_gram_matrix(activations[key]).diff(dim=0).abs().mean()
        for key in ((2, 2), (3, 4), (4, 4), (5, 2))
    )
    recipe = load_inpainting_recipe(RECIPE_DIRECTORY / "restoration/paper.toml")
    losses = FeatureLosses(recipe.features)(*images.split(1))
    assert losses["perceptual"].item() == pytest.approx(perceptual.item(), rel=0.02)
    assert losses["style"].item() == pytest.approx(style.item(), rel=0.1)
