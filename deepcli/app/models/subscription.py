"""Signing in with a ChatGPT subscription. pydantic-ai supplies the flows; `deep` keeps the tokens with its keys."""

import json
from collections.abc import Callable
from dataclasses import asdict

import httpx2
from pydantic_ai.exceptions import UserError
from pydantic_ai.providers.openai_codex import (
    CredentialsRefreshError,
    OpenAICodexCredentials,
    OpenAICodexCredentialSource,
    OpenAICodexDeviceOAuthFlow,
    OpenAICodexOAuthFlow,
    OpenAICodexProvider,
)

from deepcli.app.models.keys import has_key, store_key, stored_key
from deepcli.app.models.providers import SUBSCRIPTION
from deepcli.errors import DeepError, UsageError

_SIGN_IN = f"You are not signed in to {SUBSCRIPTION}. Run `deep login {SUBSCRIPTION}`."


class StoredTokens(OpenAICodexCredentialSource):
    """A refresh token works once, so the provider saves each new one here."""

    async def load(self) -> OpenAICodexCredentials:
        if not (stored := stored_key(SUBSCRIPTION)):
            raise UsageError(_SIGN_IN)
        return OpenAICodexCredentials(**json.loads(stored))

    async def save(self, credentials: OpenAICodexCredentials) -> None:
        _store(credentials)


def subscription_provider() -> OpenAICodexProvider:
    if not has_key(SUBSCRIPTION):
        raise UsageError(_SIGN_IN)
    return OpenAICodexProvider(credential_source=StoredTokens())


async def sign_in(visit: Callable[[str, str | None], None], *, device: bool) -> str:
    """Sign in, and say where the tokens are kept. `visit` sends the user to an address, with a code for a `device`."""
    try:
        if device:
            flow = OpenAICodexDeviceOAuthFlow()
            challenge = await flow.start()
            visit(challenge.verification_uri, challenge.user_code)
            return _store(await flow.wait_for_authorization())
        redirect = OpenAICodexOAuthFlow()
        visit(redirect.authorization_url(), None)
        return _store(await redirect.exchange_code_from_callback())
    except (UserError, CredentialsRefreshError, httpx2.HTTPError, OSError) as error:
        other_way = "" if device else ", or add --device if the browser is on another machine or port 1455 is taken"
        raise DeepError(f"The sign-in failed: {str(error).rstrip('.')}. Try again{other_way}.") from None


def _store(credentials: OpenAICodexCredentials) -> str:
    return store_key(SUBSCRIPTION, json.dumps(asdict(credentials)))
