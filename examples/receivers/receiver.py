"""Books each approved payment once. It needs psycopg2. Load schema.sql first.

DATABASE_URL=... SECRET=... PORT=8080 python3 receiver.py
"""

import hashlib
import hmac
import json
import os
import re
import time
import traceback
from contextlib import closing
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import psycopg2

SECRET = os.environ["SECRET"].encode()
TOLERANCE_SEC = 300
MAX_BODY_BYTES = 8 * 2**20


class Refusal(Exception):
    """A final no: the bus does not retry, and operators read the message."""


def handle(event: dict, tenant: str, tx) -> None:
    if event["type"] != "instance.approved":
        raise Refusal("Only an approval is paid")
    amount = str((event["instance"].get("formData") or {}).get("amount"))
    if not re.fullmatch(r"[0-9]+(\.[0-9]+)?", amount):
        raise Refusal("The form has no amount")
    tx.execute("insert into payments values (%s, %s, %s)", [tenant, str(event["instanceId"]), amount])


def is_authentic(body: bytes, header: str) -> bool:
    parts = [part.strip().partition("=") for part in header.split(",")]
    timestamp = next((value for name, _, value in parts if name == "t"), "")
    if not timestamp.isdecimal() or abs(time.time() - int(timestamp)) > TOLERANCE_SEC:
        return False
    expected = hmac.new(SECRET, timestamp.encode() + b"." + body, hashlib.sha256).hexdigest()
    return any(name == "v1" and hmac.compare_digest(value.encode(), expected.encode()) for name, _, value in parts)


def connect():
    return closing(psycopg2.connect(os.environ["DATABASE_URL"]))


def apply_once(event: dict) -> tuple[int, str]:
    tenant = "" if event["tenantId"] is None else str(event["tenantId"])
    # Closing without a commit rolls back.
    with connect() as db, db.cursor() as tx:
        # A copy that comes meanwhile waits here, until it is known whether this one commits.
        tx.execute(
            "insert into zenith_received values ('', %s, %s) on conflict do nothing",
            [tenant, str(event["instanceId"])],
        )
        if tx.rowcount == 0:
            return 200, "Applied before"
        handle(event, tenant, tx)
        # Fails if `handle` caught an SQL error, after which a commit would silently roll back.
        tx.execute("select 1")
        try:
            db.commit()
        except psycopg2.Error:
            return 500, "It is not known whether the commit took effect"
    return 200, "Applied"


class Receiver(BaseHTTPRequestHandler):
    def receive(self) -> tuple[int, str]:
        if self.command == "HEAD":
            with connect():
                return 200, ""
        body = self.rfile.read(min(abs(int(self.headers.get("Content-Length", 0))), MAX_BODY_BYTES))
        if not is_authentic(body, self.headers.get("X-Zenith-Signature", "")):
            return 401, "The signature is wrong or too old"
        event = json.loads(body, parse_float=Decimal)
        return (200, "A test, so nothing was done") if event.get("test") is True else apply_once(event)

    def do_POST(self) -> None:
        headers = {}
        try:
            status, message = self.receive()
        except Refusal as refusal:
            status, message, headers = 422, str(refusal), {"X-Zenith-Retry": "never"}
        except Exception:
            traceback.print_exc()
            # To the bus, only a 503 with this header is a server's failure that surely had no effect.
            status, message, headers = 503, "Nothing was done", {"Retry-After": "5"}
        body = b"" if self.command == "HEAD" else message.encode()
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(body)}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    do_HEAD = do_POST


class Server(ThreadingHTTPServer):
    # The bus opens up to 32 connections at once, and the default queue holds 5.
    request_queue_size = 128


server = Server(("127.0.0.1", int(os.environ.get("PORT", 8080))), Receiver)
print(f"listening on http://127.0.0.1:{server.server_port}", flush=True)
server.serve_forever()
