"""Virtual restoration: a copy of a mosaic in which a network has inpainted the damage."""
