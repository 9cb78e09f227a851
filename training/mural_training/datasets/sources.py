"""The input files of a training run, and the paths of the files derived from them."""

from dataclasses import dataclass, field
from pathlib import Path

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".tif", ".tiff", ".bmp", ".webp")


@dataclass(frozen=True)
class SourcePaths:
    """The files that a detector trains on.

    Attributes:
        root: The directory that contains the images.
        datasets: Labelled data sets.
        murals: Real murals, which may have sparse labels.
        held_out: Murals that are scored and not trained on.
        unlabelled: Other paintings, with little damage and no labels.
        picked_labels: Files of points, regions and outlines that a labeller chose.
        random_labels: Files of uniformly random points.
        project_boxes: Motif box files whose image paths are relative to `root`.
        intact: Images of undamaged paintings.
        cracks: Data sets of cracked walls, whose polygons are refined before use.
        holes: Damage masks, white on black.
        textures: Images of bare plaster and rock.
    """

    root: Path
    datasets: list[Path] = field(default_factory=list)
    murals: list[Path] = field(default_factory=list)
    held_out: list[Path] = field(default_factory=list)
    unlabelled: list[Path] = field(default_factory=list)
    picked_labels: list[Path] = field(default_factory=list)
    random_labels: list[Path] = field(default_factory=list)
    project_boxes: list[Path] = field(default_factory=list)
    intact: list[Path] = field(default_factory=list)
    cracks: list[Path] = field(default_factory=list)
    holes: list[Path] = field(default_factory=list)
    textures: list[Path] = field(default_factory=list)


def is_source_image(path: Path) -> bool:
    """Return whether `path` is an image, excluding restoration outputs and macOS's hidden files."""
    is_excluded = ".restored." in path.name or path.name.startswith(".")
    return path.suffix.lower() in IMAGE_SUFFIXES and not is_excluded
