"""Changes of lighting, camera and mosaic border for a batch of crops. No pixel is moved."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from mural_training import PADDING_LEVEL
from mural_training.transforms.copy_paste import CropBatch
from mural_training.transforms.random_fields import BatchRandom, blur_planes

RGB_TO_YCBCR = ((0.299, 0.587, 0.114), (-0.1687, -0.3313, 0.5), (0.5, -0.4187, -0.0813))
JPEG_BLOCK_PX = 8


def _mix_channels(matrix: Tensor, planes: Tensor) -> Tensor:
    return (matrix @ planes.flatten(2)).view_as(planes)


def _quantize_blocks(random: BatchRandom, ycbcr: Tensor) -> Tensor:
    """Approximate JPEG compression by rounding the DCT coefficients of 8 x 8 blocks."""
    index = torch.arange(JPEG_BLOCK_PX, device=random.device)
    basis = ((index[None] + 0.5) * index[:, None] * math.pi / JPEG_BLOCK_PX).cos()
    kernels = torch.kron(*[functional.normalize(basis, dim=1)] * 2)
    kernels = kernels.view(-1, 1, JPEG_BLOCK_PX, JPEG_BLOCK_PX).repeat(3, 1, 1, 1)
    frequency = (index[None] + index[:, None]).flatten()
    steps = torch.cat([10 + 7 * frequency, *[17 + 18 * frequency.clamp(max=5)] * 2]) / 255
    steps = steps.view(1, -1, 1, 1) * random.draw_log_uniform(0.1, 0.8)
    coefficients = functional.conv2d(ycbcr, kernels, stride=JPEG_BLOCK_PX, groups=3)
    rounded = (coefficients / steps).round() * steps
    return functional.conv_transpose2d(rounded, kernels, stride=JPEG_BLOCK_PX, groups=3)


def simulate_camera(
    random: BatchRandom, rgb: Tensor, colour_jitter: float, hue_std_radians: float
) -> Tensor:
    """Return (B, 3, S, S) crops under another exposure, white balance, focus and compression.

    Args:
        random: The source of per-crop parameters.
        rgb: The crops, in [0, 1].
        colour_jitter: The strength of the changes of tint and saturation.
        hue_std_radians: The standard deviation of the hue rotation of half of the crops.
    """
    temperature_axis = torch.tensor([1.0, 0, -1], device=random.device).view(3, 1, 1)
    tint = temperature_axis * random.draw_normal(0.1) + random.draw_normal(0.04, 3)
    shading = random.draw_noise(512) * random.draw_uniform(0, 0.1)
    gain = (random.draw_uniform(-0.5, 0.33) + tint * colour_jitter + shading).exp()
    rgb = (rgb * gain).clamp(1e-4, 1) ** random.draw_normal(0.13).exp()
    haze = random.draw_uniform(-0.25, 0.25).clamp(min=0)
    rgb = torch.lerp(rgb, rgb.mean((2, 3), keepdim=True), haze)
    blur_weight = random.draw_uniform(-0.8, 1) * random.draw_flags(0.4)
    rgb = torch.lerp(rgb, blur_planes(rgb, 1.1), blur_weight)
    noise = random.draw_normal(1, size=random.size_px)
    rgb = rgb + noise * random.draw_uniform(0, 0.025) * random.draw_flags(0.35)
    to_ycbcr = torch.tensor(RGB_TO_YCBCR, device=random.device)
    luma, blue, red = _mix_channels(to_ycbcr, rgb).split(1, 1)
    angle = random.draw_normal(hue_std_radians) * random.draw_flags(0.5)
    saturation = random.draw_normal(0.28 * colour_jitter).exp() * ~random.draw_flags(0.02)
    cos, sin = angle.cos() * saturation, angle.sin() * saturation
    ycbcr = torch.cat([luma, blue * cos - red * sin, blue * sin + red * cos], 1)
    ycbcr = torch.where(random.draw_flags(0.4), _quantize_blocks(random, ycbcr), ycbcr)
    to_rgb = torch.tensor(RGB_TO_YCBCR).inverse().to(random.device)
    return _mix_channels(to_rgb, ycbcr).clamp(0, 1)


def add_mosaic_border(random: BatchRandom, batch: CropBatch, fraction: float) -> None:
    """Pad one side of some crops as the engine does, often after a black or white margin."""
    x, y = random.draw_coordinates()
    axis = torch.arange(random.size_px, device=random.device) - random.size_px / 2
    aligned = torch.where(random.draw_flags(0.5), axis[None], axis[:, None])
    aligned = aligned * torch.where(random.draw_flags(0.5), 1, -1)
    offset = random.draw_uniform(-0.42, 0.45) * random.size_px
    distance = torch.where(random.draw_flags(0.3), x, aligned) - offset
    has_border = random.draw_flags(fraction)
    margin_px = random.draw_log_uniform(1, 200) * random.draw_flags(0.3)
    is_margin = (distance + 0.02 * y * (margin_px > 0) > -margin_px) & has_border
    batch.composite_layer(random.draw_flags(0.5).float(), is_margin.float())
    batch.composite_layer(PADDING_LEVEL, ((distance > 0) & has_border).float())
