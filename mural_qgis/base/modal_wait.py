"""Blocking user input until a catalog write finishes, while the window keeps repainting."""

from __future__ import annotations

from concurrent.futures import Future, wait

from qgis.gui import QgsAttributeDialog, QgsAttributeEditorContext
from qgis.PyQt import sip
from qgis.PyQt.QtCore import QEventLoop, Qt
from qgis.PyQt.QtWidgets import QApplication, QProgressDialog, QWidget

from .resources import TITLE, tr

DIALOG_DELAY_S = 0.15
POLL_INTERVAL_S = 0.02


class _WaitDialog(QProgressDialog):
    """A distinct type, so that `is_edit_in_progress` can identify the dialog."""


def wait_for_future(future: Future) -> None:
    """Block until `future` is done, and show a modal dialog after `DIALOG_DELAY_S`."""
    if wait([future], DIALOG_DELAY_S).done:
        return
    dialog = _WaitDialog(tr("Waiting for the engine to save its results…"), "", 0, 0)
    dialog.setWindowTitle(TITLE)
    dialog.setCancelButton(None)
    dialog.setWindowModality(Qt.WindowModality.ApplicationModal)
    dialog.show()
    while not wait([future], POLL_INTERVAL_S).done:
        QApplication.processEvents(QEventLoop.ProcessEventsFlag.ExcludeUserInputEvents)
    sip.delete(dialog)


def _is_new_feature_form(window: QWidget) -> bool:
    if not window.inherits("QgsAttributeDialog"):  # PyQt wraps it as a plain QDialog
        return False
    form = sip.cast(window, QgsAttributeDialog).attributeForm()
    return form.mode() == QgsAttributeEditorContext.Mode.AddFeatureMode


def is_edit_in_progress() -> bool:
    """Return whether a save is blocked or a new feature's form is open.

    The displayed survey must not change in either state.
    """
    windows = (window for window in QApplication.topLevelWidgets() if window.isVisible())
    return any(
        isinstance(window, _WaitDialog) or _is_new_feature_form(window) for window in windows
    )
