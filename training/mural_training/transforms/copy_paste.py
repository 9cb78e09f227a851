"""Synthetic damage with exact outlines, and painted distractors, composited onto batches."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from mural_training import CRACK, FALLOFF
from mural_training.transforms.paste_assets import PasteAssets
from mural_training.transforms.random_fields import (
    BatchRandom,
    blur_planes,
    compute_signed_distance,
)

LIME_COLOURS = ((232, 226, 212), (222, 205, 170), (205, 200, 195), (226, 200, 140), (236, 234, 230))
MIN_VISIBLE_CONTRAST = 0.055  # summed over the three channels
MIN_PLASTER_LEVEL = 0.33


@dataclass
class CropBatch:
    """Crops with their supervision, as float tensors.

    Attributes:
        rgb: (B, 3, S, S) in [0, 1].
        targets: (B, 2, S, S): dense probabilities of crack and falloff.
        target_weights: (B, 2, S, S): the loss weight of each dense target.
        label_weights: (B, 4, S, S): sparse labels, as `rasterize_labels` orders them.
    """

    rgb: Tensor
    targets: Tensor
    target_weights: Tensor
    label_weights: Tensor

    def composite_layer(
        self, colour: Tensor | float, opacity: Tensor, damage_class: int | None = None
    ) -> None:
        """Draw an opaque layer. It is `damage_class`, or intact, whatever was labelled below it."""
        self.rgb = self.rgb + (colour - self.rgb) * opacity
        is_covered = opacity > 0.5
        self.targets = self.targets * ~is_covered
        if damage_class is not None:
            self.targets[:, damage_class] += is_covered[:, 0]
        self.target_weights = torch.maximum(self.target_weights, is_covered)
        self.label_weights = self.label_weights * (opacity < 0.1)


def _draw_texture(random: BatchRandom, assets: PasteAssets) -> Tensor:
    """Return shading of mean 1: real plaster, or the fine noise of a smooth modern fill."""
    sources = random.draw_rows(assets.textures) / 255
    real = random.warp_sources(sources, random.draw_log_uniform(0.5, 2))
    real = (real - real.mean((2, 3), keepdim=True)) / (real.std((2, 3), keepdim=True) + 1e-3)
    fine = random.draw_normal(1, size=random.size_px)
    mottled = 0.5 * (random.draw_noise(2) + random.draw_noise(8) + random.draw_noise(32))
    smooth = torch.lerp(fine, mottled, random.draw_uniform(-0.5, 1.5).clamp(0, 1))
    texture = torch.where(random.draw_flags(0.6), real, smooth)
    return 1 + texture * random.draw_log_uniform(0.012, 0.1)


def _draw_plaster_colour(random: BatchRandom, assets: PasteAssets, lime_fraction: float) -> Tensor:
    lime = random.draw_rows(torch.tensor(LIME_COLOURS, device=random.device))[..., None, None] / 255
    observed = random.draw_rows(assets.loss_colours) / 255
    # Dark ground cannot be told from dark paint without the real loss around it.
    is_lime = random.draw_flags(lime_fraction) | (observed.mean(1, True) < MIN_PLASTER_LEVEL)
    is_lime |= observed[:, 1:2] > observed[:, :1] + 0.01  # green is the paint beside a loss
    colour = torch.where(is_lime, lime, observed)
    return colour * random.draw_uniform(0.85, 1.1) + random.draw_normal(0.012, 3)


def _draw_loss_mask(random: BatchRandom, assets: PasteAssets) -> tuple[Tensor, Tensor]:
    """Return a mask of flakes, patches, gouges or one large loss, and its feature size."""
    feature_px = random.draw_log_uniform(8, 1400)
    field = random.draw_fractal(feature_px, random.draw_uniform(0.42, 0.66))
    fraction = torch.where(
        feature_px > 200, random.draw_uniform(0.1, 0.85), random.draw_log_uniform(0.02, 0.3)
    )
    # Flakes come in clusters.
    clustering = random.draw_noise(256) * random.draw_uniform(0, 0.7) * (feature_px < 100)
    patches = field + clustering > torch.special.ndtri(1 - fraction)
    rough = random.draw_noise(4) * 0.5 + random.draw_noise(16)
    width_px = random.draw_log_uniform(3, 18) * (0.7 + 0.6 * random.draw_noise(128) + 0.2 * rough)
    gouges = (compute_signed_distance(random.draw_noise(512)) + 2 * rough).abs() < width_px
    sources = random.draw_rows(assets.holes) / 255
    holes = blur_planes(random.warp_sources(sources, random.draw_log_uniform(0.8, 3)), 2)
    selector = random.draw_uniform()
    other = torch.where(selector < 0.12, gouges, holes * (1 + 0.2 * rough) > 0.5)
    is_other = selector < 0.25
    return torch.where(is_other, other, patches).float(), torch.where(is_other, 40, feature_px)


def paste_losses(random: BatchRandom, assets: PasteAssets, batch: CropBatch) -> None:
    """Add losses, with the shadow and the pale rim of a broken paint edge."""
    mask, feature_px = _draw_loss_mask(random, assets)
    opacity = blur_planes(mask, 0.6) * random.draw_flags(0.7)
    texture = _draw_texture(random, assets)
    flake_colour, patch_colour = (_draw_plaster_colour(random, assets, f) for f in (0.5, 0.06))
    tinted = torch.where(feature_px < 60, flake_colour, patch_colour) * texture
    sources = random.draw_rows(assets.loss_patches) / 255
    copied = random.warp_sources(sources, random.draw_log_uniform(0.8, 1.4), jitter_px=4)
    fill = torch.where(random.draw_flags(0.4), copied, tinted)
    fill = fill * (1 + random.draw_noise(128) * random.draw_uniform(-0.02, 0.06).clamp(min=0))
    depth = random.draw_uniform(0.1, 0.5) * random.draw_flags(0.5)
    fill = fill * (1 - depth * (1 - opacity.roll((2, 1), (2, 3))))
    rim = (blur_planes(opacity, 2) * (1 + 0.4 * random.draw_noise(8)) > 0.25) & (opacity < 0.9)
    rim = rim & random.draw_flags(0.2)
    fill = torch.where(rim, _draw_plaster_colour(random, assets, 1) * texture, fill)
    # A small loss on paint of its own colour is invisible, so it is not drawn.
    contrast = functional.avg_pool2d((fill - batch.rgb).abs().sum(1, True), 8)
    contrast = functional.interpolate(contrast, scale_factor=8, mode="bilinear")
    visibility = (contrast / MIN_VISIBLE_CONTRAST - 1).clamp(0, 1).maximum(feature_px > 150)
    opacity = torch.maximum(opacity, rim * 0.85) * visibility
    # Paint beside an edge is known to be paint unless the image has losses of its own there.
    band = blur_planes(opacity, 2)[:, 0] > 0.02
    batch.target_weights[:, FALLOFF] = batch.target_weights[:, FALLOFF].maximum(band * 0.7)
    batch.composite_layer(fill, opacity, FALLOFF)


def paste_cracks(random: BatchRandom, assets: PasteAssets, batch: CropBatch) -> None:
    """Add one photographed crack per crop: dark, or pale, sometimes with crumbled edges."""
    zoom = random.draw_log_uniform(0.5, 2)
    layers = random.warp_sources(random.draw_rows(assets.cracks) / 255, zoom, padding="zeros")
    darkness, mask = (layers * random.draw_flags(0.5)).split(1, 1)
    # Enlargement softens edges that are sharp in a real crack.
    sharpened = ((darkness * (1 + 0.22 * random.draw_noise(4)) - 0.5) * 3 + 0.5).clamp(0, 1)
    is_sharpened = (zoom > 0.8) & random.draw_flags(0.7)
    is_core = (sharpened > 0.4) | ((mask > 0.43) & (blur_planes(sharpened, 1.4) > 0.1))
    is_crack = torch.where(is_sharpened, is_core, mask > 0.43)
    opacity = torch.where(is_sharpened, sharpened, darkness) * random.draw_uniform(0.3, 1)
    crumbled = blur_planes(opacity.roll((1, 2), (2, 3)), 2) * (2.5 + 2 * random.draw_noise(8)) - 0.3
    crumbled = crumbled.clamp(0, 1) * random.draw_uniform(0.3, 0.9) * random.draw_flags(0.35)
    plaster = _draw_plaster_colour(random, assets, 0.3)
    dark = torch.tensor([1, 0.85, 0.72], device=random.device).view(3, 1, 1)
    colour = torch.where(random.draw_flags(0.12), plaster, dark * random.draw_uniform(0.02, 0.22))
    cracked = torch.lerp(torch.lerp(batch.rgb, plaster, crumbled), colour, opacity)
    change = (cracked - batch.rgb).abs().mean(1, True)
    change = functional.interpolate(
        functional.max_pool2d(change, 8), scale_factor=8, mode="bilinear"
    )
    is_crack &= change > MIN_VISIBLE_CONTRAST
    is_near = blur_planes(is_crack.float(), 2) > 0.01
    batch.rgb = cracked
    batch.targets[:, CRACK] = batch.targets[:, CRACK].maximum(is_crack[:, 0])
    batch.target_weights[:, CRACK] = batch.target_weights[:, CRACK].maximum(is_near[:, 0])
    batch.target_weights[:, FALLOFF] *= crumbled[:, 0] < 0.3
    batch.label_weights = batch.label_weights * ~is_near


def paste_distractors(random: BatchRandom, assets: PasteAssets, batch: CropBatch) -> None:
    """Add painted fields and lines, so that being composited is no evidence of damage.

    Fields in plaster colours have smooth edges: flesh, cartouches, and plain backgrounds between
    figures. Only pigments that no plaster resembles fill a whole crop.
    """
    is_large = random.draw_flags(0.15)
    figures = random.draw_noise(128) + random.draw_uniform(-1.2, 0.7)
    field = torch.where(is_large, random.draw_noise(1024) + 1, figures)
    distance = compute_signed_distance(field)
    x, y = (axis + random.draw_noise(64) * 0.6 for axis in random.draw_coordinates())
    band = random.draw_log_uniform(7, 70) - (x + random.draw_uniform(-200, 200)).abs()
    distance = torch.where(random.draw_flags(0.3) & ~is_large, band, distance)
    pigment = random.draw_uniform(0.08, 0.85, 3)
    is_earth = (pigment[:, :1] > pigment[:, 2:]) & (pigment.std(1, keepdim=True) < 0.2)
    pigment = torch.where(is_earth, pigment.flip(1) * 0.7, pigment)
    flesh = _draw_plaster_colour(random, assets, 0.55) * random.draw_uniform(0.85, 1.08)
    colour = torch.where(is_large | random.draw_flags(0.15), pigment, flesh)
    shading = 1 + (_draw_texture(random, assets) - 1) * random.draw_uniform(0.2, 0.8)
    has_field = random.draw_flags(0.5)
    batch.composite_layer(colour * shading, (distance + 0.5).clamp(0, 1) * has_field)
    pitch_px = random.draw_log_uniform(25, 160)
    tiles = torch.minimum(*((axis % pitch_px - pitch_px / 2).abs() for axis in (x, y)))
    curves = compute_signed_distance(random.draw_noise(128)).abs()
    strokes = torch.where(random.draw_flags(0.4), tiles, curves) + 9 * (
        random.draw_noise(256) < 0.3
    )
    lines = torch.where(has_field, distance.abs(), strokes)
    half_width_px = random.draw_uniform(0.5, 1.8) * (1 + 0.25 * random.draw_noise(32))
    ink = (half_width_px + 0.5 - lines).clamp(0, 1) * random.draw_uniform(0.55, 0.95)
    redness = torch.cat([random.draw_uniform(1, 2.2), *[torch.ones_like(pitch_px)] * 2], 1)
    has_lines = random.draw_flags(0.35) | (has_field & random.draw_flags(0.5))
    batch.composite_layer(redness * random.draw_uniform(0.04, 0.28), ink * has_lines)
