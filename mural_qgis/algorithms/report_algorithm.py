"""The base class of the algorithms that take a report language and finding filters."""

from __future__ import annotations

import re

from qgis.core import (
    QgsProcessingContext,
    QgsProcessingParameterEnum,
    QgsProcessingParameterString,
)

from ..base.resources import get_language, tr
from .engine_algorithm import EngineAlgorithm, Values, create_confidence_parameter

LANGUAGES = ("en", "zh", "both")
LANGUAGE_LABELS = ["English", "中文", "中文 + English"]
STATUS_FILTERS = ("", "accepted", "proposed")


def get_status_filter_labels() -> list[str]:
    return [tr("Proposed and accepted"), tr("Accepted only"), tr("Proposed only")]


def split_class_names(text: str) -> list[str]:
    """Split a list of class names at Latin or Chinese commas and semicolons."""
    return [name.strip() for name in re.split("[,，、;；]", text) if name.strip()]


class ReportAlgorithm(EngineAlgorithm):
    def add_language_parameter(self) -> None:
        default_index = LANGUAGES.index(get_language())
        self.addParameter(
            QgsProcessingParameterEnum(
                "LANGUAGE", tr("Language"), LANGUAGE_LABELS, defaultValue=default_index
            )
        )

    def add_filter_parameters(self) -> None:
        for name, label in (
            ("WALL", tr("Only this wall")),
            ("SURVEY", tr("Only the survey of this date")),
            ("SINCE", tr("Only surveys from this date or year")),
            ("UNTIL", tr("Only surveys up to this date or year")),
            ("CLASSES", tr("Only these classes (comma-separated)")),
        ):
            self.add_advanced_parameter(QgsProcessingParameterString(name, label, optional=True))
        self.add_advanced_parameter(
            QgsProcessingParameterEnum(
                "STATUS", tr("Findings"), get_status_filter_labels(), defaultValue=0
            )
        )
        self.add_advanced_parameter(create_confidence_parameter())

    def get_report_language(self, parameters: Values, context: QgsProcessingContext) -> str:
        return LANGUAGES[self.parameterAsEnum(parameters, "LANGUAGE", context)]

    def build_report_options(self, parameters: Values, context: QgsProcessingContext) -> list[str]:
        """Return the engine's options for the language and the filters."""
        classes = split_class_names(self.parameterAsString(parameters, "CLASSES", context))
        status = STATUS_FILTERS[self.parameterAsEnum(parameters, "STATUS", context)]
        filter_names = ("WALL", "SURVEY", "SINCE", "UNTIL", "CONFIDENCE")
        return [
            f"--language={self.get_report_language(parameters, context)}",
            *self.build_options(parameters, context, *filter_names),
            *(f"--class={name}" for name in classes),
            *([f"--status={status}"] if status else []),
        ]
