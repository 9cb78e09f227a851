"""Finding, saving and reloading the project layers that read a catalog."""

from __future__ import annotations

import time
from pathlib import Path
from typing import Any

from qgis.core import QgsProcessingException, QgsProject, QgsProviderRegistry, QgsVectorLayer
from qgis.PyQt.QtCore import QObject, pyqtSignal

from ..base.main_thread import is_main_thread
from ..base.resources import tr

COMMIT_RETRY_TIMEOUT_S = 1
COMMIT_RETRY_INTERVAL_S = 0.01


class _CatalogEvents(QObject):
    """Signals from Processing algorithms to the session, which they cannot import."""

    engineStarting = pyqtSignal()  # the engine is about to read a catalog
    engineFinished = pyqtSignal()  # the engine may have written to a catalog
    surveyRequested = pyqtSignal(object)  # the `SurveyRef` to display


catalog_events = _CatalogEvents()


def open_layer(catalog: Path, table: str, subset: str = "") -> QgsVectorLayer:
    """Open `table` without its stored style, filtered by the SQL condition `subset`.

    Raises:
        RuntimeError: This is not the main thread, so opening a layer could deadlock QGIS.
    """
    if not is_main_thread():
        raise RuntimeError(f"Layer '{table}' of {catalog} must be opened on the main thread.")
    options = QgsVectorLayer.LayerOptions()
    options.loadDefaultStyle = False
    layer = QgsVectorLayer(f"{catalog}|layername={table}", table, "ogr", options)
    layer.setSubsetString(subset)
    return layer


def get_layer_catalog(layer: Any) -> Path | None:
    """Return the GeoPackage that `layer` reads, however it was added to the project."""
    if not isinstance(layer, QgsVectorLayer) or layer.providerType() != "ogr":
        return None
    path = Path(QgsProviderRegistry.instance().decodeUri("ogr", layer.source())["path"])
    return path.resolve() if path.suffix.lower() == ".gpkg" else None


def find_catalog_layers(project: QgsProject, catalog_or_directory: Path) -> list[QgsVectorLayer]:
    return [
        layer
        for layer in project.mapLayers().values()
        if (catalog := get_layer_catalog(layer)) and catalog.is_relative_to(catalog_or_directory)
    ]


def reconnect_layers(project: QgsProject, catalog: Path) -> None:
    """Reopen the layers that were loaded before `catalog` entered WAL mode.

    QGIS opened them without locking, and such a connection cannot read a WAL database. They share
    it, so all must release it, by entering update mode, before any is reopened.
    """
    providers = [layer.dataProvider() for layer in find_catalog_layers(project, catalog)]
    released = [provider for provider in providers if provider and provider.enterUpdateMode()]
    for provider in released:
        provider.leaveUpdateMode()
    for layer in find_catalog_layers(project, catalog):
        layer.reload()


def save_layer(layer: QgsVectorLayer) -> None:
    """Commit the edits of `layer`, and leave it in edit mode.

    GDAL fails immediately if the engine holds the lock, but keeps the edits, so this retries.

    Raises:
        QgsProcessingException: The commit failed.
    """
    deadline = time.monotonic() + COMMIT_RETRY_TIMEOUT_S
    while layer.isModified() and not layer.commitChanges(False):
        cause = " ".join(" ".join(layer.commitErrors()).split())
        if "locked" not in cause or time.monotonic() > deadline:
            raise QgsProcessingException(
                tr("The edits to '{}' could not be saved: {}").format(layer.name(), cause)
            )
        time.sleep(COMMIT_RETRY_INTERVAL_S)


def save_edits(project: QgsProject, catalog: Path) -> None:
    """Commit all pending edits of `catalog`, so that the engine reads what the user sees."""
    catalog_events.engineStarting.emit()
    for layer in find_catalog_layers(project, catalog):
        save_layer(layer)


def reload_layers(project: QgsProject, catalog: Path) -> None:
    for layer in find_catalog_layers(project, catalog):
        layer.reload()
        layer.triggerRepaint()
    catalog_events.engineFinished.emit()


def quote_sql_literal(text: str) -> str:
    """Quote `text` for a layer's subset string, which cannot bind parameters."""
    return "'" + text.replace("'", "''") + "'"
