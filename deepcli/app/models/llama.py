"""`local:` models: a llama-server that `deep` starts, and that cannot outlive it."""

import asyncio
import os
import re
import secrets
import shutil
import socket
import subprocess
import tempfile
from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import IO, Any
from weakref import WeakValueDictionary, finalize

import httpx2
from pydantic_ai.messages import ModelResponse
from pydantic_ai.models import StreamedResponse
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.profiles import ModelProfile
from pydantic_ai.providers.openai_compatible import OpenAICompatibleProvider

from deepcli.errors import DeepError, UsageError
from deepcli.text import plain

# The shell becomes the server, and leaves behind a watcher that reads our pipe. However this process ends, SIGKILL
# included, the pipe closes, and the watcher ends its process group.
_WATCHED = 'exec 3<&0; (read -r _ <&3; kill -KILL 0) & exec "$@" </dev/null 3<&-'
_HUB_REPOSITORY = re.compile(r"\w[\w.-]*/\w[\w.-]*(:\w+)?")


def server_command(name: str, cwd: Path) -> list[str]:
    """How to serve `FILE.gguf`, or a Hugging Face `OWNER/REPO[:QUANT]`, which llama-server downloads itself."""
    file = cwd / os.path.expanduser(name)
    if file.is_file():
        source = ["--model", str(file), "--offline"]
    elif _HUB_REPOSITORY.fullmatch(name) and not name.lower().endswith(".gguf"):
        source = ["--hf-repo", name]
    else:
        raise UsageError(f"There is no model file {file}. Write local:FILE.gguf, or local:OWNER/REPO for Hugging Face.")
    if not (program := shutil.which("llama-server")):
        raise UsageError(
            "local: models need llama.cpp's llama-server on the PATH. "
            "Get it with `brew install llama.cpp` or `conda install -c conda-forge llama.cpp`."
        )
    return [program, *source]


class LlamaServer:
    """Starts loading at once. It stops when this object is collected, or this process ends."""

    def __init__(self, command: list[str], window: int) -> None:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            port = probe.getsockname()[1]
        self.url = f"http://127.0.0.1:{port}"
        self.key = secrets.token_hex(16)  # keeps out other users and web pages, which can reach loopback too
        self._command = [*command, "--host", "127.0.0.1", "--port", str(port), "--ctx-size", str(window)]
        self._command += ["--jinja", "--parallel", "1", "--no-webui"]
        self._start()

    def _start(self) -> None:
        self._loaded = False
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self._process = subprocess.Popen(
            ["/bin/sh", "-c", _WATCHED, "sh", *self._command],
            stdin=subprocess.PIPE,
            stdout=self._log,
            stderr=self._log,
            env=os.environ | {"LLAMA_API_KEY": self.key},
            start_new_session=True,
        )
        self._stop = finalize(self, _stop, self._process, self._log)

    async def ready(self) -> None:
        """Wait for the model to load, however long its download takes. A server that has since died starts again."""
        if self._loaded and self._process.poll() is not None:
            self._stop()
            self._start()
        if self._loaded:
            return
        async with httpx2.AsyncClient(trust_env=False) as client:
            while not await self._is_healthy(client):
                if self._process.poll() is not None:
                    raise DeepError(f"llama-server could not load the model. It said:\n{self._last_words()}")
                await asyncio.sleep(0.05)
        self._loaded = True

    async def _is_healthy(self, client: httpx2.AsyncClient) -> bool:
        try:
            return (await client.get(f"{self.url}/health")).is_success
        except httpx2.TransportError:
            return False

    def _last_words(self) -> str:
        self._log.seek(0)
        return plain("\n".join(self._log.read().decode(errors="replace").splitlines()[-8:]))


def _stop(process: "subprocess.Popen[bytes]", log: IO[bytes]) -> None:
    process.communicate()
    log.close()


_running = WeakValueDictionary[tuple[int | str, ...], LlamaServer]()


class LocalModel(OpenAIChatModel):
    """Models of one file share one server, so a subagent does not load it again."""

    def __init__(self, name: str, cwd: Path, window: int, profile: ModelProfile) -> None:
        command = server_command(name, cwd)
        key = (window, *command)
        self._server = _running[key] = _running.get(key) or LlamaServer(command, window)
        client = httpx2.AsyncClient(timeout=None, trust_env=False)  # a proxy could not reach our loopback
        provider = OpenAICompatibleProvider(
            "local", base_url=f"{self._server.url}/v1", api_key=self._server.key, http_client=client
        )
        super().__init__(name, provider=provider, profile=profile)

    async def request(self, *args: Any, **kwargs: Any) -> ModelResponse:
        await self._server.ready()
        return await super().request(*args, **kwargs)

    @asynccontextmanager
    async def request_stream(self, *args: Any, **kwargs: Any) -> AsyncGenerator[StreamedResponse]:
        await self._server.ready()
        async with super().request_stream(*args, **kwargs) as stream:
            yield stream
