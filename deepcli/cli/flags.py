"""The flags that `deep`, `deep run` and `deep batch` share."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

from typer import Option

from deepcli.errors import UsageError

if TYPE_CHECKING:
    from deepcli.app.config import Config


class Flags(NamedTuple):
    model: Annotated[
        str | None,
        Option("--model", "-m", metavar="PROVIDER:NAME", help="Such as anthropic:NAME, openai:NAME or ollama:NAME."),
    ] = None
    permission_mode: Annotated[
        str | None, Option(metavar="MODE", help="What runs unasked: plan, ask, edit or auto.")
    ] = None
    allow: Annotated[list[str] | None, Option(metavar="RULE", help="Allow, as in 'execute(pytest)'.")] = None
    deny: Annotated[list[str] | None, Option(metavar="RULE", help="Refuse, as in 'read_file(secrets/**)'.")] = None
    no_sandbox: Annotated[bool, Option("--no-sandbox", help="Run commands outside the sandbox.")] = False
    trust: Annotated[bool, Option("--trust", help="Use this folder's hooks, servers and rules.")] = False
    add_dir: Annotated[list[str] | None, Option(metavar="FOLDER", help="One more folder to work in.")] = None
    cwd: Annotated[
        Path,
        Option(
            "--cwd",
            "-C",
            metavar="FOLDER",
            exists=True,
            file_okay=False,
            resolve_path=True,
            show_default=False,
            help="Start in this folder.",
        ),
    ] = Path()
    continue_: Annotated[bool, Option("--continue", "-c", help="Go on with this project's last conversation.")] = False
    resume: Annotated[str | None, Option("--resume", "-r", metavar="ID", help="Go on with that conversation.")] = None
    max_budget_usd: Annotated[float | None, Option(metavar="DOLLARS", help="Stop before spending more.")] = None
    max_turns: Annotated[int | None, Option(metavar="N", help="Stop after this many model requests.")] = None
    context_window: Annotated[int | None, Option(metavar="TOKENS", help="The model's window.")] = None
    effort: Annotated[str | None, Option(metavar="LEVEL", help="How hard the model thinks: none to xhigh.")] = None
    style: Annotated[str | None, Option(metavar="NAME", help="How the model writes.")] = None
    file: Annotated[list[Path] | None, Option(metavar="PATH", help="Attach a file or an image.")] = None

    @property
    def settings(self) -> dict[str, Any]:
        """Those that are settings, as `load_config` takes them."""
        others = ("trust", "cwd", "continue_", "resume", "file", "add_dir")
        given = {name: value for name, value in self._asdict().items() if name not in others}
        return given | {"add_dirs": self.add_dir}

    @property
    def files(self) -> list[Path]:
        paths = [self.cwd / path.expanduser() for path in self.file or ()]
        if missing := [path for path in paths if not path.exists()]:
            raise UsageError(f"--file: there is no {missing[0]}.")
        return paths

    def load_config(self) -> "Config":
        from deepcli.app.settings import load_config

        return load_config(self.cwd, self.settings, trust=self.trust)

    def conversation_id(self, config: "Config") -> str | None:
        """The conversation that `--resume` or `--continue` names."""
        if not (self.resume or self.continue_):
            return None
        from deepcli.log import Log

        log = Log.of_user()
        if self.resume:
            return log.open(self.resume).id
        if not (stored := log.conversations(config.root)):
            raise UsageError(
                f"There is no conversation to continue in {config.root}. Leave out --continue to start one."
            )
        return stored[0].id


def with_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Give a Typer command the shared flags. It gets them as one `flags` argument."""
    shared = inspect.signature(Flags).parameters
    own = [parameter for parameter in inspect.signature(command).parameters.values() if parameter.name != "flags"]
    parameters = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in (*own, *shared.values())]

    @wraps(command)
    def bundled(**values: Any) -> None:
        command(flags=Flags(**{name: values.pop(name) for name in shared}), **values)

    bundled.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    vars(bundled)["__signature__"] = inspect.Signature(parameters)
    return bundled
