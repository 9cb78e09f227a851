"""Operations that combine rasters, models and catalogs."""
