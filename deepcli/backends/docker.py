"""Files and commands in a container."""

from collections.abc import Mapping, Sequence
from typing import Self

from pydantic_ai_harness.docker_container import DockerContainer, DockerContainerBackend

from deepcli.backends.workspace import WorkspaceBackend, wait_for


class DockerSandbox(WorkspaceBackend):
    """A container that starts on first use and is removed by `stop`, or at the end of a `with` block.

    It has no network and sees none of this machine's files, unless `network` or `docker_args` say otherwise.
    """

    def __init__(
        self,
        image: str = "python:3.12-slim",
        *,
        work_dir: str = "/workspace",
        env: Mapping[str, str] | None = None,
        network: bool = False,
        docker_args: Sequence[str] = (),
        executable: str = "docker",
    ) -> None:
        self._engine = DockerContainer[None](executable=executable)
        container = DockerContainerBackend(
            image=image,
            working_dir=work_dir,
            env=env,
            allow_internet_access=network,
            docker_args=docker_args,
            executable=executable,
        )
        super().__init__(container)

    def stop(self) -> None:
        """Remove the container, and every file in it."""
        if ref := self.workspace.ref:
            wait_for(self._engine.destroy(ref))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
