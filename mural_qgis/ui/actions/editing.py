"""Actions that edit geometries on the map, with the plugin's map tools or QGIS's."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any

from qgis.core import QgsGeometry, QgsPointXY
from qgis.PyQt import sip
from qgis.PyQt.QtCore import QObject, QTimer, pyqtSignal
from qgis.PyQt.QtWidgets import QAction

from ...base.resources import tr
from ...base.signal_connections import SignalConnections
from ...catalog.writer import EditError
from ...layers.map_tools import DigitizeTool, SegmentTool
from ...session import geometry_edits
from ...session.plugin_context import PluginContext
from ..widgets import create_action

QGIS_SELECT_ACTION = "mActionSelectFeatures"
MIN_SCALE_DISTANCE_PX = 20  # the limit of `mural scale`


class EditingActions(QObject):
    """`class_key` and `crack_width` apply to the next finding that is drawn."""

    hintChanged = pyqtSignal(str)  # instructions for the active tool
    segmentDrawn = pyqtSignal(object)  # a line of two points, for setting the scale

    def __init__(self, context: PluginContext) -> None:
        super().__init__()
        self._iface, self._messages = context.iface, context.messages
        self._session, self._layers = context.session, context.session.layers
        self._canvas, self._review = context.iface.mapCanvas(), context.damage_review
        self.class_key, self.crack_width = "falloff", 1.0
        self._tools: list[Any] = []
        self.actions: dict[str, QAction] = {}
        self._add_digitize_tools()
        hint = tr("Click the two ends of a distance that you have measured.")
        tool = SegmentTool(self._canvas, self._validate_scale_points, self.segmentDrawn.emit)
        self._add_tool("measure_scale", tool, tr("Set scale"), "mActionMeasure", hint, hint)
        for name, text, icon, qgis_action_name in (
            ("select", tr("Select"), "mActionSelectRectangle", QGIS_SELECT_ACTION),
            ("reshape", tr("Reshape"), "mActionReshape", "mActionReshapeFeatures"),
            ("split", tr("Split"), "mActionSplitFeatures", "mActionSplitFeatures"),
        ):
            activate = partial(self._apply_edit, self._activate_qgis_tool, qgis_action_name)
            self.actions[name] = create_action(self, text, activate, icon)
        self.actions["merge"] = create_action(
            self,
            tr("Merge"),
            partial(self._apply_edit, self._merge_selected),
            "mActionMergeFeatures",
            tr("Merge the selected findings into one"),
        )
        self.actions["reset_area"] = create_action(
            self, tr("Reset"), self._reset_area, tooltip=tr("Count the whole mosaic as surveyed")
        )
        self._session.surveyAboutToChange.connect(self.deactivate_tool)
        self._connections = SignalConnections()
        self._connections.connect(self._canvas.mapToolSet, lambda: self.hintChanged.emit(""))

    def _add_digitize_tools(self) -> None:
        hint = tr("Click the corners, then right-click. Escape cancels.")
        intersect_area = partial(self._modify_area, QgsGeometry.intersection)
        subtract_area = partial(self._modify_area, QgsGeometry.difference)
        unite_area = partial(self._modify_area, QgsGeometry.combine)
        add_tooltip, cut_tooltip = tr("Add a shape to a finding"), tr("Cut a shape from findings")
        for name, text, icon, tooltip, edit in (
            ("draw_area", tr("Draw area"), "mActionCapturePolygon", "", self._add_finding),
            ("draw_crack", tr("Draw crack"), "mActionCaptureLine", "", self._add_crack),
            ("add_to", tr("Add to"), "mActionAddPart", add_tooltip, self._add_to_finding),
            ("cut_out", tr("Cut out"), "mActionAddRing", cut_tooltip, self._subtract_from_findings),
            ("outline", tr("Outline"), "", tr("Keep what lies inside a shape"), intersect_area),
            ("exclude", tr("Exclude"), "", tr("Exclude a door or a statue"), subtract_area),
            ("extend", tr("Extend"), "", tr("Add a shape to the surveyed area"), unite_area),
        ):
            tool = DigitizeTool(self._iface, name == "draw_crack", partial(self._apply_edit, edit))
            self._add_tool(name, tool, text, icon, tooltip, hint)

    def _add_tool(
        self, name: str, tool: Any, text: str, icon: str, tooltip: str, hint: str
    ) -> None:
        action = create_action(self, text, partial(self._toggle_tool, tool, hint), icon, tooltip)
        action.setCheckable(True)
        tool.setAction(action)
        self.actions[name] = action
        self._tools.append(tool)

    def _toggle_tool(self, tool: Any, hint: str) -> None:
        if self._canvas.mapTool() is tool:
            self.deactivate_tool()
        elif self._layers.damage is not None:
            tool.set_reference_layer(self._layers.damage)
            self._canvas.setMapTool(tool)
            self._canvas.setFocus()
            self.hintChanged.emit(hint)

    def deactivate_tool(self) -> None:
        """Leave the plugin's tool, and discard an unfinished shape, which no rescale moves."""
        active_tool = self._canvas.mapTool()
        is_plugin_tool = any(tool is active_tool for tool in self._tools)
        if active_tool and (is_plugin_tool or self._layers.is_survey_layer_active):
            active_tool.clean()
        if is_plugin_tool:
            self._iface.actionPan().trigger()

    def _validate_scale_points(self, points: list[QgsPointXY]) -> bool:
        """Warn of a point that `mural scale` would refuse, before the user types the distance."""
        survey = self._session.survey
        assert survey
        crs_to_pixel, _ = survey.pixel_transform.inverted()
        points_px = [crs_to_pixel.map(point.x(), point.y()) for point in points]
        if not all(0 <= value <= size for value, size in zip(points_px[-1], survey.size_px)):
            message = tr("That point is outside the mosaic. Click a point on the mosaic.")
        elif len(points_px) == 2 and math.dist(*points_px) < MIN_SCALE_DISTANCE_PX:
            message = tr("The points must be at least {} pixels apart. Click a farther point.")
        else:
            self._messages.remove_warnings()
            return True
        self._messages.show_warning(message.format(MIN_SCALE_DISTANCE_PX))
        return False

    def _apply_edit(self, edit: Callable, *arguments: Any) -> None:
        """Call `edit` if a survey is displayed, and show an `EditError` as a warning."""
        try:
            if self._layers.damage is not None:
                self._layers.close_preview()
                edit(*arguments)
        except EditError as error:
            self._messages.show_warning(str(error))

    def _add_finding(self, polygon: QgsGeometry) -> None:
        geometry_edits.add_finding(self._layers.damage, polygon, self.class_key)

    def _add_crack(self, line: QgsGeometry) -> None:
        layer, survey = self._layers.damage, self._session.survey
        assert layer is not None and survey
        outline = geometry_edits.buffer_crack_line(line, self.crack_width, survey, layer.crs())
        geometry_edits.add_finding(layer, outline, "crack")

    def _add_to_finding(self, polygon: QgsGeometry) -> None:
        geometry_edits.add_to_finding(self._layers.damage, polygon, self._review.get_target_fids())

    def _subtract_from_findings(self, polygon: QgsGeometry) -> None:
        target_fids = self._review.get_target_fids()
        geometry_edits.subtract_from_findings(self._layers.damage, polygon, target_fids)

    def _merge_selected(self) -> None:
        geometry_edits.merge_selected_findings(self._layers.damage)

    def _modify_area(self, operation: geometry_edits.SetOperation, polygon: QgsGeometry) -> None:
        assert self._session.survey
        layer = self._layers.get_layer("surveys")
        geometry_edits.modify_surveyed_area(layer, self._session.survey, operation, polygon)
        QTimer.singleShot(0, self.deactivate_tool)  # the tool's event handler is still running

    def _reset_area(self) -> None:
        catalog, survey = self._session.catalog, self._session.survey
        if catalog and survey and self._session.save_edits():
            catalog.reset_surveyed_area(survey)

    def _activate_qgis_tool(self, action_name: str) -> None:
        """Trigger one of QGIS's actions, with the damage layer active."""
        layer, is_editing_tool = self._layers.damage, action_name != QGIS_SELECT_ACTION
        self.deactivate_tool()
        self._iface.setActiveLayer(layer)
        if is_editing_tool:
            geometry_edits.start_editing(layer)
        self._iface.mainWindow().findChild(QAction, action_name).trigger()
        if is_editing_tool:
            self.hintChanged.emit(
                tr("Click along a line that crosses the outline twice, then right-click.")
            )
        self._canvas.setFocus()

    def unload(self) -> None:
        self._connections.disconnect_all()
        self.deactivate_tool()
        for tool in self._tools:
            sip.delete(tool)
