"""The programs that provably only read, and which files they look at."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path
from typing import Literal

from deepcli.features.permissions import git
from deepcli.features.permissions.arguments import Arguments, split
from deepcli.features.permissions.script import Part, parse

Sees = Literal["nothing", "names", "contents"]

_HARMLESS_VARIABLE = re.compile(
    r"(?:LC_[A-Z]+|LANG|TZ|COLUMNS|TERM|CI|NO_COLOR|FORCE_COLOR|NODE_ENV|RUST_BACKTRACE|RUST_LOG"
    r"|PYTHONUNBUFFERED|PYTHONDONTWRITEBYTECODE|PYTHONHASHSEED)=[\w.,-]*|(?:GIT_)?PAGER=cat"
)
_ADDRESS = r"(?:\d+(?:~\d+)?|\$|\+\d+|/(?:[^/\\\n[]|\\.|\[\^?[^]/\\\n[^][^]/\\\n[]*\])*+/I?)"
_SED_TEXT = r"(?:(?!\1)[^\\\n[]|\\.|\[\^?(?:(?!\1)[^]\\\n[^])+\])*+"
_SED_STEP = rf"(?:{_ADDRESS}(?:,{_ADDRESS})?)?\s*!?(?:[pdqQ=nNlP{{}}]|s([/|#,@:]){_SED_TEXT}\1{_SED_TEXT}\1[gpiI\d]*)"
_SED_SCRIPT = re.compile(rf"(?:[\s;]*+{_SED_STEP})*+[\s;]*")
_AWK_ACTS = re.compile(r"system|getline|ENVIRON|ARGV|@|\\\n|(?<!\|)\|(?!\|)|print.*>", re.DOTALL)
_FIND_ACTS = re.compile(r"-(?:delete|exec|execdir|ok|okdir|fprint|fprint0|fprintf|fls|files0-from)")
_NAMES_NO_FILE = re.compile(r"-[^f]|--(?:exclude|exclude-dir|include|i?glob|regexp|ignore|delimiter|.*separator)")


def _sed_only_prints(given: Arguments) -> bool:
    scripts = given.values("-e --expression") or given.operands[:1]
    quiet = given.only("-n -e -E -r -s -u -z --quiet --silent --expression --regexp-extended")
    return quiet and all(_SED_SCRIPT.fullmatch(script) for script in scripts)


def _awk_only_prints(given: Arguments) -> bool:
    return given.only("-F -v") and not any(map(_AWK_ACTS.search, given.operands[:1]))


@dataclass(frozen=True)
class Reader:
    sees: Sees = "contents"
    valued: str = ""
    """The options that take a value."""
    acting: str = ""
    """The options with which it writes, or runs something."""
    script_first: bool = False
    """Its first operand is a pattern or a script, unless an option gave that."""
    also: Callable[[Arguments], bool] = lambda _: True


_GREP_VALUED = "-e -f -m -A -B -C --regexp --file"
_GREP = Reader(valued=f"{_GREP_VALUED} -d -D --include --exclude --exclude-dir", script_first=True)
_RG_VALUED = f"{_GREP_VALUED} -g -t -T -r -j -M -E -d --glob --iglob --type --type-not --replace"
READERS: dict[str, Reader] = {
    **dict.fromkeys(("echo", "pwd", "true", "false", ":", "basename", "dirname", "seq", "tr"), Reader("nothing")),
    **dict.fromkeys(("uname", "whoami", "id", "nproc", "which", "type", "sleep", "df", "uptime"), Reader("nothing")),
    **dict.fromkeys(("ls", "stat", "du", "realpath", "readlink", "cd"), Reader("names")),
    **dict.fromkeys(("cat", "tac", "nl", "head", "tail", "wc", "rev", "fold", "expand", "strings", "od"), Reader()),
    **dict.fromkeys(("cmp", "comm", "hexdump", "cksum", "md5sum", "sha1sum", "sha256sum", "shasum"), Reader()),
    **dict.fromkeys(("grep", "egrep", "fgrep"), _GREP),
    **dict.fromkeys(("python", "python3", "node"), Reader(also=lambda a: a == Arguments([("--version", "")]))),
    "rg": Reader(valued=_RG_VALUED, acting="--pre --hostname-bin -z --search-zip", script_first=True),
    "sed": Reader(valued="-e --expression", script_first=True, also=_sed_only_prints),
    "awk": Reader(valued="-F -v", script_first=True, also=_awk_only_prints),
    "jq": Reader(valued="-f", script_first=True),
    "cut": Reader(valued="-d -c -b"),
    "paste": Reader(valued="-d"),
    "column": Reader(valued="-s"),
    "diff": Reader(valued="-x --exclude", acting="-l --paginate"),
    "sort": Reader(valued="-t -k", acting="-o --output --compress-program -T --temporary-directory --files0-from"),
    "uniq": Reader(valued="-f -s -w", also=lambda given: len(given.operands) < 2),
    "xxd": Reader(valued="-l -s -c -g", acting="-r", also=lambda given: len(given.operands) < 2),
    "base64": Reader(acting="-o --output"),
    "file": Reader(acting="-C --compile -z -Z --uncompress --uncompress-noreport -p --preserve-date"),
    "tree": Reader("names", acting="-o -R --fromfile"),
    "fd": Reader("names", valued="-e -t -d -E", acting="-x -X -l --exec-batch --list-details", script_first=True),
    "find": Reader("names"),
    "test": Reader("names", acting="-v -R"),
    "printf": Reader(
        "nothing", acting="-v", also=lambda a: not re.search(r"%[^a-z%]*[hlLjzt]*n", "".join(a.operands[:1]))
    ),
    "command": Reader("nothing"),
    "date": Reader("nothing", "-d -I", also=lambda a: a.only("-u -R -I -d") and all(o[:1] == "+" for o in a.operands)),
}


def is_read_only(command: str, cwd: Path | None = None) -> bool:
    """Whether a parse of `command` proves that it changes nothing. What it reads is another question."""
    script = parse(command, cwd or Path.cwd())
    return not script.opaque and not script.writes and all(map(only_reads, script.parts))


def essence(part: Part) -> Part:
    """`part` without what changes only its timing or the look of its output."""
    while True:
        match part.words:
            case ["time", program, *_] if not program.startswith("-"):
                part = part.after(1)
            case ["timeout", limit, _, *_] if re.fullmatch(r"[\d.]+[smh]?", limit):
                part = part.after(2)
            case _:
                variables = tuple(word for word in part.variables if not _HARMLESS_VARIABLE.fullmatch(word))
                return Part(part.words, part.argv, part.cwd, variables, part.literal)


def only_reads(part: Part) -> bool:
    part = essence(part)
    name, args = re.sub(r"^(?:/usr)?/bin/", "", part.words[0]), part.argv[1:]
    if part.variables or not part.literal:
        return False
    match name:
        case "git":
            return git.only_reads(git.git_call(args))
        case "find":
            return not any(map(_FIND_ACTS.fullmatch, args))
        case "command":
            return args[:1] == ("-v",)
        case "cd":
            return len(args) == 1 and not args[0].startswith("-")
        case _ if reader := READERS.get(name):
            given = split(args, reader.valued)
            return not given.has(reader.acting) and reader.also(given)
        case _:
            return False


def looks_at(part: Part) -> tuple[Sees, list[Path]]:
    """The paths that a command's words may name. Many will be no file at all."""
    folder, args, reader = part.cwd, part.argv[1:], READERS.get(part.program, Reader())
    if part.program == "git":
        call = git.git_call(args)
        folder, args = folder / call.folder, [re.sub(r"^[^-:][^:]*:|^:(?:\d:)?", "", arg) for arg in call.args]
        sees = "names" if call.subcommand in git.SHOWS_NAMES else "contents"
        reader = Reader(sees, "-m -e -S -G --grep", script_first=call.subcommand == "grep")
        args = [arg for arg in args if not arg.startswith(("!", "^", "(exclude)"))]
    elif part.program == "find":
        args = list(takewhile(lambda arg: arg in ("-H", "-L", "-P") or not arg.startswith(("-", "(", "!")), args))
    given = split(args, reader.valued)
    has_script = reader.script_first and not given.has("-e -f --regexp --expression --files")
    names = given.operands[has_script:]
    names += [value for option, value in given.options if value and not _NAMES_NO_FILE.fullmatch(option)]
    paths = [folder / name for name in names] + ([folder] if folder != part.cwd else [])
    return reader.sees, [] if reader.sees == "nothing" else paths
