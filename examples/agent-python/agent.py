"""A laneq agent in Python 3.9 or newer, with no dependencies: python3 agent.py [PORT]"""

import json
import signal
import sys
import threading
import time
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.request import Request, urlopen

Json = dict[str, Any]


def model(history: list[Json]) -> Iterator[str]:
    """Stands in for your model: streams an answer to the conversation."""
    heard = [entry["text"] for entry in history if entry["role"] == "user"]
    for word in f"So far you said: {', '.join(heard)}".split(" "):
        time.sleep(0.1)
        yield word + " "


class Agent(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        self.turn: Json = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.events = 0
        if self.turn["protocol"] != 1:
            return self.send_error(400, "This agent speaks protocol 1")
        self.send_response(200)
        self.send_header("Content-Type", "application/x-ndjson")
        self.end_headers()
        try:
            self.converse()
        except OSError as error:  # An abort closes the request; otherwise the worker retries.
            self.log_message("run %s stopped: %s", self.turn["run_id"], error)

    def converse(self) -> None:
        saved = self.call("store/load", name="history")
        history: list[Json] = saved["data"] or []
        # An earlier attempt may have answered some inputs. Its text is void, so say it again.
        inputs = [i for i in self.turn["inputs"] if not set(i["ids"]) <= set(saved["ids"])]
        for entry in history:
            if entry.get("run") == self.turn["run_id"]:
                self.emit(type="delta", text=entry["text"])
        while True:
            if inputs:
                # One entry for all of them, since some models demand that the roles alternate.
                history.append({"role": "user", "text": "\n\n".join(i["text"] for i in inputs)})
                history.append({"role": "assistant", "text": "", "run": self.turn["run_id"]})
                for piece in model(history):
                    history[-1]["text"] += piece
                    self.emit(type="delta", text=piece)
                ids = [id for i in inputs for id in i["ids"]]
                self.call("store/save", name="history", data=history[-100:], ids=ids)
            inputs = self.call("steering/take", after_events=self.events)["inputs"]
            if not inputs:
                return self.emit(type="done")

    def emit(self, **event: Any) -> None:
        self.wfile.write(json.dumps(event).encode() + b"\n")
        self.events += 1

    def call(self, path: str, **body: Any) -> Json:
        url, token = f"{self.turn['callback_url']}/{path}", self.turn["token"]
        request = Request(url, json.dumps(body).encode(), {"Authorization": f"Bearer {token}"})
        with urlopen(request) as response:
            return json.load(response)


server = ThreadingHTTPServer(("127.0.0.1", int(sys.argv[1]) if sys.argv[1:] else 9000), Agent)
server.daemon_threads, server.timeout = False, 0.2
stopping = threading.Event()
signal.signal(signal.SIGTERM, lambda *_: stopping.set())
print(f"listening on http://127.0.0.1:{server.server_port}", flush=True)
with server:  # Closing it refuses new turns, and waits for those that are open.
    while not stopping.is_set():
        server.handle_request()
