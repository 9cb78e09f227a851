"""YOLO Mural, the damage detector, built on ultralytics' YOLOv10n."""

from typing import Any, Literal, Self

from pydantic import NonNegativeFloat, NonNegativeInt, model_validator
from torch import Tensor, nn
from torch.nn import functional
from ultralytics.nn.modules import Conv, v10Detect
from ultralytics.nn.tasks import DetectionModel
from ultralytics.utils.torch_utils import initialize_weights

from mural_core.inference.onnx_graph import CELL_PX
from mural_training import DAMAGE_CLASSES
from mural_training.config_model import ConfigModel
from mural_training.networks.blocks import (
    FusionBlock,
    PixelHead,
    build_antialias_filter,
    build_light_box_head,
    insert_star_blocks,
    replace_silu_with_relu,
)
from mural_training.networks.context_branch import ContextBranch
from mural_training.networks.mobilenet import build_mobilenet_layers
from mural_training.networks.token_encoder import TokenEncoder

STAGE_END_INDEX = {4: 2, 8: 4, 16: 6, 32: 8}  # stride -> last layer of that backbone stage
STOCK_NECK_START_INDEX = 11
STOCK_STRIDE_8_INDEX, STOCK_STRIDE_16_INDEX = 16, 13
CONTEXT_INDEX = -2  # of the context among the feature maps of a network with an encoder


class DamageVariant(ConfigModel):
    """Switches for the modules of the YOLO Mural paper. The defaults give the paper's network.

    Attributes:
        star_strides: The strides of the backbone stages whose bottlenecks are StarBlock-SimAM.
        rep_gfpn: Whether Efficient-RepGFPN replaces the stock neck.
        inner_ratio: The ratio of Inner-SIoU. 0 selects the stock CIoU.
        laptop: Whether to use MobileNetV4 down to stride 16, which can start from ImageNet, with
            two neck nodes, a light box head and ReLU.
        encoder: The frozen foundation model whose features the laptop network also reads.
        token_px: The side of the square that one of the encoder's tokens covers.
        adapter_rank: The rank of the trainable update to the encoder's layers. 0 is none.
    """

    star_strides: tuple[Literal[4, 8, 16, 32], ...] = (4, 8, 16, 32)
    rep_gfpn: bool = True
    inner_ratio: NonNegativeFloat = 1.15
    laptop: bool = False
    encoder: Literal["dinov2-small", "dinov2-base"] | None = None
    token_px: Literal[16, 32] = 32
    adapter_rank: NonNegativeInt = 0

    @model_validator(mode="after")
    def _check_laptop(self) -> Self:
        if self.laptop and (self.star_strides or not self.rep_gfpn):
            raise ValueError("the laptop network requires rep_gfpn = true and star_strides = []")
        if self.encoder and not self.laptop:
            raise ValueError("encoder requires laptop = true")
        return self


DAMAGE_VARIANTS = {
    "paper": DamageVariant(),
    "yolov10n": DamageVariant(star_strides=(), rep_gfpn=False, inner_ratio=0),
    "laptop": DamageVariant(star_strides=(), laptop=True),
    "foundation": DamageVariant(star_strides=(), laptop=True, encoder="dinov2-small"),
}


class YoloMural(DetectionModel):
    """`forward` returns boxes like any ultralytics detector. `run_both_heads` adds pixel logits."""

    def __init__(
        self,
        variant: DamageVariant,
        classes: tuple[str, ...] = DAMAGE_CLASSES,
        *,
        pretrained: bool = False,
    ) -> None:
        super().__init__("yolov10n.yaml", nc=len(classes), verbose=False)
        self.variant, self.classes, self.names = variant, classes, dict(enumerate(classes))
        for stride in variant.star_strides:
            insert_star_blocks(self.model[STAGE_END_INDEX[stride]])
        self.stride_8_index, self.stride_16_index = STOCK_STRIDE_8_INDEX, STOCK_STRIDE_16_INDEX
        self.backbone_layer_count = STAGE_END_INDEX[16 if variant.laptop else 32] + 1
        if variant.rep_gfpn:
            self.model: nn.Sequential = self.model[
                : 0 if variant.laptop else STOCK_NECK_START_INDEX
            ]
            sources, head = (
                self._add_laptop_layers(pretrained) if variant.laptop else self._add_neck()
            )
            self.stride: Tensor = self.stride[-len(sources) :]
            head.stride = self.stride
            head.bias_init()
            self._add_layer(sources, head)
        self.pixel_head = PixelHead(32, 64, len(classes))
        if variant.laptop:
            replace_silu_with_relu(self)
        self.context_branch = None
        if variant.encoder:
            encoder = TokenEncoder(variant.encoder, variant.token_px, variant.adapter_rank)
            self.context_branch = ContextBranch(encoder, 96, classes)
        initialize_weights(self)
        self.end2end = True

    def _add_layer(self, sources: int | list[int], module: Any) -> int:
        """Append `module`, whose input is the output of the layers `sources`. Return its index."""
        module.i, module.f, module.type = len(self.model), sources, type(module).__name__
        module.np = sum(parameter.numel() for parameter in module.parameters())
        self.model.append(module)
        self.save = list(range(len(self.model)))
        return module.i

    def _add_downsampling(self, source: int, channels: int) -> int:
        return self._add_layer(source, Conv(channels, channels, 3, 2))

    def _add_upsampling(self, source: int, mode: str = "nearest") -> int:
        return self._add_layer(source, nn.Upsample(scale_factor=2.0, mode=mode))

    def _add_neck(self) -> tuple[list[int], v10Detect]:
        """Append Efficient-RepGFPN. Return the input layers of the box head, and the head."""
        add, downsample, upsample = self._add_layer, self._add_downsampling, self._add_upsampling
        backbone_end = len(self.model) - 1
        inner_32 = add([backbone_end, downsample(6, 128)], FusionBlock(256 + 128, 128))
        inner_16 = add([6, downsample(4, 64), upsample(inner_32)], FusionBlock(128 + 64 + 128, 96))
        output_8 = add([4, upsample(inner_16)], FusionBlock(64 + 96, 64))
        output_16 = add([inner_16, downsample(output_8, 64)], FusionBlock(96 + 64, 128))
        output_32 = add(
            [inner_32, downsample(inner_16, 96), downsample(output_16, 128)],
            FusionBlock(128 + 96 + 128, 128),
        )
        self.stride_8_index, self.stride_16_index = output_8, inner_16
        return [output_8, output_16, output_32], v10Detect(len(self.classes), ch=(64, 128, 128))

    def _add_laptop_layers(self, pretrained: bool) -> tuple[list[int], v10Detect]:
        """Append the laptop backbone and neck. Return the box head's input layers, and the head.

        The pixel head does not depend on a stride-32 map. Such a map overfits the training walls,
        and its receptive field exceeds the tile overlap.
        """
        layers: Any = build_mobilenet_layers(pretrained)[: self.backbone_layer_count]
        layers[3] = nn.Sequential(build_antialias_filter(32), layers[3])
        layers[5][0].dw_mid = nn.Sequential(build_antialias_filter(192), layers[5][0].dw_mid)
        for layer in layers:
            self._add_layer(-1, layer)
        downsampled = self._add_downsampling(self._add_layer(4, build_antialias_filter(64)), 64)
        self.stride_16_index = self._add_layer([6, downsampled], FusionBlock(96 + 64, 96, depth=2))
        upsampled = self._add_upsampling(self.stride_16_index, "bilinear")
        self.stride_8_index = self._add_layer([4, upsampled], FusionBlock(64 + 96, 64))
        sources = [self.stride_16_index, self._add_downsampling(self.stride_16_index, 96)]
        return sources, build_light_box_head(len(self.classes), (96, 96))

    def compute_context(self, images: Tensor) -> Tensor | None:
        """Return the output of the context branch, or None if the network has no encoder."""
        branch = self.context_branch
        return branch(branch.encoder(images)) if branch else None

    def compute_feature_maps(self, images: Tensor, context: Tensor | None = None) -> list[Any]:
        """Return the output of every layer. The last item is the output of the box head.

        With an encoder, `context` is computed unless it is given, and is returned at
        `CONTEXT_INDEX`.
        """
        context = self.compute_context(images) if context is None else context
        outputs: list[Any] = []
        for layer in self.model:
            sources: Any = layer.f
            if isinstance(sources, int):
                outputs.append(layer(outputs[sources] if outputs else images))
            else:
                outputs.append(layer([outputs[source] for source in sources]))
            if context is not None and len(outputs) - 1 == self.stride_16_index:
                outputs[-1] = outputs[-1] + context[:, : -len(self.classes)]
        return outputs if context is None else [*outputs[:-1], context, outputs[-1]]

    def compute_cell_features(self, feature_maps: list[Any]) -> Tensor:
        """Return the pixel head's last hidden features, at stride 4."""
        stride_4, stride_8 = feature_maps[STAGE_END_INDEX[4]], feature_maps[self.stride_8_index]
        return self.pixel_head.compute_cell_features(stride_4, stride_8)

    def compute_cell_logits(self, feature_maps: list[Any], cell_features: Tensor) -> Tensor:
        """Return (B, classes x 16, H / 4, W / 4): the logits of each cell's 4 x 4 pixels."""
        logits = self.pixel_head.logits(cell_features)
        if self.context_branch is None:
            return logits
        coarse = feature_maps[CONTEXT_INDEX][:, -len(self.classes) :]
        return logits + self.context_branch.enlarge_logits(coarse)

    def compute_pixel_logits(self, feature_maps: list[Any]) -> Tensor:
        """Return (B, classes, H, W) logits."""
        cell_logits = self.compute_cell_logits(
            feature_maps, self.compute_cell_features(feature_maps)
        )
        return functional.pixel_shuffle(cell_logits, CELL_PX)

    def run_both_heads(self, images: Tensor) -> tuple[Any, Tensor]:
        """(B, 3, H, W) RGB in [0, 1] -> the box head's output, and (B, classes, H, W) logits."""
        feature_maps = self.compute_feature_maps(images)
        return feature_maps[-1], self.compute_pixel_logits(feature_maps)
