"""The open catalog, and the survey of it that the map displays."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from qgis.core import QgsProcessingException, QgsProject, QgsSettings
from qgis.PyQt.QtCore import QObject, pyqtSignal

from ..base.modal_wait import is_edit_in_progress
from ..base.resources import tr
from ..base.signal_connections import SignalConnections
from ..base.survey_ref import SurveyRef
from ..base.timers import create_single_shot_timer
from ..catalog.reader import SurveyRecord
from ..layers.project_layers import catalog_events, save_edits
from ..layers.survey_layers import find_saved_survey, remove_survey_layers
from .catalog_session import CatalogSession, get_read_only_message
from .catalog_watcher import POLL_INTERVAL_MS, CatalogWatcher
from .layer_controller import LayerController
from .message_bar import MessageBarPresenter

LAST_CATALOG_SETTING = "mural/catalog"


def get_last_catalog() -> Path | None:
    """Return the most recently opened catalog, from this or an earlier QGIS session."""
    path = QgsSettings().value(LAST_CATALOG_SETTING, "")
    return Path(path) if path else None


def _get_frame_key(survey: SurveyRecord | None) -> tuple | None:
    """Return the values that stored geometries, and therefore undo records, depend on."""
    return (survey.fid, survey.key, survey.pixel_to_crs) if survey else None


class SurveySession(QObject):
    """Opens catalogs and switches surveys, and keeps `layers` in sync with `watcher`."""

    changed = pyqtSignal()  # the catalog, its contents or the displayed survey
    surveyAboutToChange = pyqtSignal()  # it is about to be hidden, renamed or transformed
    surveyChanged = pyqtSignal()  # another survey, or none, is displayed
    writeFailed = pyqtSignal()

    def __init__(self, iface: Any, messages: MessageBarPresenter, parent: QObject) -> None:
        super().__init__(parent)
        self._iface, self._messages = iface, messages
        self.catalog: CatalogSession | None = None
        self.survey: SurveyRecord | None = None
        self.layers = LayerController(iface, messages, self)
        self.watcher = CatalogWatcher(self)
        self._deferred_ref: SurveyRef | None = None
        self._retry_timer = create_single_shot_timer(self, self._show_deferred, POLL_INTERVAL_MS)
        self.watcher.contentsChanged.connect(self._apply_contents)
        self.watcher.contentsUnchanged.connect(self._retry_apply_contents)
        self.watcher.crsChanged.connect(self._reopen_catalog)
        self.watcher.revisionChanged.connect(self.layers.repaint)
        self.watcher.readFailed.connect(self._handle_read_failure)
        # A direct poll could modify a layer that QGIS is still committing.
        self.layers.editSaved.connect(self.watcher.schedule_poll)
        self._connections, project = SignalConnections(), QgsProject.instance()
        for signal, slot in (
            (catalog_events.engineStarting, self._flush_writes),
            (catalog_events.engineFinished, self.watcher.poll),
            (catalog_events.surveyRequested, self.show_survey),
            (project.layersWillBeRemoved, self._handle_layer_removal),
            (project.cleared, self._release_catalog),
            (iface.projectRead, self.restore_from_project),
        ):
            self._connections.connect(signal, slot)

    def get_survey_ref(self) -> SurveyRef | None:
        if self.catalog is None:
            return None
        return SurveyRef(self.catalog.path, **(self.survey.key if self.survey else {}))

    def restore_from_project(self) -> None:
        """Show the survey that the project's layers name, and keep the map's extent."""
        if survey_ref := find_saved_survey(QgsProject.instance()):
            extent = self._iface.mapCanvas().extent()
            self.show_survey(survey_ref)
            self._iface.mapCanvas().setExtent(extent)

    def show_survey(self, survey_ref: SurveyRef) -> None:
        """Open a catalog and display a survey. During an edit, this is deferred until it ends."""
        if is_edit_in_progress():
            self._deferred_ref = survey_ref
            self._retry_timer.start()
            self.changed.emit()
            return
        path, self._deferred_ref = Path(survey_ref.catalog).resolve(), None
        if not (self.catalog and self.catalog.path == path) and not self._open_catalog(path):
            return
        assert self.catalog
        self.catalog.refresh()
        current_survey = None if survey_ref.wall else self.survey
        self._display(
            current_survey or self.catalog.find_survey(survey_ref.wall, survey_ref.survey)
        )
        self.watcher.poll()

    def save_edits(self) -> bool:
        """Commit pending edits. On failure, show the cause and return False."""
        return self.catalog is None or self.layers.save_edits(self.catalog)

    def reconfigure_layers(self) -> None:
        """Update the layers' names, styles and form, and load the mosaic if it has reappeared."""
        if self.catalog and self.layers.group and self.survey:
            self.layers.group.configure(self.catalog.contents, self.survey)
            self.changed.emit()

    def close_catalog(self) -> bool:
        """Save edits and remove the catalog's layers. Return False if saving failed."""
        if not self.save_edits():
            return False
        self._release_catalog()
        remove_survey_layers()
        return True

    def unload(self) -> None:
        """Save edits and release the catalog, leaving its layers in the project."""
        self._connections.disconnect_all()
        if self.catalog and (group := self.layers.group) and (autosave := self.layers.autosave):
            self.surveyAboutToChange.emit()
            group.close_preview()
            try:
                save_edits(QgsProject.instance(), self.catalog.path)
            except QgsProcessingException as error:
                self._messages.show_error(str(error))
            if self.survey and not autosave.has_pending_edits:
                group.apply_filter(self.survey)  # without the dock, a review filter is invisible
        self._release_catalog()

    def _show_deferred(self) -> None:
        if self._deferred_ref:
            self.show_survey(self._deferred_ref)

    def _open_catalog(self, path: Path) -> bool:
        try:
            catalog = CatalogSession(path)
        except QgsProcessingException as error:
            self._messages.show_error(str(error))
            return False
        if self.catalog and not self.close_catalog():
            catalog.close()
            return False
        self.catalog = catalog
        catalog.writer.written.connect(self.watcher.poll)
        catalog.writer.failed.connect(self._handle_write_failure)
        QgsSettings().setValue(LAST_CATALOG_SETTING, str(path))
        self.watcher.start(catalog)
        return True

    def _release_catalog(self) -> None:
        if catalog := self.catalog:
            self.watcher.stop()
            self.surveyAboutToChange.emit()
            self.layers.detach()
            self.catalog = self.survey = self._deferred_ref = None
            catalog.close()
            self.surveyChanged.emit()
            self.changed.emit()

    def _reopen_catalog(self) -> None:
        """Replace the layers, which keep the CRS that they were opened with."""
        if (survey_ref := self.get_survey_ref()) and self.close_catalog():
            self.show_survey(survey_ref)

    def _display(self, survey: SurveyRecord | None) -> None:
        """Display the current version of `survey`, or else the first wall's newest survey."""
        assert self.catalog
        survey = (survey and self.catalog.get_survey(survey.fid)) or self.catalog.find_survey()
        if _get_frame_key(survey) != _get_frame_key(self.survey):
            autosave = self.layers.autosave
            if survey and autosave and survey.fid == autosave.survey.fid:
                autosave.migrate_edits(survey)
            if self.save_edits():
                self._switch_survey(self.catalog, survey)
        self.changed.emit()

    def _switch_survey(self, catalog: CatalogSession, survey: SurveyRecord | None) -> None:
        self.surveyAboutToChange.emit()
        catalog.undo_log.clear()
        self.survey = survey
        if survey is None:
            self.layers.detach()
            remove_survey_layers()
        else:
            self.layers.show_survey(catalog, survey)
        self.surveyChanged.emit()

    def _apply_contents(self) -> None:
        assert self.catalog
        catalog = self.catalog
        self._display(self.survey)
        updated_survey = catalog.get_survey(self.survey.fid) if self.survey else None
        if updated_survey and _get_frame_key(updated_survey) == _get_frame_key(self.survey):
            self.survey = updated_survey
            self.reconfigure_layers()
        if self.layers.group:
            catalog.update_stored_styles()

    def _retry_apply_contents(self) -> None:
        """Apply a change to the survey that unsaved edits blocked earlier."""
        if self.catalog and self.survey and self.survey != self.catalog.get_survey(self.survey.fid):
            self._apply_contents()

    def _flush_writes(self) -> None:
        if self.catalog:
            self.catalog.writer.flush()

    def _handle_read_failure(self, message: str) -> None:
        self._messages.show_error(message)
        self._release_catalog()

    def _handle_write_failure(self, cause: str) -> None:
        if self.catalog and not self.catalog.is_writable:
            self._messages.show_warning(get_read_only_message())
        elif cause:
            self._messages.show_error(tr("The edit was not saved: {}").format(cause))
        self.writeFailed.emit()

    def _handle_layer_removal(self, layers_or_ids: list) -> None:
        layer_ids = {item if isinstance(item, str) else item.id() for item in layers_or_ids}
        if self.layers.is_any_survey_layer(layer_ids):
            self._release_catalog()
        else:
            self.layers.unregister_layers(layer_ids)
