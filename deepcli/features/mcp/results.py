"""What a server returns, made safe to send."""

import io
from typing import Any, cast

from pydantic_ai import BinaryContent, ToolReturn

from deepcli.text import decode


def sendable(result: Any) -> Any:
    """A file that a provider refuses would fail this request and every later one."""
    if isinstance(result, ToolReturn):
        return sendable(cast(ToolReturn[Any], result).return_value)
    if result in ("", []):
        return "(no output)"
    if isinstance(result, list):
        return [sendable(part) for part in cast(list[Any], result)]
    if not isinstance(result, BinaryContent):
        return result
    if result.media_type.startswith("text/"):
        return decode(result.data)
    from deepcli.features.files.images import fitted_image

    data = _without_png_profile(result.data)
    image = fitted_image(io.BytesIO(data), len(data))
    return image[1] if image else f"[{len(result.data):,} bytes of {result.media_type}, which cannot be shown]"


def _without_png_profile(data: bytes) -> bytes:
    """Browsers show a PNG whose colour profile is damaged, as that of MCP's reference server is. Pillow does not."""
    start = 8
    while data.startswith(b"\x89PNG") and start < len(data):
        end = start + 12 + int.from_bytes(data[start : start + 4])
        if data[start + 4 : start + 8] == b"iCCP":
            return data[:start] + data[end:]
        start = end
    return data
