"""Transforms between a mosaic's pixels and catalog coordinates, and measurement in metres."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import shapely
from affine import Affine
from pyproj import CRS, Transformer
from pyproj.exceptions import ProjError

from mural_core.base.errors import MuralError
from mural_core.base.i18n import localize
from mural_core.base.parsing import get_metres_per_unit, parse_pixel_size_m
from mural_core.raster.mosaic import Mosaic
from mural_core.raster.orientation import UPRIGHT, Orientation

# When measuring, QGIS interprets coordinates with no CRS, or an engineering CRS, as degrees. In
# this projection its measurements near the origin are correct, with or without an ellipsoid.
WALL_FRAME = (
    'PROJCS["Mural Survey wall frame (metres on the wall)",GEOGCS["Wall frame base",'
    'DATUM["Unknown based on WGS 84 ellipsoid",SPHEROID["WGS 84",6378137,298.257223563]],'
    'PRIMEM["Greenwich",0],UNIT["degree",0.0174532925199433]],PROJECTION["Transverse_Mercator"],'
    'PARAMETER["latitude_of_origin",0],PARAMETER["central_meridian",0],'
    'PARAMETER["scale_factor",1],PARAMETER["false_easting",0],PARAMETER["false_northing",0],'
    'UNIT["metre",1],AXIS["Easting",EAST],AXIS["Northing",NORTH]]'
)
SNAP_TOLERANCE_PX = 1e-3


@dataclass(frozen=True)
class Georeference:
    """Maps pixel geometry (x = column, y = row) to catalog coordinates and to metric values.

    Attributes:
        pixel_to_crs: The transform from pixels to `crs`.
        crs: The WKT of the mosaic's real CRS, or `WALL_FRAME`.
        catalog_crs: The WKT of the catalog's CRS.
        scale_source: `crs`, `local_crs`, `units UNIT`, `pixel_size` or `none`.
    """

    pixel_to_crs: Affine
    crs: str
    catalog_crs: str
    scale_source: str

    @property
    def has_real_crs(self) -> bool:
        return self.scale_source == "crs"

    @property
    def is_scaled(self) -> bool:
        return self.scale_source != "none"

    def transform_to_catalog(self, geometries_px: np.ndarray) -> np.ndarray:
        geometries = self._transform_to_crs(geometries_px)
        if self.crs == self.catalog_crs:
            return geometries
        return _reproject(geometries, self._catalog_transformer)

    def transform_to_pixels(self, geometries: np.ndarray) -> np.ndarray:
        """Invert `transform_to_catalog`. Pixel corners round-trip exactly, for comparisons."""
        if self.crs != self.catalog_crs:
            geometries = _reproject(geometries, self._catalog_transformer, "INVERSE")

        def transform_and_snap(xy: np.ndarray) -> np.ndarray:
            exact = _create_affine_function(~self.pixel_to_crs)(xy)
            rounded = np.round(exact) + 0.0  # normalizes -0.0, whose WKB differs from that of 0.0
            return np.where(np.abs(exact - rounded) < SNAP_TOLERANCE_PX, rounded, exact)

        return shapely.transform(geometries, transform_and_snap)

    def compute_area_m2(self, geometries_px: np.ndarray) -> np.ndarray:
        """Return the true areas, or NaN if the wall has no scale."""
        if not self.has_real_crs:
            pixel_area_m2 = abs(self.pixel_to_crs.determinant) if self.is_scaled else np.nan
            return shapely.area(geometries_px) * pixel_area_m2
        geometries = self._transform_to_crs(geometries_px)
        return shapely.area(_reproject(geometries, self._equal_area_transformer))

    def compute_length_m(self, lines_px: np.ndarray) -> np.ndarray:
        """Return the true lengths, or NaN if the wall has no scale."""
        lines = self._transform_to_crs(lines_px)
        if not self.has_real_crs:
            return shapely.length(lines) * (1 if self.is_scaled else np.nan)
        parts, part_line_indices = shapely.get_parts(
            _reproject(lines, self._geographic_transformer), return_index=True
        )
        lon_lat, vertex_part_indices = shapely.get_coordinates(parts, return_index=True)
        geod = self._geographic_crs.get_geod()
        assert geod is not None
        distances_m = geod.inv(*lon_lat[:-1].T, *lon_lat[1:].T)[2]
        is_segment = vertex_part_indices[:-1] == vertex_part_indices[1:]
        segment_line_indices = part_line_indices[vertex_part_indices[1:][is_segment]]
        return np.bincount(segment_line_indices, distances_m[is_segment], len(lines_px))

    def _transform_to_crs(self, geometries_px: np.ndarray) -> np.ndarray:
        return shapely.transform(geometries_px, _create_affine_function(self.pixel_to_crs))

    @cached_property
    def _ellipsoid_axes(self) -> dict[str, float]:
        ellipsoid = CRS(self.crs).ellipsoid
        assert ellipsoid is not None
        return {"a": ellipsoid.semi_major_metre, "b": ellipsoid.semi_minor_metre}

    @cached_property
    def _geographic_crs(self) -> CRS:
        return CRS(proj="longlat", **self._ellipsoid_axes)

    @cached_property
    def _catalog_transformer(self) -> Transformer:
        return Transformer.from_crs(self.crs, self.catalog_crs, always_xy=True)

    @cached_property
    def _geographic_transformer(self) -> Transformer:
        return Transformer.from_crs(self.crs, self._geographic_crs, always_xy=True, force_over=True)

    @cached_property
    def _equal_area_transformer(self) -> Transformer:
        # The rounding error of geodesic area formulas exceeds 1 cm²; that of a projection does not.
        equal_area_crs = CRS(proj="cea", **self._ellipsoid_axes)
        return Transformer.from_crs(self.crs, equal_area_crs, always_xy=True, force_over=True)


def _create_affine_function(matrix: Affine) -> Callable[[np.ndarray], np.ndarray]:
    a, b, c, d, e, f = matrix[:6]
    return lambda xy: np.c_[a * xy[:, 0] + b * xy[:, 1] + c, d * xy[:, 0] + e * xy[:, 1] + f]


def _reproject(
    geometries: np.ndarray, transformer: Transformer, direction: str = "FORWARD"
) -> np.ndarray:
    return shapely.transform(
        geometries, lambda xy: np.c_[transformer.transform(xy[:, 0], xy[:, 1], direction=direction)]
    )


def _create_wall_georeference(pixel_to_wall: Affine, scale_source: str) -> Georeference:
    return Georeference(pixel_to_wall, WALL_FRAME, WALL_FRAME, scale_source)


def resolve_georeference(
    mosaic: Mosaic, pixel_size: str | None, units: str | None, previous: Georeference | None = None
) -> Georeference:
    """Determine a mosaic's georeference from the user's scale, or else from the file.

    Args:
        mosaic: The open mosaic.
        pixel_size: A length such as "0.5mm". It overrides the file's georeferencing.
        units: The unit of a geotransform that has no CRS.
        previous: The survey's stored georeference. If it ignores the file's EXIF orientation, so
            does the result, and the survey's coordinates are not rotated.

    Raises:
        MuralError: `pixel_size` and `units` are both set, either is invalid, or `units` does not
            apply to the file.
    """
    if pixel_size and units:
        raise MuralError(
            "conflicting_scale",
            localize(
                "The pixel size {pixel_size} and the coordinate unit {units} cannot both set the "
                "scale.",
                pixel_size=pixel_size,
                units=units,
            ),
            option_hint=localize("Use either --pixel-size or --units."),
        )
    is_unrotated = previous and Orientation.from_georeference(previous.pixel_to_crs) == UPRIGHT
    orientation = UPRIGHT if is_unrotated else mosaic.orientation
    to_upright = orientation.get_transform((mosaic.width, mosaic.height))
    if pixel_size:
        size_m = parse_pixel_size_m(pixel_size)
        return _create_wall_georeference(Affine.scale(size_m, -size_m) @ to_upright, "pixel_size")
    transform = mosaic.dataset.transform
    if transform == Affine.identity():  # GDAL's value for a missing geotransform
        if units:
            raise MuralError(
                "units_without_geotransform",
                localize(
                    "{path} has no coordinates for a unit to apply to, so its scale must be a "
                    "pixel size.",
                    path=mosaic.path,
                ),
                option_hint=localize("Replace --units with --pixel-size."),
            )
        return _create_wall_georeference(Affine.scale(1, -1) @ to_upright, "none")
    if transform.is_degenerate or not np.isfinite(transform[:6]).all():
        raise MuralError(
            "invalid_geotransform",
            localize(
                "{path} has an invalid geotransform {coefficients}, so it needs a pixel size.",
                coefficients=str(transform.to_gdal()),
                path=mosaic.path,
            ),
            option_hint=localize("Set --pixel-size."),
        )
    crs = CRS(mosaic.dataset.crs.to_wkt()).to_2d() if mosaic.dataset.crs else None
    axis = crs.axis_info[0] if crs else None
    # GeoTIFF stores the size of a millimetre but not its name, so an unknown name alone does not
    # mean that there is no unit.
    if not crs or not axis or (axis.unit_name, axis.unit_conversion_factor) == ("unknown", 1):
        metres_per_unit = get_metres_per_unit(units) if units else 1
        scale_source = f"units {units}" if units else "none"
        return _create_wall_georeference(Affine.scale(metres_per_unit) @ transform, scale_source)
    if units and not np.isclose(get_metres_per_unit(units), axis.unit_conversion_factor):
        raise MuralError(
            "units_conflict_with_crs",
            localize(
                "The CRS of {path} has the unit {crs_unit}, not {units}.",
                crs_unit=axis.unit_name,
                path=mosaic.path,
                units=units,
            ),
            option_hint=localize("Omit --units, or override the file with --pixel-size."),
        )
    if crs.is_engineering or _is_wall_frame(crs):
        pixel_to_wall = Affine.scale(axis.unit_conversion_factor) @ transform
        return _create_wall_georeference(pixel_to_wall, "local_crs")
    return Georeference(transform, crs.to_wkt(), crs.to_wkt(), "crs")


def _is_wall_frame(crs: CRS) -> bool:
    return crs.coordinate_operation == CRS(WALL_FRAME).coordinate_operation


def bind_to_catalog_crs(
    catalog_crs: str, georeference: Georeference, mosaic: Mosaic
) -> Georeference:
    """Return `georeference` with `catalog_crs` as its target CRS.

    Raises:
        MuralError: Only one of `georeference` and `catalog_crs` is in the wall frame, or `mosaic`
            cannot be reprojected.
    """
    if georeference.has_real_crs and catalog_crs == WALL_FRAME:
        raise MuralError(
            "real_crs_in_wall_catalog",
            localize(
                "{path} has a real CRS but the cave uses wall coordinates, and a cave cannot mix "
                "the two. A pixel size converts the mosaic to wall coordinates.",
                path=mosaic.path,
            ),
            option_hint=localize("Set --pixel-size."),
        )
    if not georeference.has_real_crs and catalog_crs != WALL_FRAME:
        raise MuralError(
            "wall_frame_in_real_catalog",
            localize(
                "{path} uses wall coordinates but the cave has a real CRS, and a cave cannot mix "
                "the two. Add all its walls to a new catalog, each with a pixel size.",
                path=mosaic.path,
            ),
            option_hint=localize("Set --pixel-size."),
        )
    if not georeference.has_real_crs:
        return georeference
    is_same_crs = CRS(georeference.crs).equals(CRS(catalog_crs), ignore_axis_order=True)
    crs = catalog_crs if is_same_crs else georeference.crs
    result = Georeference(georeference.pixel_to_crs, crs, catalog_crs, "crs")
    if not _is_within_crs_range(result, mosaic):
        raise MuralError(
            "outside_crs_range",
            localize(
                "{path} lies outside the valid range of its own CRS or the catalog's. Correct its "
                "georeferencing, or use a pixel size.",
                path=mosaic.path,
            ),
            option_hint=localize("Set --pixel-size."),
        )
    return result


def _is_within_crs_range(georeference: Georeference, mosaic: Mosaic) -> bool:
    extent_px = np.array([shapely.box(0, 0, mosaic.width, mosaic.height)])
    try:
        with np.errstate(invalid="ignore"):
            corners = shapely.get_coordinates(georeference.transform_to_catalog(extent_px))
            return bool(
                np.isfinite(corners).all()
                and np.isfinite(georeference.compute_area_m2(extent_px)).all()
            )
    except (ProjError, shapely.errors.GEOSException):
        return False
