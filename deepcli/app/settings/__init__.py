"""Settings: where they come from, which of them a folder is trusted with, and how they are changed.

This is on the way to the first prompt, so it imports nothing heavy.
"""

from deepcli.app.settings.edit import remove_rule, set_value, store_rule
from deepcli.app.settings.loading import Loaded, load, load_config
from deepcli.app.settings.sources import project_file, user_file

__all__ = ["Loaded", "load", "load_config", "project_file", "remove_rule", "set_value", "store_rule", "user_file"]
