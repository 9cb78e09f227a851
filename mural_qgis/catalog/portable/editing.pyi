from mural_core.catalog.portable.editing import *  # noqa: F403
