"""Selection of a generator's architecture and size."""

from typing import Annotated, Literal

from pydantic import Field, PositiveInt
from torch import nn

from mural_training.config_model import ConfigModel
from mural_training.networks.aot_gan.generator import PaperGenerator
from mural_training.networks.aot_gan.laptop import LaptopGenerator

GENERATOR_CLASSES = {"paper": PaperGenerator, "laptop": LaptopGenerator}


class GeneratorConfig(ConfigModel):
    """The architecture of a generator, and the channel count and number of its AOT blocks."""

    name: Literal["paper", "laptop"]
    channels: Annotated[PositiveInt, Field(alias="width", multiple_of=4)]
    block_count: Annotated[PositiveInt, Field(alias="blocks")]

    def build_generator(self) -> nn.Module:
        return GENERATOR_CLASSES[self.name](self.channels, self.block_count)
