"""Images, brought within what every provider accepts."""

import io
import warnings
from typing import BinaryIO

from PIL import Image, ImageOps
from pydantic_ai import BinaryContent
from pydantic_ai.exceptions import ToolFailed

MAX_SIDE = 1568
MAX_BYTES = 3_750_000  # 5 MB once it is base64
MAX_PIXELS = 150_000_000
_ACCEPTED = ("PNG", "JPEG", "WEBP")
_READABLE = (*_ACCEPTED, "GIF", "BMP", "TIFF", "ICO")


def fitted_image(file: BinaryIO, size: int) -> tuple[str, BinaryContent] | None:
    """A description and the image, scaled or converted if need be. `None` if the file is no image."""
    try:
        with warnings.catch_warnings(action="ignore"):  # Pillow warns of large images, for which there is a limit here
            image = Image.open(file, formats=_READABLE)
        width, height = image.size
        if width * height > MAX_PIXELS:
            raise Image.DecompressionBombError(f"{width}x{height} is over {MAX_PIXELS:,} pixels")
        description = f"{image.format} image, {width}x{height}"
        if image.format in _ACCEPTED and max(image.size) <= MAX_SIDE and size <= MAX_BYTES:
            image.load()  # a damaged image would fail this request and every later one
            file.seek(0)
            return description, BinaryContent(file.read(), media_type=Image.MIME[image.format])
        image.thumbnail((MAX_SIDE, MAX_SIDE))
        upright = ImageOps.exif_transpose(image)
        return f"{description}, shown at {upright.width}x{upright.height}", _encoded(upright, image.format == "JPEG")
    except Image.UnidentifiedImageError:
        return None
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise ToolFailed(f"The image cannot be shown: {error}") from error


def _encoded(image: Image.Image, is_photo: bool) -> BinaryContent:
    if not is_photo:
        png = io.BytesIO()
        image.convert("RGBA" if image.has_transparency_data else "RGB").save(png, "PNG")
        if png.tell() <= MAX_BYTES:
            return BinaryContent(png.getvalue(), media_type="image/png")
    jpeg = io.BytesIO()
    image.convert("RGB").save(jpeg, "JPEG", quality=85)
    return BinaryContent(jpeg.getvalue(), media_type="image/jpeg")
