"""What a path is to the project: inside or outside, a secret, or something that runs later."""

import os
import re
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

import platformdirs

from deepcli.backends.shell.git import git_folders
from deepcli.paths import config_dir

RUNS_LATER = (".git", ".deep/config.toml", ".claude", ".mcp.json")
_RUNS_LATER = re.compile(rf"(?:^|/)(?:{'|'.join(map(re.escape, RUNS_LATER))})(?:/|$)", re.IGNORECASE)
_RUNS_AT_LOGIN = (
    *(".profile", ".bashrc", ".bash_profile", ".zshrc", ".zshenv", ".zprofile", ".gitconfig"),
    *(".config/fish", ".config/git", ".config/autostart", ".config/systemd", "Library/LaunchAgents"),
)
_HOME_SECRETS = (
    *(".ssh", ".aws", ".gnupg", ".azure", ".kube", ".docker", ".oci", ".password-store", ".vault-token", ".npmrc"),
    *(".netrc", ".pgpass", ".my.cnf", ".pypirc", ".git-credentials", ".s3cfg", ".boto", ".Xauthority"),
    *(".config/gcloud", ".config/gh", ".config/glab-cli", ".config/op", ".config/rclone", ".config/git/credentials"),
    *(".config/github-copilot", ".config/sops", ".cargo/credentials", ".cargo/credentials.toml", ".gem/credentials"),
    *(".terraform.d/credentials.tfrc.json", ".cache/huggingface/token", ".local/share/keyrings", "Library/Keychains"),
    *(".claude.json", ".claude/.credentials.json", ".codex/auth.json", ".gemini/oauth_creds.json"),
    *(".bash_history", ".zsh_history", ".mozilla", ".config/google-chrome", ".config/chromium", "Library/Cookies"),
)
_SYSTEM_SECRETS = ("/etc/shadow", "/etc/gshadow", "/etc/ssl/private")
_EXAMPLE = re.compile(r"(?:^|[._-])(?:example|sample|template|tmpl|tpl|dist|defaults|schema)(?:\.|$)|\.pub$")
_SECRET_FOLDERS = (".ssh", ".aws", ".gnupg")
_SECRET_STARTS = (".env", "id_rsa", "id_dsa", "id_ecdsa", "id_ed25519")
_SECRET_ENDS = (
    *(".env", ".key", ".pem", ".p8", ".p12", ".pfx", ".jks", ".ppk", ".keystore"),
    *(".netrc", ".pgpass", ".pypirc", ".git-credentials", *_SECRET_FOLDERS),
)


def sounds_secret(name: str) -> bool:
    name = name.lower()
    return (name.startswith(_SECRET_STARTS) or name.endswith(_SECRET_ENDS)) and not _EXAMPLE.search(name)


def real(path: Path | str) -> Path:
    return Path(os.path.realpath(path))


def within(path: Path, folders: Iterable[Path]) -> bool:
    return f"{path}/".startswith(_as_prefixes(*folders))


@lru_cache(maxsize=64)
def _as_prefixes(*folders: Path) -> tuple[str, ...]:
    return tuple(os.path.join(folder, "") for folder in folders)


def has_secret_name(path: Path) -> bool:
    """Whether its own name makes `path` a secret. A `.pem` may hold only certificates, and `.env/` may be a venv."""
    if not sounds_secret(path.name):
        return False
    if os.path.isdir(path):
        return path.name.lower() in _SECRET_FOLDERS
    if path.suffix.lower() != ".pem" or not os.path.isfile(path):
        return True
    try:
        with path.open("rb") as file:
            return b"PRIVATE KEY" in file.read(1 << 20)
    except OSError:
        return True


def runs_later_by_name(path: str) -> bool:
    return _RUNS_LATER.search(path) is not None


def is_secret(path: Path) -> bool:
    """Whether `path` holds secrets, whatever the project."""
    return Places(Path.home()).is_secret(path, own_folders=False)


class Places:
    """Every path that is given to a method here is absolute, with its links resolved."""

    def __init__(self, root: Path, add_dirs: Iterable[Path | str] = (), exposed: Iterable[Path | str] = ()) -> None:
        self.root, self.home = real(root), real(Path.home())
        self.folders = [self.root, *(self._named(folder) for folder in add_dirs)]
        self.exposed = [self._named(path) for path in exposed]
        """Secrets that the user lets commands in the sandbox read."""
        self.readable: list[Path] = []
        """Outside, but the agent's to read: skills and spilled output."""
        self._own = self._not_above_root([config_dir(), platformdirs.user_data_path("deep")])
        self._private = self._not_above_root([*(self.home / name for name in _HOME_SECRETS), *_SYSTEM_SECRETS])
        at_login = [self.home / name for name in _RUNS_AT_LOGIN if self.is_inside(self.home / name)]
        self.protected_names = [*(folder / name for folder in self.folders for name in RUNS_LATER), *at_login]

    @property
    def secrets_outside(self) -> list[Path]:
        return [*self._own, *self._private]

    @property
    def protected(self) -> list[Path]:
        """What runs later, but for nested projects' files. Each is where its link leads, if it is one."""
        return [*map(real, self.protected_names), *git_folders(self.root)[1:]]

    def is_inside(self, path: Path) -> bool:
        return within(path, self.folders)

    def is_readable(self, path: Path) -> bool:
        return within(path, self.readable)

    def is_secret(self, path: Path, *, own_folders: bool = True) -> bool:
        return (
            has_secret_name(path)
            or any(part.lower() in _SECRET_FOLDERS for part in self._relative(path).split("/"))
            or within(path, self._private)
            or (own_folders and within(path, self._own) and not self.is_readable(path))
            or (path.name == "environ" and path.is_relative_to("/proc"))
        )

    def runs_later(self, path: Path) -> bool:
        return runs_later_by_name(self._relative(path)) or within(path, [*self._own, *self.protected])

    def shown(self, path: Path) -> str:
        return self._relative(path) or "."

    def _relative(self, path: Path) -> str:
        """The project may itself lie in a folder of a telling name, such as `.claude/worktrees`."""
        return "" if path == self.root else str(path).removeprefix(f"{self.root}/")

    def _named(self, path: Path | str) -> Path:
        return real(self.root / os.path.expanduser(path))

    def _not_above_root(self, paths: Iterable[Path | str]) -> list[Path]:
        return [path for path in map(real, paths) if not self.root.is_relative_to(path)]
