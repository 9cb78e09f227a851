"""Grad-CAM (Selvaraju et al. 2017) heatmaps of the damage detector."""

import cv2
import numpy as np
import torch

from mural_core.raster.mosaic import FILL_VALUE
from mural_training.networks.yolo_mural import CONTEXT_INDEX, STAGE_END_INDEX, YoloMural
from mural_training.samplers.data_loader import stack_images

MAX_SIZE_PX = 1280


def compute_gradcam(
    network: YoloMural, rgb: np.ndarray, *, use_box_head: bool
) -> dict[str, np.ndarray]:
    """Return an (H, W) heatmap in [0, 1] for each class.

    It explains the backbone's stride-16 stage and, in a network with an encoder, the context too.
    """
    scale = min(MAX_SIZE_PX / max(rgb.shape), 1)
    resized = cv2.resize(rgb, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    height, width = resized.shape[:2]
    padded = cv2.copyMakeBorder(
        resized, 0, -height % 32, 0, -width % 32, 0, value=(FILL_VALUE,) * 3
    )
    feature_maps = network.eval().compute_feature_maps(
        (stack_images([padded]) / 255).requires_grad_()
    )
    if use_box_head:
        logits = feature_maps[-1][1]["one2many"]["scores"]
    else:
        logits = network.compute_pixel_logits(feature_maps)
    indices = [STAGE_END_INDEX[16], *([CONTEXT_INDEX] if network.context_branch else [])]
    inputs, heatmaps = [feature_maps[index] for index in indices], {}
    features = torch.cat(inputs, 1)
    for name, class_logits in zip(network.classes, logits[0], strict=True):
        gradients = torch.autograd.grad(class_logits.sigmoid().sum(), inputs, retain_graph=True)
        gradient = torch.cat(gradients, 1)
        heatmap = (gradient.mean((2, 3), keepdim=True) * features).sum(1)[0].relu().detach().numpy()
        heatmap = cv2.resize(heatmap / max(heatmap.max(), 1e-12), padded.shape[1::-1])
        heatmaps[name] = cv2.resize(heatmap[:height, :width], rgb.shape[1::-1])
    return heatmaps
