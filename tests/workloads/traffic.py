"""Both ends of balancer_test.cpp: `replica PORT VERSION`, `client PORT` and `long PORT`."""

import http.client
import os
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path


class Replica(BaseHTTPRequestHandler):
    """It dies at once on SIGTERM, so only allot and the balancer can save its requests."""

    def do_GET(self) -> None:
        if self.path == "/long":
            Path("long.port").write_text(sys.argv[2] + "\n")
            while not Path("finish").exists():
                time.sleep(0.02)
        elif self.path != "/health":
            time.sleep(0.1)
        body = f"{sys.argv[3]} {sys.argv[2]} {os.getpid()}".encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_GET

    def log_request(self, code: int | str = "-", size: int | str = "-") -> None:
        pass


def ask(link: http.client.HTTPConnection, path: str) -> None:
    """A POST, which the balancer never sends twice, unless there is a file `only-get`."""
    try:
        link.request("GET" if Path("only-get").exists() else "POST", path)
        answer = link.getresponse()
        line = f"{answer.status} {answer.read()!r}"
    except (OSError, http.client.HTTPException) as failure:
        link.close()
        line = f"failed {failure!r}"
    os.write(1, f"{line}\n".encode())


def connect() -> http.client.HTTPConnection:
    return http.client.HTTPConnection("127.0.0.1", int(sys.argv[2]))


def keep_asking() -> None:
    link = connect()
    while not Path("stop").exists():
        ask(link, "/")


if sys.argv[1] == "replica":
    ThreadingHTTPServer.request_queue_size = 64
    ThreadingHTTPServer(("127.0.0.1", int(sys.argv[2])), Replica).serve_forever()
elif sys.argv[1] == "long":
    ask(connect(), "/long")
else:
    for _ in range(6):
        threading.Thread(target=keep_asking).start()
