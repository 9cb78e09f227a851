"""Committing each edit from QGIS's edit buffer, so that it is measured and can be undone."""

from __future__ import annotations

from concurrent.futures import Future
from dataclasses import replace
from functools import partial

from qgis.core import (
    QgsFeature,
    QgsGeometry,
    QgsProcessingException,
    QgsVectorLayer,
    QgsVectorLayerEditBuffer,
)
from qgis.PyQt.QtCore import QObject, pyqtSignal

from ..base.modal_wait import is_edit_in_progress
from ..base.resources import tr
from ..base.signal_connections import SignalConnections
from ..base.timers import create_single_shot_timer
from ..catalog.reader import SurveyRecord
from ..catalog.undo_log import EditRecord, UndoEntry, begin_record, extend_record, finish_record
from ..layers.attribute_form import get_reviewer
from ..layers.project_layers import save_layer
from ..layers.survey_layers import find_extension_layers
from .catalog_session import CatalogSession

SAVE_DELAY_MS = 100
LOCK_TIMEOUT_S = 0.2


def _get_edited_fids(buffer: QgsVectorLayerEditBuffer) -> set[int]:
    """Return the fids of the changed and deleted features in `buffer`."""
    changes = (buffer.changedGeometries(), buffer.changedAttributeValues())
    return set(buffer.deletedFeatureIds()).union(*changes)


class Autosave(QObject):
    """Saves the layers given to `add_layer`, and records each commit in the undo log.

    Attributes:
        survey: The displayed survey, with the transform under which pending edits were drawn.
    """

    saved = pyqtSignal(str)  # the table
    failed = pyqtSignal(str)

    def __init__(self, catalog: CatalogSession, survey: SurveyRecord) -> None:
        super().__init__()
        self.survey, self._catalog, self._writer = survey, catalog, catalog.writer
        self.layers: dict[str, QgsVectorLayer] = {}
        self._connections: dict[str, SignalConnections] = {}
        self._open_records: dict[str, EditRecord] = {}  # of running or partly failed commits
        self._has_failed = False
        self._timer = create_single_shot_timer(self, self._save_when_idle, SAVE_DELAY_MS)

    def add_layer(self, table: str, layer: QgsVectorLayer) -> None:
        self.layers[table] = layer
        connections = self._connections[table] = SignalConnections()
        connections.connect(layer.layerModified, self._timer.start)
        connections.connect(layer.beforeCommitChanges, partial(self._prepare_commit, table))
        connections.connect(layer.committedFeaturesAdded, partial(self._record_additions, table))
        connections.connect(layer.afterCommitChanges, partial(self._finish_commit, table))
        connections.connect(layer.afterRollBack, partial(self._open_records.pop, table, None))

    def remove_layer(self, table: str) -> None:
        del self.layers[table]
        self._connections.pop(table).disconnect_all()
        self._open_records.pop(table, None)

    @property
    def has_pending_edits(self) -> bool:
        return any(layer.isModified() for layer in self.layers.values())

    def has_pending_edits_of(self, table: str, fids: list[int]) -> bool:
        if not (buffer := self.layers[table].editBuffer()):
            return False
        return not _get_edited_fids(buffer).union(buffer.addedFeatures()).isdisjoint(fids)

    def _is_blocked(self) -> bool:
        return (
            is_edit_in_progress()
            or any(layer.isEditCommandActive() for layer in self.layers.values())
            or self._writer.is_busy
            or self._writer.is_locked()
        )

    def _save_when_idle(self) -> None:
        buffers = [layer.editBuffer() for layer in self.layers.values() if layer.isModified()]
        # Deleting a column cannot be undone, so it requires an explicit Save.
        if not buffers or any(buffer.deletedAttributeIds() for buffer in buffers):
            return
        if self._is_blocked() or (not self.save() and not self._has_failed):
            self._timer.start()

    def _reject_survey_row_edits(self) -> None:
        """Roll back added or deleted `surveys` rows, which also hold the mosaic and the scale."""
        layer = self.layers["surveys"]
        buffer = layer.editBuffer()
        if buffer and (buffer.addedFeatures() or buffer.deletedFeatureIds()):
            layer.rollBack(False)
            self.failed.emit(tr("A wall has one surveyed area. Use Outline, Exclude or Extend."))

    def save(self) -> bool:
        """Commit pending edits unless the catalog is locked. Return whether all are saved."""
        self._has_failed = False
        self._reject_survey_row_edits()
        try:
            if self.has_pending_edits and self._writer.is_locked(LOCK_TIMEOUT_S):
                return False
            for layer in self.layers.values():
                save_layer(layer)
        except QgsProcessingException as error:
            # A lock error is transient: the engine started to write after the check above.
            self._has_failed = "locked" not in str(error)
            if self._has_failed:
                self._timer.stop()
                self.failed.emit(str(error))
            return False
        return True

    def migrate_edits(self, updated_survey: SurveyRecord) -> None:
        """Update pending edits for the new transform or wall name of their survey."""
        layers = {layer.id(): layer for layer in (*self.layers.values(), *find_extension_layers())}
        for layer in layers.values():
            if isinstance(layer, QgsVectorLayer) and layer.editBuffer():
                self._migrate_layer_edits(layer, updated_survey)
        self.survey = updated_survey

    def _migrate_layer_edits(self, layer: QgsVectorLayer, updated_survey: SurveyRecord) -> None:
        buffer = layer.editBuffer()
        added_features = buffer.addedFeatures()
        is_transformed = updated_survey.pixel_to_crs != self.survey.pixel_to_crs
        if is_transformed and not updated_survey.has_real_crs:
            crs_to_pixel, _ = self.survey.pixel_transform.inverted()
            geometries = buffer.changedGeometries()
            geometries |= {fid: feature.geometry() for fid, feature in added_features.items()}
            for fid, geometry in geometries.items():
                transformed = QgsGeometry(geometry)
                transformed.transform(crs_to_pixel * updated_survey.pixel_transform)
                layer.changeGeometry(fid, transformed)
        if updated_survey.key != self.survey.key:
            for fid in added_features:
                for name, value in updated_survey.key.items():
                    layer.changeAttributeValue(fid, layer.fields().indexOf(name), value)

    def _prepare_commit(self, table: str, _stop_editing: bool = False) -> None:
        layer = self.layers[table]
        if not layer.isModified():
            return
        # A manual Save must wait for the engine too, which may be transforming the survey.
        self._writer.wait_until_unlocked()
        self._catalog.refresh()
        self.migrate_edits(self._catalog.get_survey(self.survey.fid) or self.survey)
        buffer = layer.editBuffer()
        if table == "damage":
            # QGIS commits geometries first, which clears `reviewed_by`, and then omits any
            # attribute that it considers unchanged.
            field_index, reviewer = layer.fields().indexOf("reviewed_by"), get_reviewer()
            for fid in _get_edited_fids(buffer) - set(buffer.deletedFeatureIds()):
                buffer.changeAttributeValue(fid, field_index, reviewer)
        db, fids = self._catalog.db, sorted(_get_edited_fids(buffer))
        record = self._open_records.get(table)
        self._open_records[table] = (
            extend_record(db, record, fids) if record else begin_record(db, table, fids)
        )

    def _record_additions(self, table: str, _layer_id: str, features: list[QgsFeature]) -> None:
        record = self._open_records[table]
        added_fids = [*record.added_fids, *(feature.id() for feature in features)]
        self._open_records[table] = replace(record, added_fids=added_fids)

    def _finish_commit(self, table: str) -> None:
        if record := self._open_records.pop(table, None):
            future: Future = Future()
            future.set_result(finish_record(self._catalog.db, record))
            fids = [row["fid"] for row in record.previous_rows]
            self._catalog.undo_log.push(UndoEntry(table, future, fids))
            self.saved.emit(table)

    def close(self) -> None:
        self._timer.stop()
        for table in list(self.layers):
            self.remove_layer(table)
