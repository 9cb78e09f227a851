"""The default model of a catalog."""

from pathlib import Path

from mural_core.base.paths import get_relative_path, write_atomically
from mural_core.catalog import connection
from mural_core.catalog.surveys import read_model_path
from mural_core.inference.model import FAST_MODEL_PATH, DetectionModel

HISTORY_KEY = "lessons"  # in the model's metadata: one record per adaptation


def set_catalog_model(catalog: Path, model_path: Path | None) -> Path | None:
    """Set the model that detection uses on `catalog` by default. None selects the bundled model.

    The catalog refers to a copy named by its checksum, so overwriting `model_path` later does not
    change the catalog's results.

    Returns:
        The path of the copy, or None for the bundled model.

    Raises:
        MuralError: The catalog is invalid or read-only, or the model is invalid.
    """
    connection.check_catalog(catalog)
    connection.check_writable(catalog)
    copy_path = _copy_model(model_path, catalog) if model_path else None
    stored_path = get_relative_path(catalog.resolve().parent, copy_path) if copy_path else None
    with connection.write_transaction(catalog) as db:
        db.execute("UPDATE cave SET model = ?", [stored_path])
    return copy_path


def load_base_model(catalog: Path) -> DetectionModel:
    """Return the fast model if it is the catalog's model or its origin, else the default model."""
    with connection.read_transaction(catalog) as db:
        model_path = read_model_path(db, catalog)
    if model_path and model_path.is_file():
        model, fast_model = DetectionModel(model_path), DetectionModel(FAST_MODEL_PATH)
        history = model.metadata.properties.get(HISTORY_KEY)
        if (history[0]["from"] if history else model.checksum) == fast_model.checksum:
            return fast_model
    return DetectionModel()


def _copy_model(model_path: Path, catalog: Path) -> Path:
    model, directory = DetectionModel(model_path), catalog.resolve().with_suffix(".models")
    history = model.metadata.properties.get(HISTORY_KEY)
    stem = f"taught-{history[-1]['date']}" if history else Path(model.name).stem
    copy_path = directory / f"{stem}-{model.checksum[:8]}.onnx"
    directory.mkdir(exist_ok=True)
    with write_atomically(copy_path) as temporary_path:
        temporary_path.write_bytes(model.content)
    return copy_path
