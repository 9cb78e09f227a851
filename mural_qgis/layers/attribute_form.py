"""The attribute form of a finding, and the reviewer name that edits record."""

from __future__ import annotations

from typing import Any

from qgis.core import (
    QgsAttributeEditorField,
    QgsDefaultValue,
    QgsEditFormConfig,
    QgsEditorWidgetSetup,
    QgsExpression,
    QgsExpressionContext,
    QgsExpressionContextUtils,
    QgsFieldConstraints,
    QgsValueMapFieldFormatter,
    QgsVectorLayer,
)

from ..base.resources import tr
from ..catalog.reader import CatalogContents, SurveyRecord, get_class_names

REVIEWER_VARIABLE = "mural_reviewer"
REVIEWER_EXPRESSION = (
    f"coalesce(nullif(@{REVIEWER_VARIABLE}, ''), nullif(@user_full_name, ''), @user_account_name)"
)
EDITABLE_FIELDS = ("class", "status", "condition", "urgency", "note", "photo")
# A serialized QgsPropertyCollection: the root of photo paths is the catalog's current directory.
PHOTO_ROOT_PROPERTY = {
    "type": "collection",
    "properties": {
        "propertyRootPath": {
            "active": True,
            "type": 3,
            "expression": "file_path(layer_property(@layer, 'path'))",
        }
    },
}


def get_reviewer() -> str:
    """Return the reviewer name that the user set, or else their full name or account name."""
    context = QgsExpressionContext()
    context.appendScope(QgsExpressionContextUtils.globalScope())
    return str(QgsExpression(REVIEWER_EXPRESSION).evaluate(context) or "")


def set_reviewer(name: str) -> None:
    QgsExpressionContextUtils.setGlobalVariable(REVIEWER_VARIABLE, name.strip())


def get_status_names() -> dict[str, str]:
    return {"proposed": tr("Proposed"), "accepted": tr("Accepted"), "rejected": tr("Rejected")}


def _get_field_labels() -> dict[str, str]:
    return {
        "class": tr("Class"),
        "status": tr("Status"),
        "condition": tr("Condition"),
        "urgency": tr("Urgency"),
        "note": tr("Note"),
        "photo": tr("Photo"),
        "wall": tr("Wall"),
        "survey": tr("Survey"),
        "reviewed_by": tr("Reviewed by"),
        "reviewed_at": tr("Reviewed at"),
    }


def create_value_map(labels: dict[str, str]) -> QgsEditorWidgetSetup:
    """Return a drop-down editor for `labels`, which maps stored values to display text."""
    items = [{label: value} for value, label in labels.items()]
    return QgsEditorWidgetSetup("ValueMap", {"map": items})


def _create_grade_map(prefix: str, *descriptions: str) -> QgsEditorWidgetSetup:
    labels = {QgsValueMapFieldFormatter.NULL_VALUE: tr("Not graded")}
    for grade, description in enumerate(descriptions):
        labels[f"{prefix}{grade}"] = f"{prefix}{grade} {description}"
    return create_value_map(labels)


def _create_editor_widgets(contents: CatalogContents) -> dict[str, QgsEditorWidgetSetup]:
    photo_config: dict[str, Any] = {
        "FileWidget": True,
        "FileWidgetButton": True,
        "DocumentViewer": 1,
        "DocumentViewerHeight": 160,
        "RelativeStorage": 2,  # relative to `PHOTO_ROOT_PROPERTY`
        "PropertyCollection": PHOTO_ROOT_PROPERTY,
    }
    return {
        "class": create_value_map(get_class_names(contents.classes)),
        "status": create_value_map(get_status_names()),
        "condition": _create_grade_map(
            "CC", tr("no symptoms"), tr("minor"), tr("moderately strong"), tr("major")
        ),
        "urgency": _create_grade_map(
            "UC", tr("long term"), tr("intermediate term"), tr("short term"), tr("urgent")
        ),
        # A multiline editor would show the text "NULL" for an empty note.
        "note": QgsEditorWidgetSetup("TextEdit", {}),
        "photo": QgsEditorWidgetSetup("ExternalResource", photo_config),
        "wall": create_value_map({survey.wall: survey.wall for survey in contents.surveys}),
    }


def configure_form(
    layer: QgsVectorLayer, contents: CatalogContents, survey: SurveyRecord | None
) -> None:
    """Configure the form of a `damage` layer, with only the user's own fields editable.

    Args:
        survey: The survey of new features. With None, the form asks for the wall and date.
    """
    get_index, form = layer.fields().indexOf, layer.editFormConfig()
    fixed_values = survey.key if survey else {}
    for name, value in fixed_values.items():
        default = QgsDefaultValue(QgsExpression.quotedString(value))
        layer.setDefaultValueDefinition(get_index(name), default)
    for name, expression in (("reviewed_by", REVIEWER_EXPRESSION), ("reviewed_at", "now()")):
        layer.setDefaultValueDefinition(get_index(name), QgsDefaultValue(expression, True))
    for name in ("class", "wall"):
        layer.setFieldConstraint(get_index(name), QgsFieldConstraints.Constraint.ConstraintNotNull)
    editable_fields = EDITABLE_FIELDS if survey else (*EDITABLE_FIELDS, "wall", "survey")
    for name in layer.fields().names():
        form.setReadOnly(get_index(name), name not in editable_fields)
    form.setLayout(QgsEditFormConfig.EditorLayout.TabLayout)
    form.clearTabs()
    for name, label in _get_field_labels().items():
        index = get_index(name)
        layer.setFieldAlias(index, label)
        if name not in fixed_values:
            form.addTab(QgsAttributeEditorField(name, index, form.invisibleRootContainer()))
    layer.setEditFormConfig(form)
    # This comes last because QGIS 3.22 resets a field's widget when its alias is set.
    for name, widget_setup in _create_editor_widgets(contents).items():
        layer.setEditorWidgetSetup(get_index(name), widget_setup)
    layer.setDisplayExpression('represent_value("class")')
