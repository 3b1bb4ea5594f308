"""From a keystroke to its diagnostics, over the pipes of `svmdsl lsp`, in a model of 100 lines.

python benchmarks/keystroke.py [MODEL.svm]

The model's longest line is typed again, a key at a time, so that most keys leave a mistake. Then
a comment is typed, where each key leaves a valid model, which is searched for warnings too.
The default model has a statement on every line: a soft margin, refitted with `then` many times.
"""

import json
import statistics
import subprocess
import sys
import time
from pathlib import Path

URI = "file:///model.svm"
HEAD = """\
data   X[n, d]
data   y[n] in {-1, 1}
"""
STAGE = """\
param  C# = 1 in (0, inf)
var    w#[d]
var    b#
var    t#[n] >= 0
minimize  1/2 * norm(w#)^2 + C# * sum(t#)
subject to margin#: y[i] * (w# @ X[i] + b#) >= 1 - t#[i]  for i in n
"""


def hundred_lines() -> str:
    stages = [STAGE.replace("#", str(each)) for each in range(1, 15)]
    return HEAD + "then\n".join(stages) + "decision(x[d]) = w14 @ x + b14\n"


class Server:
    def __init__(self) -> None:
        command = [sys.executable, "-m", "svmdsl", "lsp"]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def exchange(self, method: str, params: dict, **more: object) -> tuple[dict, float]:
        """The next message from the server, and the milliseconds until it came."""
        body = json.dumps({"jsonrpc": "2.0", "method": method, "params": params, **more}).encode()
        started = time.perf_counter()
        self.process.stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
        self.process.stdin.flush()
        headers = dict(line.split(b": ") for line in iter(self.process.stdout.readline, b"\r\n"))
        answer = json.loads(self.process.stdout.read(int(headers[b"Content-Length"])))
        return answer, 1000 * (time.perf_counter() - started)


def main(file: str | None = None) -> None:
    text = Path(file).read_text(encoding="utf-8") if file else hundred_lines()
    line = max((each for each in text.splitlines() if "#" not in each), key=len)
    above, _, below = text.partition(line)
    typing = {
        "a statement": [above + line[:end] + below for end in range(1, len(line) + 1)],
        "a comment": [f"{above}{line}  # {'a' * end}{below}" for end in range(40)],
    }
    server = Server()
    _, start = server.exchange("initialize", {"processId": None, "capabilities": {}}, id=0)
    opened = {"uri": URI, "languageId": "svm", "version": 0, "text": text}
    answer, first = server.exchange("textDocument/didOpen", {"textDocument": opened})
    found = len(answer["params"]["diagnostics"])
    print(f"{len(text.splitlines())} lines, {found} diagnostics, {start + first:.0f} ms from start")
    version = 0
    for name, texts in typing.items():
        times = []
        for each in texts:
            version += 1
            change = {"uri": URI, "version": version}
            params = {"textDocument": change, "contentChanges": [{"text": each}]}
            answer, taken = server.exchange("textDocument/didChange", params)
            assert answer["params"]["version"] == version
            times.append(taken)
        median, slowest = statistics.median(times), max(times)
        print(f"typing {name}: median {median:.0f} ms, slowest {slowest:.0f} ms, {len(times)} keys")
    server.process.communicate()


if __name__ == "__main__":
    main(*sys.argv[1:])
