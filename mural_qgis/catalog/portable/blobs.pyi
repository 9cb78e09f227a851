from mural_core.catalog.portable.blobs import *  # noqa: F403
