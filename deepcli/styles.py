"""Output styles, under the name that library users import."""

from deepcli.features.styles import OutputStyle, find_styles, resolve_style

__all__ = ["OutputStyle", "find_styles", "resolve_style"]
