"""The skills and styles that come with `deep`."""

from pathlib import Path


def bundled(kind: str) -> Path:
    """A wheel holds them inside the package, and a checkout beside it."""
    package = Path(__file__).parents[1]
    in_wheel = package / "data" / kind
    return in_wheel if in_wheel.is_dir() else package.parent / kind
