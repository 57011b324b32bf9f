#!/usr/bin/env python3
"""An HTTP service that allot can scale: a stand-in for a model server. See service.toml.

It answers every GET with the GPUs that it was given. On SIGTERM it takes no new requests, finishes
the open ones and exits.
"""

from __future__ import annotations

import argparse
import json
import os
import signal
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Replica(BaseHTTPRequestHandler):
    timeout = 10  # A client that says nothing must not hold up the exit.

    def do_GET(self) -> None:
        gpus = os.environ.get("ALLOT_GPU_UUIDS", "").split(",")
        body = json.dumps({"pid": os.getpid(), "gpus": gpus}).encode() + b"\n"
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_request(self, code: int | str = "-", size: int | str = "-") -> None:
        if self.path != "/health":
            super().log_request(code, size)


class DrainingServer(ThreadingHTTPServer):
    daemon_threads = False  # So closing waits for the open requests.


def main() -> None:
    parser = argparse.ArgumentParser(description="Answer HTTP requests on the loopback interface.")
    parser.add_argument("--port", type=int, required=True)
    port = parser.parse_args().port
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM, signal.SIGINT})
    with DrainingServer(("127.0.0.1", port), Replica) as server:
        threading.Thread(target=server.serve_forever).start()
        print(f"listening on port {port}", flush=True)
        signal.sigwait({signal.SIGTERM, signal.SIGINT})
        server.shutdown()
    print("drained")


if __name__ == "__main__":
    main()
