from .capability import PermissionHandler as PermissionHandler, Permissions as Permissions
from .places import is_secret as is_secret
from .policy import Policy as Policy
from .readers import is_read_only as is_read_only
