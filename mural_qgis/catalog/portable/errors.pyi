from mural_core.catalog.portable.errors import *  # noqa: F403
