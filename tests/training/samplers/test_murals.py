"""Mural crops and patches: their supervision must stay on its pixels."""

import numpy as np
import pytest
import torch
from torch.nn import functional

from mural_training import CRACK, FALLOFF
from mural_training.datasets.mural_images import build_training_image
from mural_training.datasets.mural_labels import NEGATIVE_FALLOFF, POSITIVE_FALLOFF
from mural_training.recipes.detection import DetectionStage
from mural_training.samplers import murals, patches
from mural_training.samplers.patches import PATCH_KEYS, PatchSampler, convert_crops
from mural_training.trainers.mural_objective import compute_mural_losses
from mural_training.transforms.copy_paste import (
    CropBatch,
    paste_cracks,
    paste_distractors,
    paste_losses,
)
from mural_training.transforms.paste_assets import PasteAssets
from mural_training.transforms.random_fields import BatchRandom

STAGE = DetectionStage(crop_px=128, batch_size=6, step_count=1, learning_rates=(0, 0))
PATCH_STAGE = STAGE.model_copy(update={"patch_px": 64, "copy_paste_fraction": 0.5, "crop_reuse": 1})


@pytest.fixture(scope="module")
def assets():
    cracks, holes = torch.zeros(1, 2, 416, 416).byte(), torch.zeros(1, 1, 256, 256).byte()
    cracks[..., torch.arange(416) % 80 < 3, :] = holes[..., 100:150, 100:150] = 255
    textures = torch.randint(256, (1, 1, 64, 64), generator=torch.Generator().manual_seed(0))
    plaster = torch.tensor([200, 180, 150]).byte().view(1, 3, 1, 1)
    return PasteAssets(cracks, holes, textures.byte(), plaster.repeat(1, 1, 8, 8), plaster)


@pytest.fixture
def crop_sampler(assets, monkeypatch):
    """Samples a dark image whose light squares are labelled as loss, sparsely and densely."""
    monkeypatch.setattr(patches, "INITIAL_GROUP_COUNT", 2)
    is_loss = np.kron(np.random.default_rng(0).random((9, 13)) < 0.4, np.ones((24, 24), bool))
    label_weights = np.zeros((4, *is_loss.shape), np.uint8)
    label_weights[POSITIVE_FALLOFF], label_weights[NEGATIVE_FALLOFF] = is_loss * 255, ~is_loss * 255
    rgb = np.dstack([np.where(is_loss, 200, 40)] * 3)
    image = build_training_image(rgb, (1, 1), torch.device("cpu"), label_weights[:2], label_weights)
    return murals.MuralSampler({"murals": [image]}, {"murals": 1}, assets, seed=1)


def create_dark_batch(count=24, size_px=96):
    """Return uniform crops that are labelled as paint, and a random source for them."""
    shape = size_px, size_px
    rgb = torch.tensor([0.1, 0.3, 0.6]).view(1, 3, 1, 1).repeat(count, 1, *shape)
    targets, weights = torch.zeros(2, count, 2, *shape)
    label_weights = torch.tensor([0.0, 0, 1, 1]).view(1, 4, 1, 1).repeat(count, 1, *shape)
    random = BatchRandom(torch.Generator().manual_seed(0), count, size_px)
    return CropBatch(rgb, targets, weights, label_weights), random


@pytest.mark.parametrize("zoom", [0.6, 1, 1.7])
def test_labels_stay_on_their_pixels(crop_sampler, monkeypatch, zoom):
    monkeypatch.setattr(murals, "BORDER_FRACTION", 0)
    batch = crop_sampler.sample_crops(0, 8, STAGE.model_copy(update={"zoom_range": (zoom, zoom)}))
    crops = zip(batch.rgb.mean(1), batch.targets, batch.label_weights, strict=True)
    crops_with_edges = [crop for crop in crops if crop[0].std() > 0.08]
    assert len(crops_with_edges) >= 6
    for grey, targets, labels in crops_with_edges:
        for plane in (targets[FALLOFF], labels[POSITIVE_FALLOFF], 1 - labels[NEGATIVE_FALLOFF]):
            # The correlation with the pixels must peak at a shift of zero.
            correlations = {
                (dy, dx): np.corrcoef(grey.ravel(), plane.roll((dy, dx), (0, 1)).ravel())[0, 1]
                for dy in (-1, 0, 1)
                for dx in (-1, 0, 1)
            }
            assert correlations[0, 0] == max(correlations.values()) > 0.95


def test_synthetic_loss_matches_its_target(assets):
    batch, random = create_dark_batch()
    original = batch.rgb.clone()
    paste_losses(random, assets, batch)
    change, is_target = (batch.rgb - original).abs().sum(1), batch.targets[:, FALLOFF] > 0
    is_near = functional.max_pool2d(is_target.float(), 5, 1, 2) > 0
    assert 0.02 < is_target.float().mean() < 0.8
    assert change[is_target].min() > 0.1
    assert (change[~is_near] > 0.1).sum() < 0.01 * is_target.sum()
    assert batch.target_weights[:, FALLOFF][is_target].min() == 1
    assert not batch.label_weights[:, NEGATIVE_FALLOFF][is_target].any()
    assert not batch.targets[:, CRACK].any()


def test_synthetic_crack_matches_its_target(assets):
    batch, random = create_dark_batch()
    original = batch.rgb.clone()
    paste_cracks(random, assets, batch)
    change, is_target = (batch.rgb - original).abs().mean(1), batch.targets[:, CRACK] > 0
    assert is_target.any()
    # A sharpened crack can be narrower than its target, which keeps the photographed mask's edge.
    assert (change[is_target] > 0.01).float().mean() > 0.95
    assert functional.max_pool2d(change, 5, 1, 2)[is_target].min() > 0.01
    assert change[is_target].mean() > 20 * change[~is_target].mean()
    assert batch.target_weights[:, CRACK][is_target].min() == 1
    assert not batch.label_weights.amax(1)[is_target].any()


def test_distractors_are_intact_and_hide_the_damage_below(assets):
    batch, random = create_dark_batch()
    batch.targets += 1
    paste_distractors(random, assets, batch)
    assert batch.target_weights.any()
    assert torch.equal(batch.targets == 0, batch.target_weights == 1)


@torch.no_grad()
def test_patch_and_its_context_match_the_whole_crop(crop_sampler, foundation_network, monkeypatch):
    monkeypatch.setattr(patches, "INITIAL_GROUP_COUNT", 1)
    network = foundation_network
    batch = PatchSampler(crop_sampler, network.context_branch.encoder).sample_batch(0, PATCH_STAGE)
    crops = convert_crops(crop_sampler.sample_crops(0, patches.POOL_GROUP_SIZE, PATCH_STAGE))
    contexts = network.compute_context(crops["img"])
    batch |= {key: batch[key] / 255 for key in PATCH_KEYS}
    logits = compute_mural_losses(network, batch, PATCH_STAGE)[2]
    assert any(y != x for y, x in batch["origins"].tolist())
    for row, (y, x) in enumerate(batch["origins"].tolist()):
        (index,) = (
            (crops["coarse_weights"] == batch["coarse_weights"][row]).all((1, 2, 3)).nonzero()
        )
        for key in PATCH_KEYS:
            expected = crops[key][index, :, y : y + 64, x : x + 64]
            assert (batch[key][row] - expected).abs().max() < 0.51 / 255
        context = contexts[index, :, y // 16 : y // 16 + 4, x // 16 : x // 16 + 4]
        feature_maps = network.compute_feature_maps(batch["img"][row, None], context)
        error = (logits[row] - network.compute_pixel_logits(feature_maps)).abs().mean()
        assert error < 0.1  # allows for bfloat16 on the CPUs that have it


@pytest.mark.parametrize("stage", [STAGE, PATCH_STAGE], ids=["crops", "patches"])
def test_batch_depends_only_on_its_step(crop_sampler, monkeypatch, stage):
    monkeypatch.setattr(patches, "POOL_GROUP_COUNT", 2)  # so that groups are evicted
    sampler = PatchSampler(crop_sampler, None)
    batches = [sampler.sample_batch(step, stage) for step in range(4)]
    resumed = PatchSampler(crop_sampler, None).sample_batch(3, stage)
    torch.testing.assert_close(resumed, batches[3], rtol=0, atol=0)
    assert not torch.equal(batches[2]["img"], batches[3]["img"])
