"""DKR-YOLO, built on ultralytics' YOLOv8n."""

from typing import Any, Self

import torch
from pydantic import model_validator
from torch import Tensor, nn
from ultralytics.nn.modules import Conv, Detect
from ultralytics.nn.tasks import DetectionModel
from ultralytics.utils.torch_utils import initialize_weights

from mural_training.config_model import ConfigModel
from mural_training.networks.blocks import replace_silu_with_relu
from mural_training.networks.dkr_yolo.pyramid import REFPN
from mural_training.networks.dkr_yolo.snake import DySnake
from mural_training.networks.dkr_yolo.warehouse import Warehouse, WarehouseConv
from mural_training.networks.mobilenet import build_mobilenet_layers
from mural_training.networks.yolo_mural import STAGE_END_INDEX

SNAKE_STRIDES = (8, 16)  # A snake convolution copies its input 9 times: too costly at stride 4.
STOCK_NECK_START_INDEX = 10
FROZEN_LAYER_COUNT = 3  # The laptop network's low-level layers, whose gradients cost the most.
ANNEALING_FRACTION = 0.1  # The paper anneals over 20 of 200 epochs.


class MotifVariant(ConfigModel):
    """Switches for the modules of the DKR-YOLO paper. The defaults give the paper's network.

    Attributes:
        snake: Dynamic snake convolution in the backbone's bottlenecks at strides 8 and 16.
        warehouse: KernelWarehouse for the backbone's other 3 x 3 kernels after the stem.
        re_fpn: RE-FPN and a depthwise class branch instead of the stock neck and head.
        rfa: Residual feature augmentation within RE-FPN.
        eca: Channel attention within RE-FPN.
        stride_4: A head at stride 4, in addition to those at 8, 16 and 32.
        laptop: A MobileNetV4 backbone, which can start from ImageNet, with a narrower RE-FPN and
            box branch, and ReLU.
    """

    snake: bool = True
    warehouse: bool = True
    re_fpn: bool = True
    rfa: bool = True
    eca: bool = True
    stride_4: bool = True
    laptop: bool = False

    @model_validator(mode="after")
    def _check_laptop(self) -> Self:
        if self.laptop and (self.snake or self.warehouse or not self.re_fpn):
            raise ValueError(
                "the laptop network requires re_fpn = true, snake = false and warehouse = false"
            )
        return self


MOTIF_VARIANTS = {
    "dkr-yolo": MotifVariant(),
    "yolov8n": MotifVariant(snake=False, warehouse=False, re_fpn=False, stride_4=False),
    "dkr-laptop": MotifVariant(snake=False, warehouse=False, stride_4=False, laptop=True),
}


class DepthwiseDetect(Detect):
    legacy = False  # ultralytics overwrites Detect.legacy each time it parses a YAML file.


class DkrYolo(DetectionModel):
    """(B, 3, H, W) RGB in [0, 1] -> boxes in the format of any ultralytics detector."""

    def __init__(
        self, variant: MotifVariant, classes: tuple[str, ...], *, pretrained: bool = False
    ) -> None:
        stock_config = "yolov8n-p2.yaml" if variant.stride_4 else "yolov8n.yaml"
        super().__init__(stock_config, nc=len(classes), verbose=False)
        self.variant, self.classes, self.names = variant, classes, dict(enumerate(classes))
        self.backbone_layer_count = STAGE_END_INDEX[32] + 1
        layers: list[Any] = (
            build_mobilenet_layers(pretrained) if variant.laptop else list(self.model)
        )
        for stride, end in STAGE_END_INDEX.items():
            if variant.snake and stride in SNAKE_STRIDES:
                for bottleneck in layers[end].m:
                    bottleneck.cv2 = DySnake(layers[end].c)
            if variant.warehouse:
                layers[end - 1] = _insert_warehouse(layers[end - 1], layers[end])
        if variant.re_fpn:
            layers = [*layers[:STOCK_NECK_START_INDEX], *self._build_neck_and_head()]
        for index, layer in enumerate(layers):
            layer.i, layer.f, layer.type = index, getattr(layer, "f", -1), type(layer).__name__
            layer.np = sum(parameter.numel() for parameter in layer.parameters())
        self.model: nn.Sequential = nn.Sequential(*layers)
        self.save = list(range(len(layers)))
        if variant.laptop:
            replace_silu_with_relu(self)
            initialize_weights(self.model[self.backbone_layer_count :])
            self.model[:FROZEN_LAYER_COUNT].requires_grad_(False)
        else:
            initialize_weights(self)

    def _build_neck_and_head(self) -> tuple[REFPN, Detect]:
        variant, level_count = self.variant, len(self.stride)
        stage_channels, channels = (
            ((32, 64, 96, 128), 64) if variant.laptop else ((32, 64, 128, 256), 96)
        )
        neck: Any = REFPN(stage_channels[-level_count:], channels, rfa=variant.rfa, eca=variant.eca)
        neck.f = [*list(STAGE_END_INDEX.values())[-level_count:-1], -1]
        head = DepthwiseDetect(len(self.classes), ch=[channels] * level_count)
        if variant.laptop:
            head.cv2 = nn.ModuleList(
                nn.Sequential(
                    Conv(channels, 32), Conv(32, 32, 3), nn.Conv2d(32, 4 * head.reg_max, 1)
                )
                for _ in range(level_count)
            )
        head.stride = self.stride
        head.bias_init()
        return neck, head

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        # The base constructor calls this method before `variant` is set.
        if hasattr(self, "variant") and self.variant.laptop:
            self.model[:FROZEN_LAYER_COUNT].eval()
        return self

    def compute_feature_maps(self, images: Tensor) -> list[Any]:
        """Return a list whose last item is the head's output, as `YoloMural` does."""
        return [self.predict(images)]

    def select_classes(self, classes: tuple[str, ...]) -> None:
        """Remove all other classes from the head, in place."""
        head: Any = self.model[-1]
        indices = [self.classes.index(name) for name in classes]
        for *_, classifier in head.cv3:
            classifier.weight = nn.Parameter(classifier.weight[indices])
            classifier.bias = nn.Parameter(classifier.bias[indices])
        head.nc, self.classes, self.names = len(indices), classes, dict(enumerate(classes))

    @torch.no_grad()
    def anneal_temperature(self, completed_fraction: float) -> None:
        """Set the temperature of every warehouse for `completed_fraction` of the training run."""
        for module in self.modules():
            if isinstance(module, Warehouse):
                module.temperature.fill_(max(1 - completed_fraction / ANNEALING_FRACTION, 0))


def _insert_warehouse(downsampling: Conv, stage: Any) -> WarehouseConv:
    """Make `downsampling` and the convolutions of `stage` share one warehouse.

    Returns:
        The replacement for `downsampling`, which registers the warehouse as its submodule.
    """
    attributes = [
        (bottleneck, name)
        for bottleneck in stage.m
        for name in ("cv1", "cv2")
        if isinstance(getattr(bottleneck, name), Conv)
    ]
    convolutions = [downsampling.conv, *(getattr(*attribute).conv for attribute in attributes)]
    warehouse = Warehouse(convolutions)
    first_layer, *other_layers = (
        WarehouseConv(conv, warehouse, index) for index, conv in enumerate(convolutions)
    )
    for (bottleneck, name), layer in zip(attributes, other_layers, strict=True):
        setattr(bottleneck, name, layer)
    first_layer.warehouse = warehouse
    return first_layer
