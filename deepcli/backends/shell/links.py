"""A small program that enters the sandbox's network as `nsenter` does, and fixes some symbolic links in place.

A mount point cannot be removed or replaced. bubblewrap follows a link when it mounts, but keeps the mounts that it
finds, so each link is mounted on itself first. It runs as a script: `links.py PID LINK... -- COMMAND...`.
"""

import ctypes
import os
import sys

CLONE_NEWNS = 0x20000
MS_REMOUNT, MS_BIND = 0x20, 0x1000
MS_READ_ONLY_NO_SUID_NO_DEV, MS_NOEXEC = 0x7, 0x8
libc = ctypes.CDLL(None, use_errno=True)


def check(result: int) -> None:
    if result:
        sys.exit(f"The sandbox cannot guard the project's protected links: {os.strerror(ctypes.get_errno())}.")


def mount(link: str, flags: int) -> None:
    itself = f"/proc/self/fd/{os.open(link, os.O_PATH | os.O_NOFOLLOW)}".encode()
    check(libc.mount(itself, itself, None, ctypes.c_ulong(flags), None))


def main(pid: str, *words: str) -> None:
    end = words.index("--")
    for namespace in [os.open(f"/proc/{pid}/ns/{kind}", os.O_RDONLY) for kind in ("user", "net")]:
        check(libc.setns(namespace, 0))
    check(libc.unshare(CLONE_NEWNS))
    for link in words[:end]:
        mount(link, MS_BIND)
        # With these flags set already, bubblewrap does not try to set them, which would follow the link.
        locked = os.statvfs(os.path.dirname(link)).f_flag & MS_NOEXEC
        mount(link, MS_REMOUNT | MS_BIND | MS_READ_ONLY_NO_SUID_NO_DEV | locked)
    os.execv(words[end + 1], words[end + 1 :])


if __name__ == "__main__":
    main(*sys.argv[1:])
