import inspect
import pickle

import numpy as np
import pytest

import mural_core

FUNCTION_NAMES = [name for name in mural_core.__all__ if name.islower()]


@pytest.mark.parametrize("name", FUNCTION_NAMES)
def test_first_argument_of_the_wrong_type_is_named(name):
    function = getattr(mural_core, name)
    parameters = inspect.signature(function).parameters
    first_name = next(iter(parameters))
    required = [item for item in parameters.values() if item.default is item.empty]
    positional = [object() for item in required if item.kind is item.POSITIONAL_OR_KEYWORD]
    keywords = {item.name: object() for item in required if item.kind is item.KEYWORD_ONLY}
    with pytest.raises(mural_core.MuralError, match=f"'{first_name}' of {name}"):
        function(*positional or [object()], **keywords)


@pytest.mark.parametrize(
    "options",
    [{"confidence": "0.5"}, {"classes": [1]}, {"wall": ["north"]}, {"sizes": "no"}, {"clas": "x"}],
)
def test_invalid_keyword_is_named(options):
    with pytest.raises(TypeError, match=f"'{next(iter(options))}'") as raised:
        mural_core.area("cave.gpkg", **options)
    assert isinstance(raised.value, mural_core.MuralError)


def test_numbers_and_numpy_values_are_accepted(run_detect, catalog):
    run_detect(cave=220, survey="2024-05-01", confidence=np.float32(0.5))
    options = {"until": 2024, "classes": np.array(["crack"]), "sizes": np.False_}
    total = mural_core.area(catalog, **options).iloc[-1]
    assert (total.cave, total.area_px) == ("220", 1000)


def test_api_function_can_be_sent_to_another_process():
    assert b"detect" in pickle.dumps(mural_core.detect)
