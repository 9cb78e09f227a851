"""Form dialogs that keep their input after a failed task, so that the user can correct it."""

from __future__ import annotations

from typing import Any

from qgis.PyQt.QtWidgets import (
    QComboBox,
    QDialog,
    QDialogButtonBox,
    QFormLayout,
    QLineEdit,
    QWidget,
)

from ...base.resources import tr
from ..widgets import create_label


def create_line_edit(placeholder: str) -> QLineEdit:
    line_edit = QLineEdit()
    line_edit.setPlaceholderText(placeholder)
    return line_edit


class FormDialog(QDialog):
    """Labelled fields above an error label and the accept and Cancel buttons."""

    def __init__(self, parent: QWidget, title: str, accept_text: str) -> None:
        super().__init__(parent)
        self.setWindowTitle(title)
        self.setMinimumWidth(520)
        # Qt resets the text of standard buttons whenever a translator is installed.
        buttons, roles = QDialogButtonBox(), QDialogButtonBox.ButtonRole
        self.accept_button = buttons.addButton(accept_text, roles.AcceptRole)
        buttons.addButton(tr("Cancel"), roles.RejectRole)
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        self._layout = QFormLayout(self)
        self._required_edits: list[QLineEdit] = []
        self.error_label = create_label()
        self.error_label.setStyleSheet("color: #d02020")
        self.error_label.hide()
        self._layout.addRow(self.error_label)
        self._layout.addRow(buttons)
        self.finished.connect(self.error_label.hide)

    def show_error(self, message: str) -> None:
        """Reopen the dialog with its previous input and `message`."""
        self.error_label.setText(message)
        self.error_label.show()
        self.open()

    def add_field(self, label: str, field: Any, is_required: bool = False) -> Any:
        """Append and return `field`. With an empty `label`, it spans both columns.

        Args:
            is_required: Whether the accept button is disabled while `field` is empty.
        """
        row_index = self._layout.rowCount() - 2  # above the error label and the buttons
        self._layout.insertRow(row_index, *((label, field) if label else (field,)))
        if is_required:
            line_edit = field if isinstance(field, QLineEdit) else field.lineEdit()
            line_edit.textChanged.connect(self._update_accept_button)
            self._required_edits.append(line_edit)
            self._update_accept_button()
        return field

    def _update_accept_button(self) -> None:
        self.accept_button.setEnabled(all(edit.text().strip() for edit in self._required_edits))

    def showEvent(self, event: Any) -> None:
        self.accept_button.setDefault(True)
        inputs = [
            edit.parent() if isinstance(edit.parent(), QComboBox) else edit
            for edit in self.findChildren(QLineEdit)
            if edit.isVisible()
        ]
        for widget, next_widget in zip(inputs, [*inputs[1:], self.accept_button]):
            self.setTabOrder(widget, next_widget)
        inputs[0].setFocus()
        super().showEvent(event)


class TextInputDialog(FormDialog):
    """A description above one required line of text."""

    def __init__(
        self, parent: QWidget, title: str, accept_text: str, label: str, placeholder: str = ""
    ) -> None:
        super().__init__(parent, title, accept_text)
        self._description_label = self.add_field("", create_label())
        self.value_edit = self.add_field(label, create_line_edit(placeholder), is_required=True)

    def prompt(self, description: str, initial_value: str = "") -> None:
        self._description_label.setText(description)
        self.value_edit.setText(initial_value)
        self.open()
