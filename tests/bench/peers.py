#!/usr/bin/env python3
"""tiller beside other agents, against a model that this script plays on loopback.

usage: peers.py NAME=BINARY...     NAME is tiller, dirge or pi. Needs Linux, git, tmux and GNU time.

Each agent gets a scratch home and a new repository, and no other variable of yours than PATH.
"""

import contextlib
import itertools
import json
import os
import shlex
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

ROUNDS = 3
MODEL = "benchmodel"
LONG_PROMPT = "lengthy"
LAST_WORD = "OMEGAWORD"
STREAM_BYTES, PIECE_BYTES, PIECE_PAUSE_S = 200_000, 50, 0.0025
COMMANDS_PROMPT, COMMANDS, FILES = "manycommands", 100, 10_000
UNATTENDED = {"tiller": ["--set", "max_iterations=200"], "dirge": ["--yolo", "--max-agent-turns", "200"]}

Figures = dict[str, float]


def long_answer() -> str:
    text = ""
    while len(text) < STREAM_BYTES:
        n = len(text)
        text += (
            f"### Step {n}\n\nThe **parser** hands each `Token` to the next stage, which keeps *only* what it needs, "
            "and this sentence goes on until it has to wrap even in a wide window.\n\n1. read\n2. check\n\n"
            f"```python\ndef stage_{n}(token):\n    return token.size + {n}  # bytes\n```\n\n"
            f"| stage | size |\n|---|--:|\n| one | {n} |\n\n"
        )
    return f"{text}{LAST_WORD}\n"


class Model(BaseHTTPRequestHandler):
    request_sizes: list[int] = []
    command_times: list[float] = []

    def handle(self) -> None:
        # An agent may hang up in the middle of a reply.
        with contextlib.suppress(ConnectionError):
            super().handle()

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.request_sizes.append(len(body))
        arrived, request = time.perf_counter(), json.loads(body)
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        if request.get("tools") and COMMANDS_PROMPT.encode() in body and len(self.command_times) <= COMMANDS:
            self.command_times.append(arrived)
            self.send_command(len(self.command_times))
        else:
            self.send_text(long_answer() if LONG_PROMPT in json.dumps(request["messages"][-1]) else "Hello.")
        self.wfile.write(b"data: [DONE]\n\n")

    def send_command(self, n: int) -> None:
        function = {"name": "bash", "arguments": json.dumps({"command": f"echo {n} | tee -a 0/0.txt"})}
        call = {"index": 0, "id": f"call{n}", "type": "function", "function": function}
        self.send_chunk({"role": "assistant", "tool_calls": [call]}, None)
        self.send_chunk({}, "tool_calls")

    def send_text(self, text: str) -> None:
        for start in range(0, len(text), PIECE_BYTES):
            self.send_chunk({"role": "assistant", "content": text[start : start + PIECE_BYTES]}, None)
            time.sleep(PIECE_PAUSE_S)
        self.send_chunk({}, "stop")

    def send_chunk(self, delta: dict[str, object], finish: str | None) -> None:
        choices = [{"index": 0, "delta": delta, "finish_reason": finish}]
        usage = {"prompt_tokens": 1000, "completion_tokens": 10, "total_tokens": 1010} if finish else None
        chunk = {"id": "1", "object": "chat.completion.chunk", "created": 0, "model": MODEL, "choices": choices, "usage": usage}
        self.wfile.write(f"data: {json.dumps(chunk)}\n\n".encode())

    def log_message(self, format: str, *args: object) -> None:
        pass


def settings_files(name: str, url: str) -> dict[str, str]:
    if name == "tiller":
        return {".config/tiller/config.toml": f"model = 'bench/{MODEL}'\nproviders.bench = {{ api = 'openai-chat', base_url = '{url}' }}"}
    if name == "dirge":
        provider = dict(provider_type="custom", base_url=url, model=MODEL, api_key="none", allow_insecure=True, context_window=200_000)
        return {".config/dirge/config.json": json.dumps(dict(provider="bench", providers=dict(bench=provider)))}
    if name == "pi":
        provider = dict(api="openai-completions", baseUrl=url, apiKey="none", models=[dict(id=MODEL, contextWindow=200_000)])
        return {
            ".pi/agent/models.json": json.dumps(dict(providers=dict(bench=provider))),
            ".pi/agent/settings.json": json.dumps(dict(defaultProvider="bench", defaultModel=MODEL)),
        }
    sys.exit(f"no settings are known for {name}; give tiller, dirge or pi")


class Trial:
    def __init__(self, name: str, binary: str, url: str, home: Path) -> None:
        self.binary, self.home, self.project = os.path.abspath(binary), home, home / "project"
        self.unattended = UNATTENDED.get(name, [])
        for path, text in settings_files(name, url).items():
            (home / path).parent.mkdir(parents=True, exist_ok=True)
            (home / path).write_text(text)
        self.env = dict(PATH=os.environ["PATH"], HOME=str(home), TERM="xterm-256color", LANG="C.UTF-8", PI_OFFLINE="1", PI_TELEMETRY="0")
        subprocess.run(["git", "init", "-q", self.project], env=self.env, check=True)

    def one_turn(self) -> tuple[float, float]:
        # Through GNU time, since a child of this process would start with this one's peak.
        peak = self.home / "peak"
        child = subprocess.Popen(
            ["time", "-o", str(peak), "-f", "%M", self.binary, "-p", "hi"],
            cwd=self.project, env=self.env, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL,
        )
        _, status, usage = os.wait4(child.pid, 0)
        if status != 0:
            sys.exit(f"{self.binary} -p failed")
        return (usage.ru_utime + usage.ru_stime) * 1000, int(peak.read_text()) / 1024

    def headless(self) -> Figures:
        Model.request_sizes.clear()
        self.one_turn()
        cpu, peak = zip(*(self.one_turn() for _ in range(7)))
        return {
            "First request, bytes": Model.request_sizes[0],
            "`-p hi`: CPU, ms": statistics.median(cpu),
            "`-p hi`: peak memory, MiB": statistics.median(peak),
        }

    def commands(self) -> Figures:
        for n in range(FILES):
            (self.project / str(n % 500)).mkdir(exist_ok=True)
            (self.project / f"{n % 500}/{n}.txt").write_text(f"row {n}\n" * 200)
        # git reads a file again that is as new as its index.
        time.sleep(1)
        for words in ("add .", "-c user.name=A -c user.email=a@example.com -c gc.auto=0 commit -qm first"):
            subprocess.run(["git", *words.split()], cwd=self.project, env=self.env, check=True)
        Model.command_times.clear()
        command = [self.binary, *self.unattended, "-p", COMMANDS_PROMPT]
        subprocess.run(command, cwd=self.project, env=self.env, stdin=subprocess.DEVNULL, capture_output=True)
        if f"\n{COMMANDS}\n" not in (self.project / "0/0.txt").read_text():
            sys.exit(f"{self.binary} did not run the commands")
        first, *later = (1000 * (end - start) for start, end in itertools.pairwise(Model.command_times))
        return {"The first command, ms": first, "Each later command, ms": statistics.median(later)}

    def tmux(self, *words: str) -> str:
        command = ["tmux", "-S", str(self.home / "socket"), "-f", "/dev/null", "-u", *words]
        return subprocess.run(command, env=self.env, capture_output=True, text=True).stdout

    def seconds_until(self, word: str, every_s: float) -> float:
        start = time.perf_counter()
        while word not in self.tmux("capture-pane", "-p"):
            if time.perf_counter() - start > 120:
                sys.exit(f"{self.binary} did not show {word}")
            time.sleep(every_s)
        return time.perf_counter() - start

    def on_screen(self) -> Figures:
        # The shell waits for Enter, so that tmux's own start is not timed.
        self.tmux("new", "-d", "-x120", "-y40", "-c", str(self.project), "sh", "-c", f"read _; exec {shlex.quote(self.binary)}")
        try:
            pid = int(self.tmux("list-panes", "-F", "#{pane_pid}"))
            self.tmux("send", "Enter")
            figures = {"First frame, ms": 1000 * self.seconds_until(MODEL, 0.001)}
            time.sleep(2)
            started = cpu_ms(pid)
            time.sleep(5)
            rested = cpu_ms(pid)
            figures |= {"Idle: CPU in five seconds, ms": rested - started, "Idle: memory, MiB": resident_mib(pid)}
            self.tmux("send", "-l", LONG_PROMPT)
            time.sleep(1)
            self.tmux("send", "Enter")
            figures["Stream: until the last word shows, s"] = self.seconds_until(LAST_WORD, 0.2)
            time.sleep(1)
            return figures | {"Stream: CPU, ms": cpu_ms(pid) - rested, "Stream: memory afterwards, MiB": resident_mib(pid)}
        finally:
            self.tmux("kill-server")


def cpu_ms(pid: int) -> float:
    after_name = Path(f"/proc/{pid}/stat").read_text().rsplit(")", 1)[1].split()
    return 1000 * sum(int(ticks) for ticks in after_name[11:15]) / os.sysconf("SC_CLK_TCK")


def resident_mib(pid: int) -> float:
    status = dict(line.split(":", 1) for line in Path(f"/proc/{pid}/status").read_text().splitlines())
    return int(status["VmRSS"].split()[0]) / 1024


def main() -> None:
    if len(sys.argv) < 2 or not all("=" in word for word in sys.argv[1:]):
        sys.exit(__doc__)
    binaries = dict(word.split("=", 1) for word in sys.argv[1:])
    server = ThreadingHTTPServer(("127.0.0.1", 0), Model)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    rounds: dict[str, list[Figures]] = {name: [] for name in binaries}
    for _ in range(ROUNDS):
        for name, binary in binaries.items():
            with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
                trial = Trial(name, binary, f"http://127.0.0.1:{server.server_port}/v1", Path(home))
                rounds[name].append(trial.headless() | trial.on_screen() | trial.commands())
    print("| | " + " | ".join(rounds) + " |\n|---|" + "--:|" * len(rounds))
    for figure in next(iter(rounds.values()))[0]:
        medians = [statistics.median(one[figure] for one in all_rounds) for all_rounds in rounds.values()]
        print(f"| {figure} | " + " | ".join(f"{value:,.{1 if 0 < value < 100 else 0}f}" for value in medians) + " |")


if __name__ == "__main__":
    main()
