#!/usr/bin/env python3
"""Builds target/dist/tiller, with the functions that every session runs placed side by side.

Linux maps a program's code 64 KiB at a time, so the few functions of a start, scattered as the
compiler leaves them, bring most of the binary into memory. This runs the binary under Valgrind
against a scripted model, notes the functions that ran, and links it again with those first.
"""

import json
import os
import platform
import pty
import re
import select
import shlex
import shutil
import subprocess
import sys
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

DIST = Path("target/dist").resolve()
BINARY, LINKED, LINK_COMMAND, ORDER = DIST / "tiller", DIST / "linked", DIST / "link-command", DIST / "link-order"
CARGO_FLAGS = ["--locked", "--profile", "dist", "--bin", "tiller", "--target-dir", "target"]
UNORDERED = "Ordering the code needs Linux with glibc, Valgrind and the linker LLD. This build will take more memory."
ANSWER = "## Found\n\n- **one** `file`\n\n```sh\necho $HOME\n```\n\n| a |\n|---|\n| 1 |\n\nFinished."
SETTINGS = """
model = "local/scripted"
permissions.allow = ["bash"]

[providers.local]
api = "openai-chat"
base_url = "http://127.0.0.1:PORT/v1"

[models."local/scripted"]
price = { input = 1, output = 5.0 }
"""


class Model(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.answer(json.dumps({"data": [{"id": "scripted", "context_length": 100_000}]}))

    def do_POST(self) -> None:
        last = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["messages"][-1]
        delta: dict[str, object] = {"content": ANSWER if last["role"] == "tool" else "Hello."}
        if last["content"] == "work":
            calls = {"write": {"path": "a", "content": "b"}, "read": {"path": "a"}, "bash": {"command": "touch c"}}
            functions = [{"name": name, "arguments": json.dumps(arguments)} for name, arguments in calls.items()]
            delta["tool_calls"] = [{"index": n, "id": f"c{n}", "function": call} for n, call in enumerate(functions)]
        choice = {"index": 0, "delta": delta, "finish_reason": "stop"}
        chunk = {"choices": [choice], "usage": {"prompt_tokens": 1000, "completion_tokens": 10}}
        self.answer(f"data: {json.dumps(chunk)}\n\ndata: [DONE]\n\n")

    def answer(self, body: str) -> None:
        self.send_response(200)
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, format: str, *args: object) -> None:
        pass


def functions_run(port: int, arguments: list[str], last_word: str) -> set[str]:
    """Runs tiller in a terminal and a scratch home, until it has shown `last_word`."""
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        (home / "config.toml").write_text(SETTINGS.replace("PORT", str(port)))
        env = {"PATH": os.environ["PATH"], "HOME": folder, "TILLER_CONFIG_DIR": folder, "TERM": "xterm-256color"}
        subprocess.run(["git", "init", "-q", home / "project"], env=env, check=True)
        (home / "project/AGENTS.md").write_text("Be brief.")
        screen, terminal = pty.openpty()
        subprocess.run(["stty", "rows", "40", "cols", "120"], stdin=terminal, check=True)
        trace = ["valgrind", "-q", "--tool=callgrind", "--demangle=no", "--compress-strings=no"]
        tiller = subprocess.Popen(
            [*trace, f"--callgrind-out-file={home}/trace.%p", BINARY, *arguments],
            cwd=home / "project", env=env, stdout=terminal, stderr=terminal, start_new_session=True,
            stdin=subprocess.DEVNULL if "-p" in arguments else terminal,
        )
        shown, deadline = b"", time.monotonic() + 120
        while tiller.poll() is None and time.monotonic() < deadline:
            if select.select([screen], [], [], 2)[0]:
                shown += os.read(screen, 1 << 16)
            elif last_word.encode() in shown:
                os.write(screen, b"\x04")
        tiller.kill()
        if tiller.wait() != 0:
            sys.exit(f"tiller {' '.join(arguments)} failed under Valgrind, after showing {shown[-500:]!r}")
        return set(re.findall(r"^fn=([^'\n]+)", (home / f"trace.{tiller.pid}").read_text(), re.MULTILINE))


def link_order() -> list[str]:
    """Those of the start, then those of a plain answer, then those of a turn with tools."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), Model)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    runs = [([], "scripted"), (["-p", "hi"], "Hello."), (["work"], "Finished.")]
    return list(dict.fromkeys(name for run in runs for name in sorted(functions_run(server.server_port, *run))))


def link(*flags: str) -> None:
    command = shlex.split(LINK_COMMAND.read_text())
    command[command.index("-o") + 1] = str(LINKED)
    subprocess.run(["env", *command, *(f"-Wl,{flag}" for flag in flags)], check=True)
    LINKED.replace(BINARY)
    # While the linker's pages stay cached, tiller maps about 3 MiB more of them than of a file read from disk.
    with BINARY.open("rb") as binary:
        os.fsync(binary.fileno())
        os.posix_fadvise(binary.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def main() -> None:
    libc, version = platform.libc_ver()
    if libc != "glibc" or not shutil.which("valgrind"):
        print(UNORDERED, file=sys.stderr)
        sys.exit(subprocess.run(["cargo", "build", *CARGO_FLAGS]).returncode)
    keep_for_linking = ["-C", "strip=none", "-C", "save-temps", "--print", f"link-args={LINK_COMMAND}"]
    subprocess.run(["cargo", "rustc", *CARGO_FLAGS, "--", *keep_for_linking], check=True)
    for bitcode in DIST.glob("deps/tiller-*.bc"):
        bitcode.unlink()
    if "-fuse-ld=lld" not in LINK_COMMAND.read_text():
        print(UNORDERED, file=sys.stderr)
        return link("--strip-all")
    ORDER.write_text("\n".join(link_order()))
    # Each start reads the whole table of relocations, and from glibc 2.36 it can be far smaller.
    packed = ["-z,pack-relative-relocs"] if tuple(map(int, version.split("."))) >= (2, 36) else []
    link("--strip-all", f"--symbol-ordering-file={ORDER}", "--no-warn-symbol-ordering", *packed)


if __name__ == "__main__":
    main()
