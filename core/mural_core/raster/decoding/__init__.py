"""How a raster file stores its image: headers, colour encoding, bit depth and VRT sources."""
