"""A receiver that verifies each delivery and acts once per event, with the standard library only.

SECRET=... PORT=8080 python3 receiver.py
"""

import hashlib
import hmac
import json
import os
import sqlite3
import time
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

SECRET = os.environ["SECRET"].encode()
TOLERANCE_SEC = 300
MAX_BODY_BYTES = 2 * 1024 * 1024


def is_authentic(body: bytes, header: str) -> bool:
    parts = [part.strip().partition("=") for part in header.split(",")]
    timestamp = next((value for name, _, value in parts if name == "t"), "")
    if not timestamp.isdecimal() or abs(time.time() - int(timestamp)) > TOLERANCE_SEC:
        return False
    expected = hmac.new(SECRET, timestamp.encode() + b"." + body, hashlib.sha256).hexdigest()
    return any(name == "v1" and hmac.compare_digest(value.encode(), expected.encode()) for name, _, value in parts)


def apply_once(event: dict) -> None:
    key = json.dumps([event["tenantId"], event["eventId"]])
    with closing(sqlite3.connect("applied.db")) as db, db:
        db.execute("create table if not exists applied (key text primary key)")
        is_new = db.execute("insert or ignore into applied values (?)", [key]).rowcount == 1
        # If is_new, make the business change here, in the same transaction.
    print("applied" if is_new else "duplicate", event["eventId"], flush=True)


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        body = self.rfile.read(min(abs(int(self.headers.get("Content-Length", 0))), MAX_BODY_BYTES))
        if not is_authentic(body, self.headers.get("X-Zenith-Signature", "")):
            self.send_error(401, "The signature is wrong or too old")
            return
        event = json.loads(body)
        if not event.get("test"):
            apply_once(event)
        self.send_response(204)
        self.end_headers()


class Server(ThreadingHTTPServer):
    # The bus opens up to 32 connections at once, and the default queue holds 5.
    request_queue_size = 128


server = Server(("127.0.0.1", int(os.environ.get("PORT", 8080))), Receiver)
print(f"listening on http://127.0.0.1:{server.server_port}", flush=True)
server.serve_forever()
