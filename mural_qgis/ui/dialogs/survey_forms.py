"""The dialogs for a new cave, a new wall and the toolbar's Detect button."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

from qgis.gui import QgsFileWidget
from qgis.PyQt.QtWidgets import QComboBox, QWidget

from ...algorithms.engine_algorithm import CATALOG_FILTER
from ...base.resources import tr
from ...session.survey_session import get_last_catalog
from ..widgets import create_label
from .form_dialog import FormDialog, create_line_edit

SITES = ("Yungang 云冈石窟", "Huayan 华严寺", "Mogao 莫高窟")
MOSAIC_SUFFIXES = (
    ".tif", ".tiff", ".btf", ".tf8", ".vrt", ".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".jp2",
    ".j2k", ".jpf", ".jpx", ".webp", ".bmp", ".gif", ".img", ".avif", ".heic", ".jxl", ".ecw",
    ".sid",
)  # fmt: skip
# File dialogs on Linux may match case.
MOSAIC_PATTERNS = " ".join(f"*{suffix} *{suffix.upper()}" for suffix in MOSAIC_SUFFIXES)


def get_default_directory() -> str:
    """Return the directory of the last catalog, or else the home directory."""
    catalog = get_last_catalog()
    return str(catalog.parent if catalog else Path.home())


def _create_editable_combo(placeholder: str, choices: tuple[str, ...] = ()) -> QComboBox:
    combo_box = QComboBox()
    combo_box.setEditable(True)
    combo_box.setCompleter(None)  # it would complete a new wall "north" to an existing "north-east"
    combo_box.addItems(choices)
    combo_box.setCurrentIndex(-1)
    combo_box.lineEdit().setPlaceholderText(placeholder)
    return combo_box


def _create_site_combo() -> QComboBox:
    return _create_editable_combo(tr("Choose one, or type another"), SITES)


def _get_unquoted_path(file_widget: QgsFileWidget) -> str:
    return file_widget.filePath().strip().strip('"')


class CaveDialog(FormDialog):
    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent, tr("New cave"), tr("Create"))
        self.site_combo = self.add_field(tr("Site"), _create_site_combo())
        self.cave_edit = self.add_field(
            tr("Cave"), create_line_edit(tr("Its number or name")), is_required=True
        )
        self.output_directory = self.add_field(tr("Directory"), QgsFileWidget(), is_required=True)
        self.output_directory.setStorageMode(QgsFileWidget.StorageMode.GetDirectory)
        self.output_directory.setFilePath(get_default_directory())
        description = tr("All records of the cave are stored in one file in this directory.")
        self.add_field("", create_label(description))

    def get_parameters(self) -> dict[str, Any]:
        """Return the parameters of `mural:new`."""
        site, cave = self.site_combo.currentText().strip(), self.cave_edit.text().strip()
        short_site = site.split()[0] if site in SITES else site
        stem = re.sub(r"\W+", "-", f"{short_site} {cave}".lower()).strip("-") or "cave"
        directory = Path.home() / Path(self.output_directory.filePath()).expanduser()
        return {"CATALOG": str(directory / f"{stem}.gpkg"), "SITE": site, "CAVE": cave}


class WallDialog(FormDialog):
    def __init__(self, parent: QWidget, title: str = "", accept_text: str = "") -> None:
        super().__init__(parent, title or tr("Add a wall"), accept_text or tr("Add"))
        self.mosaic_file = self.add_field(tr("Mosaic"), QgsFileWidget(), is_required=True)
        self.mosaic_file.setFilter(f"{tr('Mosaics')} ({MOSAIC_PATTERNS});;{tr('All files')} (*)")
        self.add_cave_fields()
        self.wall_combo = self.add_field(
            tr("Wall"), _create_editable_combo(tr("The mosaic's name"))
        )
        self.date_edit = self.add_field(
            tr("Survey date"), create_line_edit(tr("Today, or a date as in 2024-05-31"))
        )
        self.pixel_size_edit = self.add_field(
            tr("Pixel size"),
            create_line_edit(tr("As in 0.5mm, if you know it. It can be set later")),
        )
        self.units_edit = self.add_field(
            tr("Units"), create_line_edit(tr("m, cm or mm, for coordinates that have no CRS"))
        )

    def add_cave_fields(self) -> None:
        """Add the fields that select a cave. By default there are none: the open cave is used."""

    def set_wall_choices(self, walls: list[str]) -> None:
        current_text = self.wall_combo.currentText()
        self.wall_combo.clear()
        self.wall_combo.addItems(walls)
        self.wall_combo.setCurrentIndex(-1)
        self.wall_combo.setEditText(current_text)

    def clear_mosaic_fields(self) -> None:
        """Clear the values of the last mosaic, whose scale would give the next one wrong areas."""
        self.mosaic_file.setDefaultRoot(str(Path(self.mosaic_file.filePath()).parent))
        self.mosaic_file.setFilePath("")
        self.wall_combo.lineEdit().clear()
        for line_edit in (self.date_edit, self.pixel_size_edit, self.units_edit):
            line_edit.clear()

    def get_parameters(self) -> dict[str, Any]:
        """Return the parameters of `mural:add`, except CATALOG."""
        return {
            "INPUT": str(Path(_get_unquoted_path(self.mosaic_file))),
            "WALL": self.wall_combo.currentText(),
            "SURVEY": self.date_edit.text(),
            "PIXEL_SIZE": self.pixel_size_edit.text(),
            "UNITS": self.units_edit.text(),
        }


class DetectDialog(WallDialog):
    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent, tr("Detect damage"), tr("Detect"))

    def add_cave_fields(self) -> None:
        self.catalog_file = self.add_field(tr("Cave catalog"), QgsFileWidget(), is_required=True)
        self.catalog_file.setFilter(CATALOG_FILTER)
        self.catalog_file.setStorageMode(QgsFileWidget.StorageMode.SaveFile)
        self.catalog_file.setConfirmOverwrite(False)  # a catalog is extended, never replaced
        placeholder = tr("The cave's GeoPackage, new or existing")
        self.catalog_file.lineEdit().setPlaceholderText(placeholder)
        self.site_combo = self.add_field(tr("Site"), _create_site_combo())

    def get_parameters(self) -> dict[str, Any]:
        """Return the parameters of `mural:detect`, except the model's."""
        parameters, catalog = super().get_parameters(), _get_unquoted_path(self.catalog_file)
        if not catalog.lower().endswith(".gpkg"):
            catalog += ".gpkg"
        # A relative path starts at the mosaic, because users do not know QGIS's working directory.
        catalog_path = Path(parameters["INPUT"]).parent / catalog
        return parameters | {"CATALOG": str(catalog_path), "SITE": self.site_combo.currentText()}
