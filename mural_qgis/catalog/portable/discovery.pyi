from mural_core.catalog.portable.discovery import *  # noqa: F403
