"""The recipe of a restoration model. docs/restoration-model.md lists its keys."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from mural_core.base.errors import MuralError
from mural_core.base.i18n import localize
from mural_training.config_model import ConfigModel
from mural_training.datasets.sources import is_source_image
from mural_training.networks.aot_gan.config import GeneratorConfig
from mural_training.recipes.loader import Recipe, Stage, load_recipe

GeneratorLoss = Literal["l1", "rms", "perceptual", "style", "adversarial"]
Fraction = Annotated[float, Field(ge=0, lt=1)]


class InpaintingStage(Stage):
    """A stage of generator training. The learning rate changes linearly."""

    crop_px: Annotated[int, Field(ge=64, multiple_of=32)]
    loss_weights: Annotated[dict[GeneratorLoss, float], Field(alias="losses", min_length=1)]

    @property
    def has_only_pixel_losses(self) -> bool:
        return set(self.loss_weights) <= {"l1", "rms"}

    @property
    def has_feature_losses(self) -> bool:
        return not {"perceptual", "style"}.isdisjoint(self.loss_weights)


class FeatureLossConfig(ConfigModel):
    """A timm network, and the layers that the perceptual and style losses compare."""

    network: str
    perceptual_layers: Annotated[list[str], Field(alias="perceptual")]
    style_layers: Annotated[list[str], Field(alias="style")]
    pretrained: bool = True


class DiscriminatorConfig(ConfigModel):
    """The discriminator's base channel count, the blur of its soft mask, and its learning rate."""

    channels: Annotated[PositiveInt, Field(alias="width")] = 64
    blur_px: PositiveFloat = 10
    learning_rate: Annotated[float, Field(alias="rate")] = 1e-4


class InpaintingData(ConfigModel):
    """Glob patterns of the training images.

    Attributes:
        murals: Images that may contain damage.
        intact: Images of undamaged paintings, which are never used for evaluation.
        holes: Damage masks, white on black. If empty, the damage in `murals` is used.
        excluded: Files to remove from the matches of the other patterns.
        held_out_fraction: The fraction of `murals` and `holes` reserved for evaluation.
        intact_fraction: The fraction of crops sampled from `intact`.
    """

    murals: tuple[str, ...]
    intact: Annotated[tuple[str, ...], Field(alias="sound")] = ()
    holes: tuple[str, ...] = ()
    excluded: Annotated[tuple[str, ...], Field(alias="left_out")] = ()
    held_out_fraction: Annotated[Fraction, Field(alias="held_out")] = 0.1
    intact_fraction: Annotated[Fraction, Field(alias="sound_share")] = 0.2

    def find_images(self, root: Path, patterns: tuple[str, ...]) -> list[Path]:
        """Return the sorted images under `root` that match `patterns` and are not excluded.

        Raises:
            MuralError: A pattern matches no image.
        """
        excluded_paths = {path for pattern in self.excluded for path in root.glob(pattern)}
        paths: set[Path] = set()
        for pattern in patterns:
            if not (matches := set(filter(is_source_image, root.glob(pattern)))):
                raise MuralError(
                    "recipe_pattern_unmatched",
                    localize(
                        "No image in {root} matches {pattern}. Check --data.",
                        root=root,
                        pattern=pattern,
                    ),
                )
            paths |= matches
        return sorted(paths - excluded_paths)


class InpaintingRecipe(Recipe):
    """The data, networks, losses and schedule of a restoration model.

    Attributes:
        optimizer: `adam` as in the paper, or `muon`, which converges in fewer steps.
        interpolation_weight: The weight, in the final generator, of the parameters from the end
            of the last stage that has only pixel losses.
    """

    optimizer: Annotated[Literal["adam", "muon"], Field(alias="optimiser")]
    data: InpaintingData
    generator: GeneratorConfig
    discriminator: DiscriminatorConfig = DiscriminatorConfig()
    features: FeatureLossConfig
    stages: list[InpaintingStage] = Field(default_factory=list)
    interpolation_weight: Annotated[Fraction, Field(alias="plain_share")] = 0

    @model_validator(mode="after")
    def _check_interpolation(self) -> Self:
        if self.interpolation_weight and not (self.stages and self.stages[0].has_only_pixel_losses):
            raise ValueError("plain_share requires a first stage with only the l1 and rms losses")
        return self


def load_inpainting_recipe(path: Path) -> InpaintingRecipe:
    """Read the recipe at `path`, or raise MuralError if it is invalid."""
    return load_recipe(path, InpaintingRecipe)
