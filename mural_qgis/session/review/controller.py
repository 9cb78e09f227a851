"""Reviewing the proposals of the `damage` or `motifs` table.

A decision updates the queue and the map immediately, and is written on the writer's thread.
"""

from __future__ import annotations

import sqlite3
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial
from typing import Any

from qgis.core import QgsFeedback, QgsGeometry, QgsVectorLayer
from qgis.PyQt.QtCore import QObject, pyqtSignal

from ...base.resources import tr
from ...base.timers import create_single_shot_timer
from ...catalog.edits import Decision, apply_decision
from ...catalog.spatial_filter import OutsideFindingCache
from ...catalog.undo_log import EditRecord, ProgressCallback, read_rows, revert_edit
from ...catalog.writer import EditCancelled, EditError, Operation
from ...layers.attribute_form import get_reviewer
from .. import geometry_edits
from ..message_bar import MessageBarPresenter
from ..survey_session import SurveySession
from .highlight import FeatureHighlight
from .queue import ProposalFilter, ReviewOrder, ReviewQueue, read_proposal_fids

RELOAD_DELAY_MS = 1000
MIN_ROWS_FOR_PROGRESS_BAR = 2000


@dataclass(frozen=True)
class ReviewConfig:
    """The settings that differ between reviewed tables.

    Attributes:
        undo_tables: The tables whose edits `undo` reverts.
        zoom_factor: The size of the view relative to the current feature.
        affects_totals: Whether rows count in totals. If so, edits raise the survey's revision,
            and rows outside the surveyed area are skipped.
    """

    undo_tables: tuple[str, ...]
    default_order: ReviewOrder
    zoom_factor: float
    affects_totals: bool


REVIEW_CONFIGS = {
    "damage": ReviewConfig(("damage", "surveys"), ReviewOrder.LARGEST_FIRST, 1.6, True),
    "motifs": ReviewConfig(("motifs",), ReviewOrder.MOST_CONFIDENT_FIRST, 2.5, False),
}


class ReviewController(QObject):
    """Steps through the proposals of `table` on the displayed survey, and writes decisions.

    Attributes:
        current_row: The current feature's row, as it was when it was highlighted.
        is_loaded: Whether the queue matches the current survey and filter.
    """

    changed = pyqtSignal()  # the queue, the current feature or the selection
    saved = pyqtSignal()  # a decision, an edit or an undo was committed

    def __init__(
        self, table: str, iface: Any, session: SurveySession, messages: MessageBarPresenter
    ) -> None:
        super().__init__(session)
        self._table, self._config = table, REVIEW_CONFIGS[table]
        self._iface, self._session, self._messages = iface, session, messages
        self._layers = session.layers
        self._queue, self._outside_cache = ReviewQueue(), OutsideFindingCache()
        self.highlight = FeatureHighlight(iface.mapCanvas(), self._layers, self._config.zoom_factor)
        self.proposal_filter, self.order = ProposalFilter(), self._config.default_order
        self.show_rejected = self.is_loaded = False
        self.current_row: sqlite3.Row | None = None
        self._request_count = 0
        self._load_callbacks: list[Callable[[], None]] = []
        self._reload_timer = create_single_shot_timer(self, self.reload_queue, RELOAD_DELAY_MS)
        watcher = session.watcher
        changed = watcher.revisionChanged if self._config.affects_totals else watcher.dataChanged
        changed.connect(self._reload_timer.start)
        watcher.runAdded.connect(self.reload_queue)
        session.writeFailed.connect(self.reload_queue)
        session.surveyAboutToChange.connect(self.clear_current)
        session.surveyChanged.connect(self._reset_filter)
        self._layers.layerAdded.connect(self._handle_layer_added)
        self._layers.editSaved.connect(self._handle_edit_saved)
        self._layers.selectionChanged.connect(self._handle_selection_changed)

    @property
    def layer(self) -> QgsVectorLayer | None:
        return self._layers.get_layer(self._table)

    @property
    def pending_fids(self) -> set[int]:
        return self._queue.pending_fids

    @property
    def current_fid(self) -> int | None:
        return self._queue.current_fid

    @property
    def can_undo(self) -> bool:
        catalog = self._session.catalog
        return bool(catalog and catalog.undo_log.peek(self._config.undo_tables))

    def get_target_fids(self) -> list[int]:
        """Return the targets of a decision: the selection, or else the current feature."""
        if self.layer is None:
            return []
        current_fids = [] if self.current_fid is None else [self.current_fid]
        return self.layer.selectedFeatureIds() or current_fids

    def apply_filter(
        self, proposal_filter: ProposalFilter, order: ReviewOrder, show_rejected: bool
    ) -> None:
        """Filter the queue and the damage layers, unless pending edits cannot be saved."""
        group, survey = self._layers.group, self._session.survey
        if group and survey and self._session.save_edits():
            is_reordering = proposal_filter == self.proposal_filter and self.current_fid is not None
            self.proposal_filter, self.order = proposal_filter, order
            self.show_rejected = show_rejected
            group.apply_filter(survey, proposal_filter.build_condition(survey), show_rejected)
            self._reset_queue(self.select_next if is_reordering else None)
        self.changed.emit()

    def reload_queue(self, on_loaded: Callable[[], None] | None = None) -> None:
        """Reload the queue after all queued writes, then call `on_loaded`.

        If the table's layer is not on the map, `on_loaded` is called immediately.
        """
        self._reload_timer.stop()
        self._request_count += 1
        catalog, survey = self._session.catalog, self._session.survey
        if not catalog or not survey or self.layer is None:
            if on_loaded:
                on_loaded()
            return
        request_id, proposal_filter, order = self._request_count, self.proposal_filter, self.order

        def read_fids(db: sqlite3.Connection) -> list[int]:
            fids = read_proposal_fids(db, self._table, survey, proposal_filter, order)
            if not self._config.affects_totals:
                return fids
            outside_fids = self._outside_cache.get_fids(db, survey)
            return [fid for fid in fids if fid not in outside_fids]

        if on_loaded:
            self._load_callbacks.append(on_loaded)
        self._queue.begin_reload()
        catalog.writer.submit_read(read_fids, partial(self._finish_reload, request_id))

    def select_next(self) -> None:
        self._move_cursor(1)

    def select_previous(self) -> None:
        self._move_cursor(-1)

    def select_by_uid(self, uid: str) -> None:
        """Make a feature of the displayed survey current, whatever its status, and zoom to it."""
        catalog = self._session.catalog
        if catalog and self.layer is not None:
            self.layer.removeSelection()
            if (fid := catalog.find_fid(self._table, uid)) is None:
                self._queue.current_fid = None
            else:
                self._queue.set_cursor(fid)
            self._show_current(zoom=True)

    def clear_current(self) -> None:
        self._queue.current_fid = None
        self._show_current()

    def set_status(self, status: str, class_key: str | None = None) -> None:
        """Set the status, and optionally the class, of the selection or the current feature.

        Of several selected features, only the proposals that pass the filter change. An earlier
        decision changes only if its feature is selected alone, and passes the filter.
        """
        autosave, layer, survey = self._layers.autosave, self.layer, self._session.survey
        if not autosave or layer is None or not survey:
            return
        # An edit that is committed after the decision would override it.
        has_conflict = autosave.has_pending_edits_of(self._table, self.get_target_fids())
        if has_conflict and not self._session.save_edits():
            return
        if not (fids := self.get_target_fids()):
            return
        is_current = fids == [self.current_fid]
        if len(fids) > 1:
            condition = self.proposal_filter.build_proposal_condition(survey)
        else:
            condition = "1" if is_current else self.proposal_filter.build_finding_condition(survey)
        self._write_decision(
            Decision(self._table, fids, status, get_reviewer(), class_key, condition)
        )
        if is_current:
            self.select_next()
            if self.current_fid is None:
                self._layers.zoom_to_wall()
        else:
            layer.removeSelection()
            self._show_current()

    def set_statuses(self, status: str, fids: list[int]) -> None:
        """Set the status of those `fids` that are still proposals and still pass the filter."""
        if self._session.survey and self._session.save_edits():
            condition = self.proposal_filter.build_proposal_condition(self._session.survey)
            self._write_decision(
                Decision(self._table, fids, status, get_reviewer(), condition=condition)
            )
            self.clear_current()

    def add_feature(self, geometry: QgsGeometry, class_key: str) -> None:
        """Add and save an accepted feature. A `geometry` with no area is ignored."""
        if self.layer is not None and geometry.area() > 0 and self._start_editing(self.layer):
            geometry_edits.add_feature(self.layer, geometry, class_key)
            self._session.save_edits()

    def undo(self) -> None:
        """Revert the latest decision or edit of this controller's tables."""
        if not (catalog := self._session.catalog) or not self._session.save_edits():
            return
        if not (entry := catalog.undo_log.pop(self._config.undo_tables)):
            self._messages.show_info(tr("There is nothing to undo."), 2)
            return

        def revert_entry(db: sqlite3.Connection, progress: ProgressCallback | None = None) -> None:
            if not entry.is_void:
                revert_edit(db, entry.record.result(), progress)

        def restore_entry_on_failure(future: Future) -> None:
            if future.exception():
                catalog.undo_log.push(entry)

        operation = self._add_progress_bar(revert_entry, len(entry.fids))
        future = catalog.writer.submit_write(operation, self._finish_undo)
        future.add_done_callback(restore_entry_on_failure)
        if len(entry.fids) == len(entry.dequeued_fids) == 1:
            self._queue.set_cursor(entry.fids[0])
            self._queue.set_pending(list(entry.fids), True)
            self._update_highlight(zoom=True)
            self.changed.emit()
        else:
            self.reload_queue()

    def open_form(self) -> None:
        """Open the attribute form of the current feature, or the multi-edit form of a selection.

        Of several selected features, those that do not pass the filter are deselected.
        """
        layer, catalog = self.layer, self._session.catalog
        if layer is None or not catalog or not self._session.save_edits():
            return
        catalog.writer.flush()
        if layer.selectedFeatureCount() > 1 and (survey := self._session.survey):
            condition = self.proposal_filter.build_finding_condition(survey)
            rows = read_rows(catalog.db, self._table, layer.selectedFeatureIds(), (), condition)
            if not rows:
                self._messages.show_warning(tr("No selected finding passes the filter."))
                return
            layer.selectByIds([row["fid"] for row in rows])
        if not (fids := self.get_target_fids()):
            return
        self._start_editing(layer)
        if len(fids) > 1:
            self._iface.setActiveLayer(layer)
            self._iface.mainWindow().findChild(QObject, "mActionMultiEditAttributes").trigger()
        else:
            self._iface.openFeatureForm(layer, layer.getFeature(fids[0]), False, True)

    def _start_editing(self, layer: QgsVectorLayer) -> bool:
        try:
            geometry_edits.start_editing(layer)
        except EditError as error:
            self._messages.show_warning(str(error))
        return layer.isEditable()

    def _handle_layer_added(self, table: str) -> None:
        if table == self._table:
            self._reset_queue()

    def _handle_edit_saved(self, table: str) -> None:
        if table in self._config.undo_tables:
            self.reload_queue()
            self.saved.emit()

    def _handle_selection_changed(self, table: str) -> None:
        if table == self._table:
            self.changed.emit()

    def _reset_filter(self) -> None:
        self.proposal_filter, self.show_rejected = ProposalFilter(), False
        self._reset_queue()

    def _reset_queue(self, on_loaded: Callable[[], None] | None = None) -> None:
        self._queue, self.is_loaded, self._load_callbacks = ReviewQueue(), False, []
        self._show_current()
        self.reload_queue(on_loaded)

    def _finish_reload(self, request_id: int, fids: list[int]) -> None:
        if request_id != self._request_count:  # a later request supersedes this one
            return
        self._queue.finish_reload(fids)
        self.is_loaded = True
        self._show_current()
        callbacks, self._load_callbacks = self._load_callbacks, []
        for callback in callbacks:
            callback()

    def _move_cursor(self, direction: int) -> None:
        if self.layer is not None:
            self._layers.close_preview()
            self.layer.removeSelection()
            self._queue.move_cursor(direction)
            self._show_current(zoom=True)

    def _update_highlight(self, zoom: bool) -> None:
        catalog, layer, fid = self._session.catalog, self.layer, self.current_fid
        self.highlight.clear()
        self.current_row = None
        if self.highlight.are_outlines_hidden and (zoom or fid is None):
            self.highlight.toggle_outlines()
        if fid is not None and catalog and layer is not None:
            self.current_row = catalog.read_feature(self._table, fid)
            if self.current_row:
                self.highlight.show_geometry(self.current_row["geom"], layer, zoom)

    def _show_current(self, zoom: bool = False) -> None:
        self._update_highlight(zoom)
        if self.current_fid is not None and not self.current_row:
            # The feature is gone. Advancing would apply the next key to one the user has not seen.
            self._queue.set_pending([self.current_fid], False)
            self._queue.current_fid = None
        self.changed.emit()

    def _write_decision(self, decision: Decision) -> None:
        assert self._session.catalog
        fids = list(decision.fids)
        dequeued_fids = [fid for fid in fids if fid in self.pending_fids]
        operation = self._add_progress_bar(partial(apply_decision, decision=decision), len(fids))
        self._session.catalog.submit_undoable(
            self._table, operation, fids, dequeued_fids, partial(self._finish_decision, len(fids))
        )
        self._queue.set_pending(fids, False)

    def _finish_decision(self, target_count: int, record: EditRecord) -> None:
        changed_count = len(record.previous_rows)
        if changed_count < target_count:
            if changed_count:
                text = tr("Proposals changed: {:,}. Other findings unchanged: {:,}.")
            else:
                text = tr("Nothing was changed. Select proposals, or one finding of the filter.")
            self._messages.show_info(text.format(changed_count, target_count - changed_count), 10)
        self._finish_write(record)

    def _finish_write(self, _result: Any) -> None:
        if not self._config.affects_totals and self.layer is not None:
            self.layer.triggerRepaint()  # no revision changes, so the session does not repaint
        self.saved.emit()

    def _finish_undo(self, result: Any) -> None:
        self._show_current()
        self._finish_write(result)

    def _add_progress_bar(self, operation: Callable, row_count: int) -> Operation:
        """Wrap an `operation` that accepts `progress` with a cancellable bar, if it is slow."""
        if row_count < MIN_ROWS_FOR_PROGRESS_BAR:
            return operation
        feedback, title = QgsFeedback(), tr("Saving {:,} findings").format(row_count)
        remove_progress_bar = self._messages.show_progress(title, feedback)

        def report_progress(completed_count: int, total_count: int) -> None:
            if feedback.isCanceled():
                raise EditCancelled
            feedback.setProgress(100 * completed_count / total_count)

        def run_with_progress(db: sqlite3.Connection) -> Any:
            try:
                return operation(db, progress=report_progress)
            finally:
                remove_progress_bar()

        return run_with_progress
