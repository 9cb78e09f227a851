"""The recipe of a damage or motif detector. docs/training.md lists its keys."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    Field,
    NonNegativeFloat,
    PositiveInt,
    ValidationInfo,
    field_validator,
    model_validator,
)

from mural_core.base.errors import MuralError
from mural_core.base.i18n import localize
from mural_core.inference.metadata import validate_tiling
from mural_training import DAMAGE_CLASSES
from mural_training.config_model import ConfigModel
from mural_training.datasets.sources import SourcePaths
from mural_training.networks.dkr_yolo.network import MotifVariant
from mural_training.networks.registry import NAMED_VARIANTS, DetectorVariant
from mural_training.recipes.loader import Recipe, Stage, load_recipe

SourceKind = Literal["sets", "murals", "unlabelled", "sound", "cracks", "own_boxes"]
DEFAULT_NETWORK_NAME = "paper"


class DetectionStage(Stage):
    """A stage of detector training. The learning rate follows a cosine.

    Attributes:
        zoom_range: The range of scale factors applied to an image.
        ignore_range: Pixels whose target probability is in this range are excluded from the loss.
        damage_weight: The weight of a damaged pixel relative to an intact one.
        box_weight: The weight of the box losses relative to the pixel loss.
        backbone_rate_factor: The backbone's learning rate, as a multiple of the stage's.
        copy_paste_fraction: The fraction of crops that get synthetic damage.
        colour_jitter: The strength of random tint and saturation changes.
        hue_std_radians: The standard deviation of the hue rotation that half of the crops get.
        shift_weight: The weight of the consistency loss between a crop and a shifted copy.
        label_weight: The weight of the sparse labels on murals, relative to the dense targets.
        anchor_fraction: The fraction of mural crops that are placed on a label.
        patch_px: If not 0, the convolutional network sees only a patch of this size of each crop.
        crop_reuse: With `patch_px`, the mean number of patches that are taken from one crop.
    """

    zoom_range: Annotated[tuple[float, float], Field(alias="zoom")] = (0.55, 2.0)
    ignore_range: Annotated[tuple[float, float], Field(alias="doubtful")] = (0.35, 0.65)
    damage_weight: float = 1.0
    box_weight: float = 0.02
    backbone_rate_factor: Annotated[float, Field(alias="backbone_rate")] = 1.0
    copy_paste_fraction: Annotated[float, Field(alias="transplants")] = 0.0
    colour_jitter: Annotated[float, Field(alias="colour_change")] = 1.0
    hue_std_radians: Annotated[float, Field(alias="hue_turn")] = 0.0
    shift_weight: float = 0.0
    label_weight: NonNegativeFloat = 1.0
    anchor_fraction: NonNegativeFloat = 0.6
    patch_px: Annotated[int, Field(ge=0, multiple_of=32)] = 0
    crop_reuse: PositiveInt = 6

    @model_validator(mode="after")
    def _check_patch(self) -> Self:
        if self.patch_px > self.crop_px:
            raise ValueError(f"patch_px = {self.patch_px} exceeds crop_px = {self.crop_px}")
        return self

    @field_validator("ignore_range")
    @classmethod
    def _check_ignore_range(cls, bounds: tuple[float, float]) -> tuple[float, float]:
        if not bounds[0] < 0.5 < bounds[1]:
            raise ValueError("the range must contain 0.5, the value of unlabelled pixels")
        return bounds


class ModelSettings(ConfigModel):
    """The inference settings stored in a model's ONNX metadata. docs/models.md describes them."""

    name: str = "YOLO Mural"
    tile_px: Annotated[PositiveInt, Field(multiple_of=32)] = 640
    margin_px: int = 0
    overlap_px: int = 64
    threshold: float = 0.5
    confidence: float = 0.5
    min_area_px: int = 16
    gaps_px: dict[str, int] = Field(default_factory=dict)
    logit_bias: Annotated[dict[str, float], Field(alias="lean")] = Field(default_factory=dict)
    outlines: bool = True
    int8: bool = True

    @model_validator(mode="after")
    def _check_tiling(self) -> Self:
        validate_tiling(self.tile_px, self.margin_px, self.overlap_px)
        return self


class MotifAugmentation(ConfigModel):
    """How motif crops are sampled. The defaults are the DKR-YOLO paper's.

    Attributes:
        centred_fraction: The fraction of crops that are centred on one motif. The others show the
            image fitted to the crop, scaled by the stage's zoom and shifted by up to 10%.
        collage_fraction: The fraction of crops whose empty area is filled from other images.
        filter_fraction: The fraction of crops that get the paper's image filters.
        use_degradation: Whether simulated degradation replaces the paper's HSV jitter.
        rotation_std_degrees: The standard deviation of the rotation.
        log_aspect_std: The standard deviation of the logarithm of the aspect ratio.
    """

    centred_fraction: Annotated[float, Field(alias="on_motif")] = 0.0
    collage_fraction: Annotated[float, Field(alias="collage")] = 0.0
    filter_fraction: Annotated[float, Field(alias="filtered")] = 0.5
    use_degradation: Annotated[bool, Field(alias="aged")] = False
    rotation_std_degrees: Annotated[float, Field(alias="tilt_degrees")] = 0.0
    log_aspect_std: Annotated[float, Field(alias="stretch")] = 0.0


@dataclass(frozen=True)
class _BaseDirectories:
    data_root: Path
    recipe_directory: Path
    fold: str | None


class _SourcePatterns(ConfigModel):
    """The `[data]` table. Its fields have the names of the recipe keys."""

    sets: tuple[str, ...] = ()
    murals: tuple[str, ...] = ()
    probes: tuple[str, ...] = ()
    own_labels: tuple[str, ...] = ()
    random_points: tuple[str, ...] = ()
    own_random_points: tuple[str, ...] = ()
    unlabelled: tuple[str, ...] = ()
    own_boxes: tuple[str, ...] = ()
    sound: tuple[str, ...] = ()
    cracks: tuple[str, ...] = ()
    holes: tuple[str, ...] = ()
    textures: tuple[str, ...] = ()
    left_out: tuple[str, ...] = ()
    folds: dict[str, tuple[str, ...]] = Field(default_factory=dict)

    def _select_fold(self, murals: list[Path], fold: str | None) -> list[Path]:
        """Return the murals of `fold`. A mural belongs to the first fold that matches it."""
        if fold is None:
            return []
        if fold not in self.folds:
            raise ValueError(f"folds has no '{fold}', only: {', '.join(self.folds)}")

        def find_fold(path: Path) -> str | None:
            return next((k for k, v in self.folds.items() if any(map(path.match, v))), None)

        if not (selected := [path for path in murals if find_fold(path) == fold]):
            raise ValueError(f"folds.{fold} matches no mural that earlier folds do not match")
        return selected

    def resolve_paths(self, directories: _BaseDirectories) -> SourcePaths:
        root = directories.data_root
        excluded = {path for pattern in self.left_out for path in root.glob(pattern)}

        def expand_patterns(patterns: tuple[str, ...]) -> list[Path]:
            paths = (path for pattern in patterns for path in _find_matches(root, pattern))
            return [path for path in paths if path not in excluded]

        def resolve_names(names: tuple[str, ...]) -> list[Path]:
            return [directories.recipe_directory / name for name in names]

        murals = expand_patterns(self.murals)
        held_out = self._select_fold(murals, directories.fold)
        excluded.update(held_out)
        return SourcePaths(
            root,
            datasets=expand_patterns(self.sets),
            murals=[path for path in murals if path not in held_out],
            held_out=held_out,
            unlabelled=[path for path in expand_patterns(self.unlabelled) if path not in murals],
            picked_labels=expand_patterns(self.probes) + resolve_names(self.own_labels),
            random_labels=expand_patterns(self.random_points)
            + resolve_names(self.own_random_points),
            project_boxes=resolve_names(self.own_boxes),
            intact=expand_patterns(self.sound),
            cracks=expand_patterns(self.cracks),
            holes=expand_patterns(self.holes),
            textures=expand_patterns(self.textures),
        )


def _find_matches(root: Path, pattern: str) -> list[Path]:
    if paths := [root] if pattern == "." else sorted(root.glob(pattern)):
        return paths
    raise MuralError(
        "recipe_pattern_unmatched",
        localize(
            "No file in {root} matches {pattern}. Check --data and the recipe's [data] table.",
            root=root,
            pattern=pattern,
        ),
    )


class DetectionRecipe(Recipe):
    """The data, network and schedule of a detector.

    Attributes:
        classes: The model's classes. If empty, a motif model takes those of its data sets.
        class_mapping: The model's class, or `ignore`, for each class name in the data.
        mix: The sampling weight of each kind of source. See `source_weights`.
        motif_augmentation: Applies to motif networks only.
        exported_classes: If not empty, the only classes that an exported motif model keeps.
        teacher_zooms: The scale factor of each view that a teacher's labels are averaged over.
    """

    classes: tuple[str, ...] = DAMAGE_CLASSES
    class_mapping: Annotated[dict[str, str], Field(alias="rename")] = Field(default_factory=dict)
    sources: Annotated[SourcePaths, Field(alias="data")]
    mix: dict[SourceKind, NonNegativeFloat] | None = None
    variant: Annotated[DetectorVariant, Field(alias="network")] = NAMED_VARIANTS[
        DEFAULT_NETWORK_NAME
    ]
    settings: Annotated[ModelSettings, Field(alias="model")] = ModelSettings()
    stages: Annotated[list[DetectionStage], Field(min_length=1)]
    motif_augmentation: Annotated[MotifAugmentation, Field(alias="views")] = MotifAugmentation()
    exported_classes: Annotated[tuple[str, ...], Field(alias="exported")] = ()
    teacher_zooms: Annotated[tuple[float, ...], Field(min_length=1)] = (1.0,)

    @property
    def is_mural_recipe(self) -> bool:
        """Whether the network learns from sparse labels on murals, and not from data sets."""
        return "murals" in self.source_weights

    @property
    def is_motif_recipe(self) -> bool:
        return isinstance(self.variant, MotifVariant)

    @property
    def source_weights(self) -> dict[SourceKind, float]:
        """`mix`, or by default a weight of 1 for each kind of source that has files."""
        return dict.fromkeys(self._list_source_kinds(), 1.0) if self.mix is None else self.mix

    def _list_source_kinds(self) -> list[SourceKind]:
        paths_by_kind: dict[SourceKind, list[Path]] = {
            "sets": self.sources.datasets,
            "murals": self.sources.murals,
            "unlabelled": self.sources.unlabelled,
            "sound": self.sources.intact,
            "cracks": self.sources.cracks,
            "own_boxes": self.sources.project_boxes,
        }
        return [kind for kind, paths in paths_by_kind.items() if paths]

    @model_validator(mode="before")
    @classmethod
    def _apply_stage_defaults(cls, table: dict[str, Any]) -> dict[str, Any]:
        table = dict(table)
        defaults = table.pop("all_stages", {})
        if defaults and "stages" in table:
            try:
                table["stages"] = [defaults | stage for stage in table["stages"]]
            except TypeError:
                raise ValueError(
                    "all_stages must be a table, and stages a list of tables"
                ) from None
        return table

    @field_validator("sources", mode="plain")
    @classmethod
    def _resolve_sources(cls, table: Any, info: ValidationInfo) -> SourcePaths:
        assert isinstance(info.context, _BaseDirectories)
        return _SourcePatterns.from_table(table).resolve_paths(info.context)

    @field_validator("variant", mode="plain")
    @classmethod
    def _resolve_variant(cls, table: Any) -> DetectorVariant:
        if not isinstance(table, dict):
            raise ValueError("expected a table")
        overrides = dict(table)
        name = str(overrides.pop("name", DEFAULT_NETWORK_NAME))
        if not (variant := NAMED_VARIANTS.get(name)):
            raise ValueError(f"name '{name}' is not one of {', '.join(NAMED_VARIANTS)}")
        return variant.from_table(variant.to_table() | overrides)

    @model_validator(mode="after")
    def _check_sources(self) -> Self:
        if not self.source_weights:
            raise ValueError("[data] and [mix] need one of sets, murals, cracks, own_boxes")
        if empty_kinds := set(self.source_weights) - set(self._list_source_kinds()):
            raise ValueError(f"[mix] has {', '.join(sorted(empty_kinds))}, which [data] lacks")
        if self.is_mural_recipe and "sets" in self.source_weights:
            raise ValueError(
                "[mix] has murals and sets: train on one, then on the other with --start"
            )
        return self

    @model_validator(mode="after")
    def _check_mural_options(self) -> Self:
        sources = self.sources
        if not self.is_mural_recipe:
            is_used_by_option = {
                "sound": "sound" in self.source_weights,
                "unlabelled": "unlabelled" in self.source_weights,
                "transplants": any(stage.copy_paste_fraction for stage in self.stages),
                "patch_px": any(stage.patch_px for stage in self.stages),
                "--hold-out": bool(sources.held_out),
            }
            if options := [key for key, is_used in is_used_by_option.items() if is_used]:
                raise ValueError(f"[mix] must have murals to use {', '.join(options)}")
            return self
        adapter_rank = 0 if isinstance(self.variant, MotifVariant) else self.variant.adapter_rank
        if adapter_rank and any(stage.patch_px for stage in self.stages):
            raise ValueError(
                "patch_px reuses the encoder's tokens, so it requires adapter_rank = 0"
            )
        required = {"cracks": sources.cracks, "holes": sources.holes, "textures": sources.textures}
        if missing := [key for key, paths in required.items() if not paths]:
            raise ValueError(f"murals require {', '.join(missing)} in [data]")
        return self

    @model_validator(mode="after")
    def _check_classes(self) -> Self:
        kinds = set(self.source_weights)
        if self.is_motif_recipe:
            if not kinds <= {"sets", "own_boxes"}:
                raise ValueError("a motif network trains on sets and own_boxes only")
            if unknown := sorted(set(self.exported_classes) - set(self.classes)):
                raise ValueError(f"exported has {', '.join(unknown)}, which classes lacks")
        elif "own_boxes" in kinds:
            raise ValueError("a damage network cannot train on own_boxes")
        elif not self.classes:
            raise ValueError("classes must not be empty for a damage network")
        elif kinds != {"sets"} and self.classes != DAMAGE_CLASSES:
            raise ValueError(f"classes must be {list(DAMAGE_CLASSES)} unless [mix] has only sets")
        return self


def load_detection_recipe(path: Path, data_root: Path, fold: str | None = None) -> DetectionRecipe:
    """Read the recipe at `path`, and expand its file patterns under `data_root`.

    `fold` names the entry of `[data.folds]` whose murals are held out.

    Raises:
        MuralError: The recipe is invalid, or a pattern matches no file.
    """
    return load_recipe(path, DetectionRecipe, _BaseDirectories(data_root, path.parent, fold))
