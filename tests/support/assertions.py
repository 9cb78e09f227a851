"""Assertions on the codes of the engine's errors and notes."""

from contextlib import contextmanager

import pytest

from mural_core.base.errors import MuralError


@contextmanager
def raises_mural_error(code):
    """Assert that the block raises a `MuralError` with `code`. Yields pytest's `ExceptionInfo`."""
    with pytest.raises(MuralError) as caught:
        yield caught
    assert caught.value.code == code, f"expected {code}, got {caught.value.code}: {caught.value}"


def get_note_codes(caplog):
    """Return the codes of the notes that `caplog` captured, in order."""
    return [record.code for record in caplog.records if hasattr(record, "diagnostic")]
