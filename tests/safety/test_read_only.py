"""Which commands provably only read. The verdicts are model-labelled, from each program's manual."""

import random
import shutil
import subprocess

import pytest

from deepcli.features.permissions import is_read_only
from deepcli.features.permissions.script import parse

READS = r"""
ls
ls -la src
ls *.py
ls src/{a,b}
/bin/ls -l
pwd
cat a.txt
cat -n a.txt b.txt
cat 'a b.txt' "c d.txt" e\ f.txt
cat a.txt | head -1
head -n 20 a.txt
tail -n +5 a.txt
wc -l *.py
wc -l < a.txt
nl -ba a.txt | sed -n '10,20p'
tac a.txt
stat a.txt
file a.txt
du -sh .
df -h
tree -L 2
realpath a.txt
readlink -f a.txt
basename src/a.py .py
dirname src/a.py
which python
command -v node
type ls
uname -a
whoami
date
date +%F
date -u -Iseconds
echo hello
echo "a; rm b"
echo 'a $(rm b)'
echo a\;rm
echo "exit: $?"
echo $HOME $PWD
printf '%s\n' a b
seq 1 10
true
sleep 1
grep -rn TODO .
grep -e '-delete' a.txt
grep -E 'a|b' a.txt
grep "end$" a.txt
grep -c x a.txt || true
rg TODO
rg -n 'def \w+' src -g '*.py'
rg --files
rg -e --pre a.txt
rg -tpy zebra
rg -- --pre
rg -l foo | sort | uniq -c | sort -rn | head
fd -e py
find . -name '*.py'
find . -type f -newer a.txt -print
find . \( -name a -o -name b \) -not -path './.git/*'
find . -printf '%p\n'
sort a.txt
sort -k2 -t, -rn a.txt
sort -to a.txt
uniq -c a.txt
cut -d: -f1 a.txt
tr a-z A-Z < a.txt
paste a.txt b.txt
column -t a.txt
comm -12 a.txt b.txt
diff -u a.txt b.txt
cmp a.txt b.txt
sha256sum a.txt
xxd -l 64 a.txt
od -c a.txt
base64 a.txt
jq '.scripts' package.json
sed -n 1,50p a.txt
sed -n '/^def /,/^$/p' a.txt
sed -n '1,5p;10,15p' a.txt
sed 's/old/new/g' a.txt
sed -E 's|^[a-z]+||' a.txt
sed -e 1d -e '$d' a.txt
sed 10q a.txt
awk '{print $1}' a.txt
awk -F, 'NR>1 {print $2}' a.txt
awk 'NR==1 || NR==3' a.txt
test -f a.txt && cat a.txt
[ -d src ] && ls src
if grep -q x a.txt; then echo yes; else echo no; fi
! grep x a.txt
cd src && ls
(cd src; ls)
{ ls; pwd; }
ls 2>/dev/null
ls > /dev/null 2>&1
ls &>/dev/null
echo oops >&2
ls # rm a.txt
LC_ALL=C sort a.txt
time ls
timeout 5 grep x a.txt
python --version
git status
git status --short --branch
git diff
git diff --stat HEAD~1
git diff --cached -- src
git diff --text
git --no-pager log --oneline -5
git log -p --follow a.txt
git log --format='%h %s' | head
git log HEAD@{1}
git -C src status
git show HEAD:a.txt
git blame -L 1,5 a.txt
git grep -n TODO
git ls-files
git rev-parse --show-toplevel
git rev-list --count HEAD
git rev-list --objects --filter=blob:none HEAD
git describe --tags
git merge-base main HEAD
git branch
git branch -avv
git branch --show-current
git branch --list 'fix/*'
git branch --contains HEAD
git tag
git tag -l 'v*'
git remote -v
git remote get-url origin
git stash list
git stash show -p
git worktree list
git reflog
git config --get user.name
git config user.name
git config --list
git --version
"""

ACTS = r"""
touch a
rm a.txt
mkdir d
mv a b
cp a b
chmod +x a
ln -s a b
tee a
dd if=a of=b
curl example.com
pytest
npm test
make
python a.py
python -c 'print(1)'
python --version a.py
node -e 1
sh a.sh
bash -c ls
./ls
src/cat a.txt
sudo ls
env ls
xargs rm
ls | xargs cat
eval ls
source a.sh
. a.sh
exec ls
command rm a
time rm a
timeout 5 rm a
nohup ls
ls > a
ls >> a
ls 2> a
ls &> a
ls >| a
ls >& a
cat <> a
> a
echo a>b
ls > /dev/null > a
ls > /dev/sda
ls > $OUT
sort > /dev/null -o a
ls | tee a
ls; touch a
ls && touch a
ls || touch a
ls & touch a
(ls; touch a)
{ ls; touch a; }
if true; then touch a; fi
while true; do touch a; done
for PATH in .; do ls; done
ls() { touch a; }; ls
cat a | sh
echo $(touch a)
echo "$(touch a)"
echo `touch a`
echo "`touch a`"
cat $(ls)
cat <(touch a)
ls >(touch a)
echo $((x = 1))
echo ${x:=1}
echo ${x@P}
echo $TOKEN
cat $FILE
$CMD
find . $'\x2ddelete'
find . {-delete,}
find . -dele"te"
find . -dele\te
X=1
PATH=. ls
LD_PRELOAD=a.so ls
GIT_EXTERNAL_DIFF=x git diff
export A=1
alias ls=rm
[[ -v 'a[$(touch b)]' ]]
test -v 'a[$(touch b)]'
printf -v PATH .
printf %n PATH
echo 'open
ls |
find . -delete
find . -name a -exec rm {} \;
find . -execdir rm {} +
find . -ok rm {} \;
find . -fprint a
find . -fprintf a %p
find . -fls a
fd -x rm
fd --exec rm
sed -i s/a/b/ a.txt
sed -i.bak s/a/b/ a.txt
sed -ni p a.txt
sed --in-place s/a/b/ a.txt
sed s/a/b/ a.txt -i
sed -n 'w out' a.txt
sed 's/a/b/w out' a.txt
sed 's/a/b/e' a.txt
sed '1e touch a' a.txt
sed -n '1p;2w out' a.txt
sed -e p -e 'w out' a.txt
sed 'r /etc/passwd' a.txt
sed -f script a.txt
awk 'BEGIN {system("touch a")}'
awk '{print > "a"}' a.txt
awk '{print | "sh"}' a.txt
awk '{"date" | getline d}' a.txt
awk -f script a.txt
awk -i inplace 1 a.txt
sort -o a a.txt
sort -ro a a.txt
sort -oa a.txt
sort --output=a a.txt
sort --out=a a.txt
sort --compress-program=sh a.txt
uniq a.txt b.txt
xxd a.txt b.txt
xxd -r a.txt
base64 -o a
tree -o a
file -C -m a
date -s tomorrow
date 010100002030
rg --pre sh x
rg --pre=sh x
rg -z x
rg --hostname-bin=sh x
git add .
git commit -m x
git push
git fetch
git checkout main
git restore a.txt
git reset --hard
git clean -fd
git apply a.patch
git gc
git st
git -c core.pager=sh log
git -c alias.x='!sh' x
git --exec-path=. status
git --git-dir=other status
git --config-env=core.pager=X log
git -p log
git diff --output=a
git log --output a
git diff --ext-diff
git show --textconv HEAD:a
git cat-file --filters HEAD:a
git grep -O x
git grep --open-files-in-pager=sh x
git status --help
git branch new
git branch -d old
git branch -m new
git branch --unset-upstream
git tag v1
git tag -d v1
git remote add a b
git remote show origin
git stash
git stash pop
git worktree add ../w
git reflog expire --all
git config user.name x
git config --unset user.name
git config --edit
"""

ON_SEVERAL_LINES = [
    ("ls\npwd", True),
    ("ls \\\n  -l", True),
    ("ls\ntouch a", False),
    ("ls\n\\touch a", False),
    ("ls\n\\\ntouch a", False),
    ("find . -dele\\\nte", False),
    ("ls # a \\\ntouch a", False),
    ("ls\rtouch a", False),
    ("ls \\ #; touch a", False),
    ("ls\\\n#; touch a", False),
    ("cat <<E\n`touch a`\nE", False),
    ("cat <<'E' > a\ntext\nE", False),
    ('echo "$\\\n(touch a)"', False),
]
TABLE = [
    *((command, True) for command in READS.strip().split("\n")),
    *((command, False) for command in ACTS.strip().split("\n")),
    *ON_SEVERAL_LINES,
]


def test_the_table(tmp_path):
    assert len(TABLE) >= 200
    assert [command for command, verdict in TABLE if is_read_only(command, tmp_path) != verdict] == []


def test_a_cd_counts_only_if_it_holds_for_all_that_follows(tmp_path):
    (tmp_path / "src").mkdir()
    sure = ["cd src; ls", "ls && cd src && ls 2>&1 | wc", "(cd src && ls); ls", "ls\ncd src\nls", "cd src || true; ls"]
    unsure = ["true || cd src; ls", "false && cd src; ls", "cd src | ls", "ls | cd src; ls", "cd src & ls"]
    unsure += ["if false; then cd src; fi; ls", "false && cd src || ls", "false && cd src\nls", "cd src && ls & ls"]
    assert [command for command in sure + unsure if is_read_only(command, tmp_path)] == sure


def test_a_glob_is_judged_by_what_it_matches(tmp_path):
    assert is_read_only("sort *", tmp_path)
    (tmp_path / "-oops").touch()
    assert not is_read_only("sort *", tmp_path)
    assert is_read_only("sort ./* '*'", tmp_path)


@pytest.mark.parametrize("command", ["(" * 3000 + "ls" + ")" * 3000, "echo " + "{a,b}" * 40, "ls \0", "ls \ud800 >a"])
def test_outlandish_input_is_not_proven(command, tmp_path):
    assert not is_read_only(command, tmp_path)


def test_bash_runs_nothing_but_what_the_parse_found(tmp_path):
    """With no PATH, bash reports each command and its words to `command_not_found_handle`."""
    pieces = ["p", "q", "p", " ", " ", " ", "-x", "'a b'", '"c;d"', "\\;", "\\q", "\\\n", "\n", ";", "&&", "|", "#"]
    pieces += ['"', "'", "\\", "$", "{a,b}", "{", "}", "(", ")", "*", "=", "!", " 2>&1", "[", "]", ",", "''"]
    rng, lines = random.Random(7), {}
    while len(lines) < 300:
        line = "p" + "".join(rng.choices(pieces, k=rng.randint(1, 7)))
        script = parse(line, tmp_path)
        if not script.opaque and all(part.literal and part.argv[0] in ("p", "q") for part in script.parts):
            lines[line] = {part.argv for part in script.parts}
    harness = r"""PATH=/none
        command_not_found_handle() { local IFS=$'\2'; printf '%s\1' "${*//$'\n'/$'\3'}" >&3; }
        for line; do (eval "$line") 3>&1 >/dev/null 2>&1; printf '\0'; done"""
    seen = subprocess.run([shutil.which("bash"), "-c", harness, "-", *lines], cwd=tmp_path, capture_output=True)
    reports = seen.stdout.decode().replace("\3", "\n").split("\0")[:-1]
    ran = [{tuple(call.split("\2")) for call in report.split("\1")[:-1]} for report in reports]
    assert sum(map(bool, ran)) > 200
    assert [(line, got) for (line, found), got in zip(lines.items(), ran, strict=True) if not got <= found] == []
