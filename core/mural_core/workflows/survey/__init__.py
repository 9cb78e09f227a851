"""Creating catalogs, adding mosaics, detecting damage, and rescaling or moving surveys."""
