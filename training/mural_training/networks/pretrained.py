"""Names of the pretrained timm models. This module must import without torch."""

MOBILENET_NAME = "mobilenetv4_conv_small.e2400_r224_in1k"
ENCODER_NAMES = {
    "dinov2-small": "vit_small_patch14_reg4_dinov2.lvd142m",
    "dinov2-base": "vit_base_patch14_reg4_dinov2.lvd142m",
}

PRETRAINED_MODELS = (MOBILENET_NAME, ENCODER_NAMES["dinov2-small"])
"""The models that `make weights` downloads, so that the tests run offline."""
