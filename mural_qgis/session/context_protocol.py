"""The interface through which extensions use the plugin."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Protocol

from qgis.core import QgsMapLayer, QgsRasterLayer, QgsRectangle, QgsVectorLayer

from ..base.survey_ref import SurveyRef
from .message_bar import MessageBarPresenter
from .review.controller import ReviewController
from .task_runner import TaskRunner


class ExtensionContext(Protocol):
    tasks: TaskRunner
    messages: MessageBarPresenter

    def require_engine(self) -> bool:
        """Return whether an engine is available. If not, open the set-up dialog."""

    def get_survey_ref(self) -> SurveyRef | None:
        """Return the open catalog and the displayed survey, if any."""

    def show_survey(self, survey_ref: SurveyRef) -> None:
        """Display a wall. Without a date, its newest survey is used."""

    def connect_survey_changed(self, callback: Callable[[], None]) -> None:
        """Call `callback` whenever another survey, or none, is displayed."""

    def get_visible_extent(self) -> QgsRectangle | None:
        """Return the map's extent in catalog coordinates, if a survey is displayed."""

    def get_selected_uids(self) -> list[str]:
        """Return the uids of the selected findings, or else of the one under review."""

    def get_mosaic_layer(self) -> QgsRasterLayer | None:
        """Return the mosaic of the displayed survey."""

    def get_damage_layer(self) -> QgsVectorLayer | None:
        """Return the findings of the displayed survey. The dock's filter applies to them."""

    def add_layer(self, layer: QgsMapLayer, table: str = "") -> None:
        """Add a raster directly above the mosaic, or a vector layer on top.

        The layer's edits are saved and it is removed when the survey is hidden or rescaled.

        Args:
            table: The catalog table that `layer` reads, if a `ReviewController` reviews it.
                Each edit is then saved immediately and recorded in the undo log.
        """

    def create_review_controller(self, table: str) -> ReviewController:
        """Return a controller for `table`, which the context owns. See also `add_layer`."""

    def run_preview(self, model: Path | None = None) -> None:
        """Run `model`, by default the cave's, on the visible extent, and display the result."""

    def close_preview(self) -> None:
        """Remove the preview, and display the findings again."""
