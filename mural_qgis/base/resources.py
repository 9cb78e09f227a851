"""The plugin's icons and translations."""

from __future__ import annotations

from importlib.resources import files
from pathlib import Path

from qgis.core import QgsSettings
from qgis.PyQt.QtCore import QCoreApplication, QTranslator
from qgis.PyQt.QtGui import QIcon

TITLE = "Mural Survey"
PLUGIN_DIRECTORY = Path(str(files(__name__.partition(".")[0])))


def load_icon(name: str) -> QIcon:
    """Return the icon `icons/NAME.svg`."""
    return QIcon(str(PLUGIN_DIRECTORY / "icons" / f"{name}.svg"))


def tr(text: str) -> str:
    """Translate `text`, which must be a literal for tools/translations.py to extract it."""
    return QCoreApplication.translate("MuralSurvey", text)


def get_language() -> str:
    """Return `zh` if QGIS's locale is Chinese, and otherwise `en`."""
    return "zh" if str(QgsSettings().value("locale/userLocale", "")).startswith("zh") else "en"


def install_translator() -> QTranslator | None:
    """Install the translator for QGIS's locale, if any. The caller must keep the reference."""
    if get_language() != "zh":
        return None
    translator = QTranslator()
    translator.load(str(PLUGIN_DIRECTORY / "i18n" / "zh_CN.qm"))
    QCoreApplication.installTranslator(translator)
    return translator
