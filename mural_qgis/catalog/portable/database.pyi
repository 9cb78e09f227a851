from mural_core.catalog.portable.database import *  # noqa: F403
