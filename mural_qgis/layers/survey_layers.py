"""The layer group of the open catalog. It shows one survey, because walls overlap near (0, 0)."""

from __future__ import annotations

import json
from pathlib import Path

from qgis.core import (
    QgsLayerTreeGroup,
    QgsMapLayer,
    QgsProject,
    QgsRasterLayer,
    QgsVectorLayer,
)
from qgis.PyQt import sip

from ..base.resources import get_language, tr
from ..base.survey_ref import SurveyRef
from ..catalog.reader import CatalogContents, ClassRecord, SurveyRecord
from .attribute_form import configure_form
from .project_layers import (
    find_catalog_layers,
    get_layer_catalog,
    open_layer,
    quote_sql_literal,
    reconnect_layers,
)
from .renderers import create_area_renderer, create_centreline_renderer, create_damage_renderer

# Saved QGIS projects contain these property names and role values.
ROLE_PROPERTY, SURVEY_PROPERTY, STYLE_PROPERTY = "mural/role", "mural/survey", "mural/looks"
MOSAIC_ROLE, PREVIEW_ROLE, EXTENSION_ROLE = "mosaic", "trial", "part"
TABLES = ("surveys", "crack_lines", "damage")  # top to bottom; a layer's role is its table
ACTIVE_CONDITION = "status IN ('proposed', 'accepted')"


def find_saved_survey(project: QgsProject) -> SurveyRef | None:
    """Return the survey that was displayed when `project` was saved or the plugin unloaded."""
    for layer in project.mapLayers().values():
        if (
            layer.customProperty(ROLE_PROPERTY) == "damage"
            and layer.isValid()
            and (path := get_layer_catalog(layer))
        ):
            return SurveyRef(path, *json.loads(layer.customProperty(SURVEY_PROPERTY)))
    return None


def _find_layers(role: str) -> list[QgsMapLayer]:
    layers = QgsProject.instance().mapLayers().values()
    return [layer for layer in layers if layer.customProperty(ROLE_PROPERTY) == role]


def find_extension_layers() -> list[QgsMapLayer]:
    """Return the layers that extensions have added to the displayed survey."""
    return _find_layers(EXTENSION_ROLE)


def _remove_layers(*roles: str) -> None:
    for layer in [layer for role in roles for layer in _find_layers(role)]:
        source = Path(layer.source())
        is_deleted_raster = isinstance(layer, QgsRasterLayer) and not source.exists()
        QgsProject.instance().removeMapLayer(layer)
        if is_deleted_raster:  # on closing, GDAL recreates the obsolete VRT with its statistics
            source.unlink(missing_ok=True)


def remove_survey_layers() -> None:
    """Remove all of the plugin's layers, and their group unless the user has added to it."""
    root = QgsProject.instance().layerTreeRoot()
    _remove_layers(PREVIEW_ROLE, EXTENSION_ROLE, *TABLES, MOSAIC_ROLE)
    for group in root.findGroups():
        if group.customProperty(ROLE_PROPERTY) and not group.children():
            root.removeChildNode(group)


def _get_or_create_group() -> QgsLayerTreeGroup:
    root = QgsProject.instance().layerTreeRoot()
    for group in root.findGroups():
        if group.customProperty(ROLE_PROPERTY):
            return group
    group = root.insertGroup(0, "")
    group.setCustomProperty(ROLE_PROPERTY, "cave")
    return group


def _add_layer(layer: QgsMapLayer, role: str, index: int = -1) -> QgsMapLayer:
    layer.setCustomProperty(ROLE_PROPERTY, role)
    QgsProject.instance().addMapLayer(layer, False)
    _get_or_create_group().insertLayer(index, layer).setExpanded(False)
    return layer


def _build_subsets(
    survey: SurveyRecord, proposal_condition: str, show_rejected: bool
) -> dict[str, str]:
    survey_condition = " AND ".join(
        f"{name} = {quote_sql_literal(value)}" for name, value in survey.key.items()
    )
    status_condition = "status != 'superseded'" if show_rejected else ACTIVE_CONDITION
    subsets = {
        "surveys": survey_condition,
        "damage": f"{survey_condition} AND {status_condition}",
        "crack_lines": f"{survey_condition} AND {ACTIVE_CONDITION}",
    }
    if proposal_condition:
        subsets["damage"] += f" AND (status != 'proposed' OR {proposal_condition})"
        # GDAL aliases the outer table when it joins the spatial index, so `uid` is unqualified.
        findings = f"SELECT uid AS finding_uid FROM damage WHERE {proposal_condition}"
        subsets["crack_lines"] += (
            " AND (status != 'proposed' OR "
            f"EXISTS (SELECT 1 FROM ({findings}) WHERE finding_uid = uid))"
        )
    return subsets


class SurveyLayerGroup:
    """A catalog's layers. It reuses those of a saved project, which layouts may refer to."""

    def __init__(self, catalog: Path) -> None:
        layers_by_role = {
            layer.customProperty(ROLE_PROPERTY): layer
            for layer in find_catalog_layers(QgsProject.instance(), catalog)
            if layer.isValid()
        }
        reconnect_layers(QgsProject.instance(), catalog)
        if not set(TABLES) <= set(layers_by_role):
            remove_survey_layers()
            layers_by_role = {
                table: _add_layer(open_layer(catalog, table), table) for table in TABLES
            }
        self.area: QgsVectorLayer = layers_by_role["surveys"]
        self.centrelines: QgsVectorLayer = layers_by_role["crack_lines"]
        self.damage: QgsVectorLayer = layers_by_role["damage"]
        self.vector_layers = (self.area, self.centrelines, self.damage)
        self.centrelines.setReadOnly(True)

    @property
    def mosaic(self) -> QgsRasterLayer | None:
        return next(iter(_find_layers(MOSAIC_ROLE)), None)

    @property
    def preview(self) -> QgsVectorLayer | None:
        return next(iter(_find_layers(PREVIEW_ROLE)), None)

    def apply_filter(
        self, survey: SurveyRecord, proposal_condition: str = "", show_rejected: bool = False
    ) -> None:
        """Show only `survey`, and only the proposals that satisfy the SQL `proposal_condition`.

        Edits must be saved first, because QGIS cannot filter a layer in edit mode.
        """
        subsets = _build_subsets(survey, proposal_condition, show_rejected)
        for table, layer in zip(TABLES, self.vector_layers):
            if layer.subsetString() != subsets[table]:
                was_editing = layer.isEditable() and layer.commitChanges()
                layer.removeSelection()
                layer.setSubsetString(subsets[table])
                if was_editing:
                    layer.startEditing()
        # Without an explicit extent, QGIS reads every geometry to compute one.
        for layer in (self.centrelines, self.damage):
            layer.setExtent(self.area.extent())
        self.damage.setCustomProperty(SURVEY_PROPERTY, json.dumps([survey.wall, survey.survey]))

    def configure(self, contents: CatalogContents, survey: SurveyRecord) -> None:
        """Set the layers' renderers, form and names, and load the mosaic of `survey`."""
        self._update_renderers(contents, survey)
        configure_form(self.damage, contents, survey)
        self._load_mosaic(survey)
        group_names = (contents.site_name, contents.cave, survey.wall, survey.survey)
        _get_or_create_group().setName(" / ".join(filter(None, group_names)))
        for layer, name in (
            (self.area, tr("Surveyed area")),
            (self.centrelines, tr("Crack lines")),
            (self.damage, tr("Damage (boxes)") if survey.has_boxes else tr("Damage")),
            (self.mosaic, tr("Mosaic")),
        ):
            if layer is not None:
                layer.setName(name if survey.is_scaled else tr("{} (no scale)").format(name))

    def _update_renderers(self, contents: CatalogContents, survey: SurveyRecord) -> None:
        """Replace the renderers only if their inputs changed, to keep the user's symbol edits."""
        style_key = json.dumps([get_language(), contents.classes, survey.is_dense])
        if self.damage.customProperty(STYLE_PROPERTY) == style_key:
            return
        self.damage.setCustomProperty(STYLE_PROPERTY, style_key)
        self.area.setRenderer(create_area_renderer())
        self.centrelines.setRenderer(create_centreline_renderer(contents.classes, survey.is_dense))
        self.damage.setRenderer(create_damage_renderer(contents.classes, survey.is_dense))
        self.repaint()

    def _load_mosaic(self, survey: SurveyRecord) -> None:
        is_loaded = self.mosaic and Path(self.mosaic.source()) == survey.display_path
        if is_loaded and not survey.is_mosaic_missing:
            return
        _remove_layers(MOSAIC_ROLE)
        if not survey.is_mosaic_missing:
            _add_layer(QgsRasterLayer(str(survey.display_path), "", "gdal"), MOSAIC_ROLE)

    def add_extension_layer(self, layer: QgsMapLayer) -> None:
        """Insert a raster `layer` directly above the mosaic, or a vector `layer` on top."""
        mosaic_index = len(_get_or_create_group().children()) - (self.mosaic is not None)
        _add_layer(layer, EXTENSION_ROLE, mosaic_index if isinstance(layer, QgsRasterLayer) else 0)

    def remove_extension_layers(self) -> None:
        _remove_layers(EXTENSION_ROLE)

    def show_preview(self, path: str, classes: list[ClassRecord]) -> None:
        """Show the GeoPackage at `path` instead of the findings, until `close_preview`."""
        _remove_layers(PREVIEW_ROLE)
        layer = QgsVectorLayer(path, tr("Trial (not counted)"), "ogr")
        layer.setRenderer(create_damage_renderer(classes))
        layer.setReadOnly(True)
        layer.setCustomProperty("skipMemoryLayersCheck", 1)  # no warning about temporary data
        _add_layer(layer, PREVIEW_ROLE, 0)
        self.set_findings_visible(False)

    def close_preview(self) -> None:
        if self.preview is not None:
            _remove_layers(PREVIEW_ROLE)
            self.set_findings_visible(True)

    def set_findings_visible(self, visible: bool) -> None:
        root = QgsProject.instance().layerTreeRoot()
        for layer in (self.centrelines, self.damage):
            if not sip.isdeleted(layer) and (node := root.findLayer(layer)):
                node.setItemVisibilityChecked(visible)

    def repaint(self) -> None:
        for layer in self.vector_layers:
            layer.triggerRepaint()
