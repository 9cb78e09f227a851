"""Motif thumbnails, and a self-contained HTML page that links each to its box on the wall."""

import base64
import io
import logging
from collections import defaultdict
from collections.abc import Iterator
from html import escape
from pathlib import Path

import numpy as np
from PIL import Image
from rasterio.windows import Window

from mural_core.base.constants import SOFTWARE_NAME
from mural_core.base.errors import MuralError, log_note
from mural_core.base.i18n import localize, localize_site_name
from mural_core.base.paths import write_atomically
from mural_core.base.progress import ProgressCallback
from mural_core.catalog.connection import check_writable
from mural_core.catalog.surveys import open_surveyed_mosaic
from mural_core.geometry.operations import apply_affine
from mural_core.raster.mosaic import Mosaic
from mural_core.raster.orientation import Orientation
from mural_core.reports.labels import STATUS_LABELS
from mural_core.workflows.motifs.search import MotifMatch

logger = logging.getLogger(__name__)

THUMBNAIL_SIZE_PX, WALL_IMAGE_SIZE_PX, MARGIN_FRACTION = 192, 1200, 0.1
_GENERATOR_TAG = f'<meta name="generator" content="{SOFTWARE_NAME}">'
_STYLESHEET = """
body { font: 14px sans-serif; margin: 2em }
figure { display: inline-block; margin: 6px; width: 192px; vertical-align: top }
figure img { width: 192px; height: 192px; object-fit: contain; background: #eee }
.wall { position: relative; width: fit-content }
.wall img { display: block; max-width: 100% }
.wall a { position: absolute; outline: 1px solid #fff; scroll-margin: 40vh }
.wall a:target { outline: 4px solid #f0f }
"""


def create_thumbnails(
    matches: list[MotifMatch], progress: ProgressCallback | None = None
) -> list[str]:
    """Return a base64 JPEG per match, or "" if its mosaic is missing or its box is outside it."""
    thumbnails, completed_count = [""] * len(matches), 0
    for mosaic, indices in _iter_wall_mosaics(matches):
        for index in indices:
            low, high = np.reshape(matches[index].motif.box_px.bounds, (2, 2))
            margin = MARGIN_FRACTION * (high - low)
            corners = [np.floor(low - margin), np.ceil(high + margin)]
            low, high = np.clip(corners, 0, (mosaic.width, mosaic.height)).astype(int)
            if (high > low).all():
                window = Window(*low, *high - low)
                thumbnails[index] = _encode_jpeg(mosaic, matches[index], window, THUMBNAIL_SIZE_PX)
            completed_count += 1
            if progress:
                progress(completed_count, len(matches))
    return thumbnails


def check_gallery_path(output_path: Path) -> None:
    """Raise `MuralError` unless `output_path` is a writable HTML path, new or of a gallery."""
    if output_path.suffix.lower() not in (".html", ".htm"):
        raise MuralError(
            "invalid_gallery_extension",
            localize("The gallery path {path} must end in .html.", path=output_path),
        )
    check_writable(output_path)
    content = output_path.read_bytes() if output_path.exists() else b""
    if content and _GENERATOR_TAG.encode() not in content:
        raise MuralError(
            "output_not_gallery",
            localize(
                "{path} exists and is not a gallery, so it was not overwritten. Choose another "
                "file name.",
                path=output_path,
            ),
        )


def write_gallery(
    output_path: Path, title: str, matches: list[MotifMatch], thumbnails: list[str], language: str
) -> None:
    """Write one HTML file with embedded images. `thumbnails` is from `create_thumbnails`."""
    elements = [
        f'<!doctype html><meta charset="utf-8">{_GENERATOR_TAG}<title>{escape(title)}</title>',
        f"<style>{_STYLESHEET}</style><h1>{escape(title)}</h1>",
    ]
    for index, (match, jpeg) in enumerate(zip(matches, thumbnails, strict=True)):
        status = STATUS_LABELS[match.motif.status].render(language)
        elements.append(
            f'<figure id="motif{index}"><a href="#wall{index}">{_format_image_tag(jpeg)}</a>'
            f"<figcaption>{_format_location(match, language)}<br>{status}</figcaption></figure>"
        )
    for mosaic, indices in _iter_wall_mosaics(matches):
        first_match, full_extent = matches[indices[0]], Window(0, 0, mosaic.width, mosaic.height)
        jpeg = _encode_jpeg(mosaic, first_match, full_extent, WALL_IMAGE_SIZE_PX)
        links = "".join(_format_box_link(index, matches[index]) for index in indices)
        elements.append(
            f"<h2>{_format_location(first_match, language)}</h2>"
            f'<div class="wall">{_format_image_tag(jpeg)}{links}</div>'
        )
    with write_atomically(output_path) as temporary_path:
        temporary_path.write_text("\n".join(elements), encoding="utf-8")


def _iter_wall_mosaics(matches: list[MotifMatch]) -> Iterator[tuple[Mosaic, list[int]]]:
    """Yield each readable mosaic and the indices of its matches, from the top row down."""
    indices_by_wall = defaultdict(list)
    for index, match in sorted(enumerate(matches), key=lambda pair: pair[1].motif.box_px.bounds[1]):
        indices_by_wall[match.catalog, match.survey.wall].append(index)
    for _, indices in sorted(indices_by_wall.items()):
        first_match = matches[indices[0]]
        try:
            with open_surveyed_mosaic(first_match.catalog, first_match.survey) as mosaic:
                yield mosaic, indices
        except MuralError as error:
            log_note(logger, error.code, error.text, error.option_hint)


def _encode_jpeg(mosaic: Mosaic, match: MotifMatch, window: Window, size_px: int) -> str:
    """Return `window` upright as a base64 JPEG whose longer side is `size_px`."""
    scale = size_px / max(window.width, window.height)
    height, width = max(round(window.height * scale), 1), max(round(window.width * scale), 1)
    rgb = mosaic.read_window(window, (height, width) if scale < 1 else None).rgb
    orientation = _get_orientation(match)
    image = Image.fromarray(orientation.orient_array(rgb))
    image = image.resize(orientation.orient_size((width, height)))
    image.save(buffer := io.BytesIO(), "JPEG", quality=85)
    return base64.b64encode(buffer.getvalue()).decode()


def _get_orientation(match: MotifMatch) -> Orientation:
    return Orientation.from_georeference(match.survey.georeference.pixel_to_crs)


def _format_image_tag(jpeg: str) -> str:
    return f'<img alt="?" src="data:image/jpeg;base64,{jpeg}">'


def _format_location(match: MotifMatch, language: str) -> str:
    site = localize_site_name(match.site).render(language)
    names = site, match.cave, match.survey.wall, match.survey.survey
    return escape(" / ".join(filter(None, names)))


def _format_box_link(index: int, match: MotifMatch) -> str:
    size_px, orientation = match.survey.size_px, _get_orientation(match)
    box_px = apply_affine(np.array([match.motif.box_px]), orientation.get_transform(size_px))[0]
    low, high = 100 * np.reshape(box_px.bounds, (2, 2)) / orientation.orient_size(size_px)
    names = "left", "top", "width", "height"
    percentages = zip(names, (*low, *high - low), strict=True)
    style = ";".join(f"{name}:{percent:.2f}%" for name, percent in percentages)
    return f'<a id="wall{index}" href="#motif{index}" style="{style}"></a>'
