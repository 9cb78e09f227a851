"""YOLOv8's loss, with unlabelled regions masked out of the classification term."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from ultralytics.utils.loss import v8DetectionLoss

from mural_training.mixed_precision import enable_mixed_precision
from mural_training.networks.dkr_yolo.network import DkrYolo

VALID_MASK_STRIDE = 4


class MotifLoss(v8DetectionLoss):
    """The loss of a DKR-YOLO network.

    A batch's `valid_mask`, (B, classes, H / 4, W / 4), is 0 where a motif may lack its box.
    """

    def __init__(self, network: DkrYolo, hyperparameters: Any) -> None:
        network.args = hyperparameters
        super().__init__(network)
        self.network, self.bce = network, self._compute_masked_cross_entropy

    def _compute_masked_cross_entropy(self, logits: Tensor, targets: Tensor) -> Tensor:
        losses = functional.binary_cross_entropy_with_logits(logits, targets, reduction="none")
        return losses * torch.maximum(self._valid_anchors, targets > 0)

    def __call__(self, batch: dict[str, Any]) -> Tensor:
        """Run the network, and return the box, class and distribution losses per image."""
        with enable_mixed_precision(batch["img"].device.type):
            outputs = self.network.compute_feature_maps(batch["img"])[-1]
        steps = [int(stride) // VALID_MASK_STRIDE for stride in self.stride]
        levels = [batch["valid_mask"][..., n // 2 :: n, n // 2 :: n].flatten(2) for n in steps]
        self._valid_anchors = torch.cat(levels, 2).transpose(1, 2)
        outputs |= {name: outputs[name].float() for name in ("boxes", "scores")}
        outputs["feats"] = [feature_map.detach().float() for feature_map in outputs["feats"]]
        return self.loss(outputs, batch)[0] / len(batch["img"])
