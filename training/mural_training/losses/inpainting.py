"""AOT-GAN's reconstruction and adversarial losses (Zeng et al. 2022, sections 3.2 and 3.3)."""

from collections import OrderedDict

import timm
import torch
from timm.data import IMAGENET_DEFAULT_MEAN, IMAGENET_DEFAULT_STD
from torch import Tensor, nn
from torch.nn import functional
from torchvision.models.feature_extraction import create_feature_extractor

from mural_core.base.errors import MuralError
from mural_core.base.i18n import localize
from mural_training.mixed_precision import enable_mixed_precision
from mural_training.recipes.inpainting import FeatureLossConfig


def compute_rms_loss(error: Tensor) -> Tensor:
    """Return the mean of each image's RMS error, which tracks PSNR as L1 does not."""
    return (error.square().mean((1, 2, 3)) + 1e-6).sqrt().mean()


def compute_gram_matrix(features: Tensor) -> Tensor:
    """(B, C, H, W) -> (B, C, C): FFᵀ / (CHW), in float32."""
    flattened = features.float().flatten(2)
    return flattened @ flattened.mT / features[0].numel()


def blur_mask(mask: Tensor, sigma_px: float) -> Tensor:
    """Blur (B, 1, H, W) with a Gaussian. The kernel is 71 px wide at the paper's sigma of 10."""
    radius = round(3.5 * sigma_px)
    kernel = (-0.5 * (torch.arange(-radius, radius + 1).to(mask) / sigma_px) ** 2).softmax(0)
    padded = functional.pad(mask, (radius,) * 4, "reflect")
    blurred_rows = functional.conv2d(padded, kernel.view(1, 1, 1, -1))
    return functional.conv2d(blurred_rows, kernel.view(1, 1, -1, 1))


def compute_discriminator_loss(
    fake_scores: Tensor,
    real_scores: Tensor,
    hole_mask: Tensor,
    intact_mask: Tensor,
    sigma_px: float,
) -> Tensor:
    """Return the least-squares loss of the discriminator within `intact_mask`.

    The target is the blurred complement of `hole_mask` for a composite, and 1 for a real image.
    """
    errors = (fake_scores - blur_mask(1 - hole_mask, sigma_px)) ** 2 + (real_scores - 1) ** 2
    return (errors * intact_mask).mean()


def compute_adversarial_loss(fake_scores: Tensor, hole_mask: Tensor) -> Tensor:
    """Return the generator's least-squares loss, whose target is 1 within `hole_mask`."""
    return (hole_mask * (fake_scores - 1) ** 2).sum() / hole_mask.sum().clamp(min=1)


class FeatureLosses(nn.Module):
    """The perceptual and style losses, on the features of a frozen timm VGG or ResNet."""

    def __init__(self, config: FeatureLossConfig) -> None:
        super().__init__()
        self.config = config
        layers = sorted({*config.perceptual_layers, *config.style_layers})
        try:
            network = timm.create_model(config.network, pretrained=config.pretrained)
            children = list(network.named_children())
            last_index = max(list(dict(children)).index(layer.split(".")[0]) for layer in layers)
            body = nn.Sequential(OrderedDict(children[: last_index + 1]))
            self.network = create_feature_extractor(body.eval().requires_grad_(False), layers)
        except (OSError, RuntimeError, ValueError) as error:
            raise MuralError(
                "feature_network_unavailable",
                localize(
                    "Cannot load layers {layers} of {network}: {cause}. Check the recipe's "
                    "[features] table, and that timm can download the weights.",
                    layers=", ".join(layers),
                    network=config.network,
                    cause=str(error).splitlines()[0],
                ),
            ) from error

    def _extract_features(self, image: Tensor) -> dict[str, Tensor]:
        mean = image.new_tensor(IMAGENET_DEFAULT_MEAN)[:, None, None]
        std = image.new_tensor(IMAGENET_DEFAULT_STD)[:, None, None]
        normalized = ((image + 1) / 2 - mean) / std
        with enable_mixed_precision(image.device.type):
            return self.network(normalized.contiguous(memory_format=torch.channels_last))

    def forward(self, inpainted: Tensor, target: Tensor) -> dict[str, Tensor]:
        """Return the `perceptual` and `style` losses between two (B, 3, H, W) images in [-1, 1]."""
        actual, expected = self._extract_features(inpainted), self._extract_features(target)
        errors_by_loss = {
            "perceptual": [actual[name] - expected[name] for name in self.config.perceptual_layers],
            "style": [
                compute_gram_matrix(actual[name]) - compute_gram_matrix(expected[name])
                for name in self.config.style_layers
            ],
        }
        return {
            loss: torch.stack([error.abs().mean(dtype=torch.float32) for error in errors]).sum()
            for loss, errors in errors_by_loss.items()
        }
