"""Restoration of one mosaic: from its holes to the restored raster and its mask."""

import logging
from contextlib import ExitStack, closing
from importlib.metadata import version
from pathlib import Path

import numpy as np
import rasterio
from rasterio.enums import ColorInterp, Resampling
from rasterio.errors import RasterioError
from rasterio.windows import Window

from mural_core.base.errors import MuralError, ReconstructionError, log_note
from mural_core.base.i18n import localize
from mural_core.base.progress import ProgressCallback
from mural_core.raster.mosaic import (
    RECONSTRUCTION_TAG,
    RECONSTRUCTION_TAG_VALUE,
    Mosaic,
    open_mosaic,
)
from mural_core.raster.orientation import UPRIGHT
from mural_core.workflows.restoration.inpainting import count_tiles, inpaint_raster
from mural_core.workflows.restoration.masked_raster import MaskedRaster
from mural_core.workflows.restoration.masks import HoleSource, MaskHoleSource, get_relative_window
from mural_core.workflows.restoration.model import InpaintingModel
from mural_core.workflows.restoration.output_paths import (
    FINGERPRINT_TAG,
    OUTPUT_DIRECTORY_HINT,
    SOURCE_TAG,
    RestorationPaths,
    lock_work_directory,
    move_raster,
)
from mural_core.workflows.restoration.raster_writer import (
    OUTPUT_COMPRESSION,
    add_overviews,
    create_tiff_like,
    get_georeferencing_profile,
    write_inpainted_window,
    write_tiled_copy,
)
from mural_core.workflows.restoration.results import RestorationResult
from mural_core.workflows.restoration.tiff_files import (
    TEMPORARY_COMPRESSION,
    add_orientation_tag,
    create_tiff,
    verify_tiff_blocks,
)

logger = logging.getLogger(__name__)


def _build_tags(mosaic: Mosaic, model: InpaintingModel, hole_description: str) -> dict[str, str]:
    return {
        RECONSTRUCTION_TAG: RECONSTRUCTION_TAG_VALUE,
        SOURCE_TAG: mosaic.path.name,
        FINGERPRINT_TAG: mosaic.compute_fingerprint(),
        "MURAL_SURVEY_MODEL": model.name,
        "MURAL_SURVEY_MODEL_SHA256": model.checksum,
        "MURAL_SURVEY_HOLES": hole_description,
        "TIFFTAG_SOFTWARE": f"Mural Survey {version('mural-survey')}",
        # Image editors show this tag and none of the others.
        "TIFFTAG_IMAGEDESCRIPTION": (
            f"A {RECONSTRUCTION_TAG_VALUE}, not evidence: the damage is filled."
        ),
    }


def _open_masked_raster(
    mosaic: Mosaic, extent: Window, holes: HoleSource, work_directory: Path, open_files: ExitStack
) -> MaskedRaster:
    labels_path = work_directory / "labels.tif"
    with create_tiff(labels_path, extent.width, extent.height, **TEMPORARY_COMPRESSION) as file:
        for window, labels in holes.iter_labels(extent):
            file.write(labels, 1, window=get_relative_window(window, extent))
    dataset = mosaic.dataset
    is_full_extent = (extent.height, extent.width) == dataset.shape
    is_tiled = dataset.driver == "GTiff" and dataset.profile["tiled"]
    has_palette = ColorInterp.palette in dataset.colorinterp
    if not (is_full_extent and is_tiled) or has_palette:
        write_tiled_copy(mosaic, extent, copy_path := work_directory / "original.tif")
        mosaic = open_files.enter_context(open_mosaic(copy_path))
    return MaskedRaster(mosaic, open_files.enter_context(open_mosaic(labels_path)).dataset)


def _write_rasters(
    raster: MaskedRaster,
    model: InpaintingModel,
    tags: dict[str, str],
    paths: RestorationPaths,
    progress: ProgressCallback | None,
) -> int:
    """Write the rasters at `paths`, which are in the work directory, and count the hole pixels."""
    dataset, filled_px = raster.mosaic.dataset, 0
    extent = Window(0, 0, dataset.width, dataset.height)
    mask_profile = get_georeferencing_profile(dataset, extent) | OUTPUT_COMPRESSION
    tile_count = count_tiles(extent.width, extent.height, model)
    with (
        create_tiff_like(raster.mosaic, extent, paths.restored, **OUTPUT_COMPRESSION) as image_file,
        create_tiff(paths.mask, extent.width, extent.height, **mask_profile) as mask_file,
        closing(inpaint_raster(raster, model, paths.restored.parent)) as results,
    ):
        image_file.update_tags(**tags)
        mask_content = f"{RECONSTRUCTION_TAG_VALUE} mask: 255 is invented"
        mask_file.update_tags(**tags | {RECONSTRUCTION_TAG: mask_content})
        for completed_count, result in enumerate(results, 1):
            write_inpainted_window(image_file, raster.mosaic, result)
            mask_file.write(result.hole_mask * np.uint8(255), 1, window=result.window)
            filled_px += int(result.hole_mask.sum())
            if progress:
                progress(completed_count, tile_count)
        # The mean of two's complement chroma values is not their mean chroma.
        is_lab = raster.mosaic.reader.encoding.model.is_lab
        add_overviews(image_file, Resampling.nearest if is_lab else Resampling.average)
        # RMS resampling keeps a hairline visible at more overview levels than the mean does.
        add_overviews(mask_file, Resampling.rms)
    return filled_px


def restore_mosaic(
    mosaic: Mosaic,
    holes: HoleSource,
    hole_description: str,
    paths: RestorationPaths,
    model: InpaintingModel,
    progress: ProgressCallback | None = None,
    extent: Window | None = None,
) -> RestorationResult:
    """Inpaint `holes` in `mosaic`. The files at `paths` are replaced only on success.

    Args:
        hole_description: The value of the tag `MURAL_SURVEY_HOLES`.
        extent: The window to restore, by default the whole mosaic.

    Raises:
        MuralError: `mosaic` is itself a reconstruction, or `paths` cannot be written.
    """
    if mosaic.is_reconstruction:
        raise ReconstructionError(
            "already_restored",
            localize(
                "{path} is already a virtual reconstruction. Restore the original.",
                path=mosaic.path,
            ),
        )
    paths.check_targets()
    extent = extent or Window(0, 0, mosaic.width, mosaic.height)
    with lock_work_directory(paths) as directory, rasterio.Env(GDAL_TIFF_INTERNAL_MASK=True):
        temporary_paths = RestorationPaths(
            paths.source, directory / "restored.tif", directory / "mask.tif"
        )
        try:
            with ExitStack() as open_files:
                raster = _open_masked_raster(mosaic, extent, holes, directory, open_files)
                tags = _build_tags(mosaic, model, hole_description)
                filled_px = _write_rasters(raster, model, tags, temporary_paths, progress)
            for path in (temporary_paths.restored, temporary_paths.mask):
                verify_tiff_blocks(path)
                if mosaic.orientation != UPRIGHT:
                    add_orientation_tag(path, mosaic.orientation.exif_value)
        except RasterioError as error:
            raise MuralError(
                "restoration_write_failed",
                localize(
                    "{path} could not be written ({reason}). Free some space on its disk.",
                    path=paths.restored,
                    reason=str(error.__cause__ or error),
                ),
                option_hint=OUTPUT_DIRECTORY_HINT,
            ) from error
        paths.check_targets()  # a file may have appeared during a long run
        move_raster(temporary_paths.mask, paths.mask)
        move_raster(temporary_paths.restored, paths.restored)
    return RestorationResult(paths, filled_px, extent.width * extent.height)


def restore_image(
    image_path: Path,
    mask_path: Path,
    model: InpaintingModel,
    output_directory: Path | None = None,
    dilation_px: int = 0,
    progress: ProgressCallback | None = None,
) -> RestorationResult:
    """Inpaint an image wherever the mask, dilated by `dilation_px`, is non-zero."""
    with open_mosaic(image_path) as mosaic:
        size_px = mosaic.width, mosaic.height
        holes = MaskHoleSource(mask_path, size_px, dilation_px, mosaic.orientation)
        description = f"the mask {mask_path.name}, grown by {dilation_px} px"
        paths = RestorationPaths.from_source(image_path, output_directory)
        result = restore_mosaic(mosaic, holes, description, paths, model, progress)
    if not result.filled_px:
        message = localize(
            "Mask {mask} marks no hole in {image}. Holes must be white on a black background.",
            mask=mask_path,
            image=image_path.name,
        )
        log_note(logger, "empty_hole_mask", message)
    return result
