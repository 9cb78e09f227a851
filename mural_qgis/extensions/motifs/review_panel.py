"""The tab on which motifs are detected, reviewed and drawn."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from qgis.core import QgsGeometry, QgsRectangle
from qgis.gui import QgsMapToolExtent
from qgis.PyQt import sip
from qgis.PyQt.QtWidgets import QAction, QVBoxLayout, QWidget

from ...base.resources import tr
from ...catalog.reader import ClassRecord
from ...layers.attribute_form import get_status_names
from ...session.review.controller import ReviewController
from ...ui.shortcuts import focus_canvas
from ...ui.widgets import (
    ask_confirmation,
    create_action,
    create_combo_box,
    create_label,
    create_row,
    set_combo_items,
)
from .layer import get_names_by_key


class MotifReviewPanel(QWidget):
    """`shortcuts` holds the actions that have a key, by that key, and `commands` the others."""

    def __init__(self, iface: Any, review: ReviewController, detect_actions: list[QAction]) -> None:
        super().__init__()
        self._iface, self._review, self._canvas = iface, review, iface.mapCanvas()
        self._class_names: dict[str, str] = {}
        self.status_label, self.class_box = create_label(), create_combo_box()
        self.box_tool = QgsMapToolExtent(self._canvas)
        self.box_tool.extentChanged.connect(self._add_box)
        self.shortcuts = {
            key: self._create_map_action(f"{text} ({key})", callback)
            for key, text, callback in (
                ("A", tr("Accept"), partial(review.set_status, "accepted")),
                ("R", tr("Reject"), partial(review.set_status, "rejected")),
                ("P", tr("Previous"), review.select_previous),
                ("N", tr("Next"), review.select_next),
                ("C", tr("Accept as this class"), self._accept_as_selected_class),
                ("Ctrl+Z", tr("Undo"), review.undo),
            )
        }
        self.commands = {
            "draw": self._create_map_action(
                tr("Draw a box"), lambda: self._canvas.setMapTool(self.box_tool)
            ),
            "accepted": create_action(
                self, tr("Accept the rest"), partial(self._decide_remaining, "accepted")
            ),
            "rejected": create_action(
                self, tr("Reject the rest"), partial(self._decide_remaining, "rejected")
            ),
        }
        layout, shortcuts, commands = QVBoxLayout(self), self.shortcuts, self.commands
        layout.addLayout(create_row(*detect_actions))
        layout.addWidget(self.status_label)
        for row_items in (
            (shortcuts["A"], shortcuts["R"]),
            (shortcuts["P"], shortcuts["N"]),
            (tr("Class"), self.class_box),
            (shortcuts["C"], commands["draw"]),
            (commands["accepted"], commands["rejected"]),
            (shortcuts["Ctrl+Z"],),
        ):
            layout.addLayout(create_row(*row_items))
        layout.addStretch()
        review.changed.connect(self._sync_state)
        self._sync_state()

    def unload(self) -> None:
        self._review.changed.disconnect(self._sync_state)
        self._canvas.unsetMapTool(self.box_tool)
        sip.delete(self.box_tool)

    def set_classes(self, classes: list[ClassRecord]) -> None:
        self._class_names = get_names_by_key(classes)
        set_combo_items(self.class_box, self._class_names, self.class_box.currentData())

    def find_handler(self, key: str) -> Callable[[], Any] | None:
        """Return the handler of `key`, if this tab is visible and the motif layer is active."""
        layer = self._review.layer
        is_layer_active = layer is not None and self._iface.activeLayer() is layer
        is_visible = self.isVisible() and not self.visibleRegion().isEmpty()
        if is_visible and is_layer_active and key in self.shortcuts:
            return self.shortcuts[key].trigger
        return None

    def focus_map(self) -> None:
        """Activate the motif layer and focus the canvas, so that the shortcuts apply."""
        if self._review.layer is not None:
            self._iface.setActiveLayer(self._review.layer)
            focus_canvas(self._canvas)

    def _create_map_action(self, text: str, callback: Callable[[], Any]) -> QAction:
        def run_with_map_focus() -> None:
            self.focus_map()
            callback()

        return create_action(self, text, run_with_map_focus)

    def _accept_as_selected_class(self) -> None:
        self._review.set_status("accepted", self.class_box.currentData())

    def _add_box(self, extent: QgsRectangle) -> None:
        self.box_tool.clearRubberBand()
        if (layer := self._review.layer) is not None:
            box = self._canvas.mapSettings().outputExtentToLayerExtent(layer, extent)
            if box.area() > 0:
                self._review.add_feature(QgsGeometry.fromRect(box), self.class_box.currentData())

    def _decide_remaining(self, status: str) -> None:
        fids = sorted(self._review.pending_fids)
        question = tr("Decide on all {} proposed motifs of this wall?").format(len(fids))
        if ask_confirmation(self, question, self.commands[status].text()):
            self._review.set_statuses(status, fids)

    def _sync_state(self) -> None:
        review, shortcuts, commands = self._review, self.shortcuts, self.commands
        target_fids, pending_count = list(review.get_target_fids()), len(review.pending_fids)
        for key in "ARC":
            shortcuts[key].setEnabled(bool(target_fids))
        for action in (shortcuts["P"], shortcuts["N"], commands["accepted"], commands["rejected"]):
            action.setEnabled(pending_count > 0)
        commands["draw"].setEnabled(review.layer is not None)
        shortcuts["Ctrl+Z"].setEnabled(review.can_undo)
        if review.current_row is not None and target_fids == [review.current_fid]:
            details = self._describe_motif(review.current_row)
        elif target_fids:
            details = tr("Selected: {:,}").format(len(target_fids))
        else:
            details = tr("Press N to start, or select motifs.") if pending_count else ""
        heading = tr("Unreviewed motifs: {:,}").format(pending_count)
        self.status_label.setText(f"{heading}\n{details}")

    def _describe_motif(self, row: Any) -> str:
        parts = [self._class_names.get(row["class"], "?"), get_status_names()[row["status"]]]
        if row["confidence"]:
            parts.append(f"{row['confidence']:.2f}")
        return " · ".join(parts)
