"""What runs, what asks and what is refused. Names load on first use, so that reading rules needs no pydantic-ai."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from deepcli.features.permissions.capability import PermissionHandler, Permissions
    from deepcli.features.permissions.places import is_secret
    from deepcli.features.permissions.policy import Policy
    from deepcli.features.permissions.readers import is_read_only

__all__ = ["PermissionHandler", "Permissions", "Policy", "is_read_only", "is_secret"]
_MODULES = dict(zip(__all__, ("capability", "capability", "policy", "readers", "places"), strict=True))


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(name)
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
