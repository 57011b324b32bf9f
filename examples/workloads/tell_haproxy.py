#!/usr/bin/env python3
"""A `balancer_command` for HAProxy: tell_haproxy.py SOCKET [MACHINE:PORT]...

It makes those the servers of the backend that is named $ALLOT_SERVICE, with no reload. It prints
each other server that still has requests, so that allot holds back that replica's notice.
"""

from __future__ import annotations

import csv
import os
import socket
import sys


class Backend:
    def __init__(self, admin_socket: str, name: str) -> None:
        self.admin_socket = admin_socket
        self.name = name

    def ask(self, command: str) -> str:
        with socket.socket(socket.AF_UNIX) as link:
            link.settimeout(5)
            link.connect(self.admin_socket)
            link.sendall(command.encode() + b"\n")
            with link.makefile() as answer:
                return answer.read().strip()

    def order(self, command: str, success: str = "") -> None:
        if (answer := self.ask(command)) != success:
            sys.exit(f"HAProxy refused `{command}`: {' '.join(answer.split())}")

    def requests_by_server(self) -> dict[str, int]:
        table = csv.DictReader(self.ask("show stat").removeprefix("# ").splitlines())
        rows = [row for row in table if row.get("pxname") == self.name]
        if not any(row["svname"] == "BACKEND" for row in rows):
            sys.exit(f"HAProxy has no backend {self.name}")
        return {
            row["svname"]: int(row["scur"]) + int(row["qcur"])
            for row in rows
            if row["svname"] not in ("FRONTEND", "BACKEND")
        }

    def keep_only(self, addresses: list[str]) -> list[str]:
        """Each server is named after its address. Returns the others that are still at work."""
        known = self.requests_by_server()
        for address in addresses:
            if address not in known:
                machine, _, port = address.rpartition(":")
                self.order(
                    f"add server {self.name}/{address} {socket.gethostbyname(machine)}:{port}",
                    "New server registered.",
                )
            self.order(f"set server {self.name}/{address} state ready")

        others = known.keys() - addresses
        for server in others:
            self.order(f"set server {self.name}/{server} state maint")
        requests = self.requests_by_server()
        for server in others:
            if not requests.get(server):
                # HAProxy refuses while it has idle connections to it. A later call tries again.
                self.ask(f"del server {self.name}/{server}")
        return [server for server in others if requests.get(server)]


def main() -> None:
    if len(sys.argv) < 2 or "ALLOT_SERVICE" not in os.environ:
        sys.exit(__doc__)
    try:
        print(*Backend(sys.argv[1], os.environ["ALLOT_SERVICE"]).keep_only(sys.argv[2:]))
    except OSError as failure:
        sys.exit(f"cannot update HAProxy through {sys.argv[1]}: {failure}")


if __name__ == "__main__":
    main()
