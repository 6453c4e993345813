"""`deep login`."""

from pathlib import Path
from typing import Annotated

import typer

from deepcli.app.models.keys import forget_key
from deepcli.app.models.providers import SERVICES, provider_of
from deepcli.app.settings import load_config
from deepcli.errors import UsageError
from deepcli.ui.dialog import has_terminal, say
from deepcli.ui.login import choose_provider, key_name, log_in

app = typer.Typer()


@app.command()
def login(
    provider: Annotated[str | None, typer.Argument(help=f"{', '.join(SERVICES)}, or one of your own.")] = None,
    device: Annotated[bool, typer.Option("--device", help="Sign in with a code, where there is no browser.")] = False,
    forget: Annotated[bool, typer.Option("--forget", help="Delete the stored key or sign-in.")] = False,
) -> None:
    """Store an API key, typed or piped in, or sign in with a subscription."""
    if not provider and not has_terminal():
        raise UsageError(f"Name the provider: {', '.join(SERVICES)}.")
    provider = provider_of(provider or choose_provider())
    config = load_config(Path.cwd(), {})
    if not forget:
        log_in(provider, config, device=device)
    elif forget_key(key_name(provider, config)):
        say(f"Deleted what was stored for {provider}.")
    else:
        say(f"Nothing was stored for {provider}.")
