"""Image files whose EXIF orientation makes their stored pixels upright."""

from PIL import ExifTags, Image

# The inverse of the operation that a viewer applies for each tag value.
STORAGE_OPERATIONS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_90,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_270,
}


def write_oriented_image(path, upright_pixels, orientation, **options):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    stored = Image.fromarray(upright_pixels).transpose(STORAGE_OPERATIONS[orientation])
    stored.save(path, exif=exif, **options)
    return path
