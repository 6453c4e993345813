"""The command's permissions and sandbox, built from its settings."""

from functools import partial
from pathlib import Path

from deepcli.app.config import Config
from deepcli.app.models import key_variables
from deepcli.app.settings import store_rule
from deepcli.backends import LocalBackend
from deepcli.backends.shell import LocalShell
from deepcli.backends.shell.warden import sweep
from deepcli.features.permissions import Policy
from deepcli.features.permissions.survey import RESERVED


def build_policy(config: Config) -> Policy:
    rules = config.permissions
    return Policy(
        config.root,
        cwd=config.cwd,
        mode=config.permission_mode,
        allow=rules.allow,
        ask=rules.ask,
        deny=rules.deny,
        add_dirs=config.add_dirs,
        expose_files=config.sandbox.expose_files,
        sandbox=config.sandbox.enabled,
        expose_env=config.sandbox.expose_env,
        on_always=partial(store_rule, config, "allow"),
    )


def build_backend(config: Config, policy: Policy) -> LocalBackend:
    """Files and a shell that go wherever `policy` lets them."""
    for name in RESERVED:
        sweep(str(config.root / name))
    providers = {provider.api_key_env for provider in config.providers.values() if provider.api_key_env}
    keys = (key_variables(config) - set(config.sandbox.expose_env)) | providers
    shell = LocalShell(config.cwd, sandbox=policy.sandbox, key_variables=keys)
    return LocalBackend(config.cwd, confined=False, shell=shell)


def sandbox_status() -> tuple[bool, str]:
    """Whether the sandbox works here, and its name or else how to get it."""
    sandbox = Policy(Path.cwd()).sandbox
    assert sandbox
    problem = sandbox.problem
    sandbox.close()
    return not problem, problem or f"{sandbox.name} works"
