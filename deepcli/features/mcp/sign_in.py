"""FastMCP's OAuth flow, with tokens that outlast the process."""

from collections.abc import Callable
from pathlib import Path

from fastmcp.client.auth import OAuth
from key_value.aio.stores.filetree import FileTreeStore, FileTreeV1KeySanitizationStrategy


class SignIn(OAuth):
    def __init__(self, tokens: Path, tell: Callable[[str], None]) -> None:
        tokens.mkdir(mode=0o700, exist_ok=True)
        names = FileTreeV1KeySanitizationStrategy(tokens)
        store = FileTreeStore(data_directory=tokens, key_sanitization_strategy=names)
        super().__init__(client_name="deep", token_storage=store)
        self._tell = tell

    async def redirect_handler(self, authorization_url: str) -> None:
        self._tell(f"To sign in to an MCP server, open this address if no browser does: {authorization_url}")
        await super().redirect_handler(authorization_url)
