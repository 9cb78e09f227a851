import json
import logging
import pickle
from pathlib import Path

import numpy as np

from mural_core.base.errors import MuralError, NotACatalogError, log_note
from mural_core.base.i18n import localize

TEXT = localize("The mosaic {path} does not exist. Check the path.", path=Path("a.tif"))
HINT = localize("Set --pixel-size.")


def test_error_string_is_english_whatever_the_language(monkeypatch):
    monkeypatch.setenv("MURAL_LANGUAGE", "zh")
    expected = "The mosaic a.tif does not exist. Check the path. Set --pixel-size."
    assert str(MuralError("code", TEXT, HINT)) == expected


def test_event_summary_omits_the_option_hint():
    assert MuralError("code", TEXT, HINT).diagnostic.to_event_fields("zh") == {
        "message": "影像 a.tif 不存在。请检查路径。请设置 --pixel-size。",
        "code": "code",
        "parameters": {"path": "a.tif"},
        "summary": "影像 a.tif 不存在。请检查路径。",
    }


def test_event_parameters_are_strict_json():
    text = localize("{count} {area} {mean}", count=np.int64(3), area=np.float32(0.5), mean=np.nan)
    parameters = MuralError("code", text).diagnostic.to_event_fields()["parameters"]
    assert json.dumps(parameters, allow_nan=False) == '{"count": 3, "area": 0.5, "mean": "nan"}'


def test_error_survives_pickling():
    """Dask workers return their errors pickled."""
    error = NotACatalogError("code", TEXT, option_hint=HINT)
    restored = pickle.loads(pickle.dumps(error))  # noqa: S301
    assert (type(restored), restored.diagnostic) == (NotACatalogError, error.diagnostic)


def test_note_record_carries_its_diagnostic(caplog):
    log_note(logging.getLogger("mural_core.test"), "code", localize("100% {name}", name="%s"))
    (record,) = caplog.records
    assert (record.getMessage(), record.diagnostic.code) == ("100% %s", "code")
