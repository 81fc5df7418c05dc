"""Web sites on loopback, and a resolver that knows only their names."""

import json
import socket
import ssl
import threading
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from toolbelt.errors import PolicyDenied
from toolbelt.tools.call import Gate


@dataclass
class Seen:
    method: str
    target: str
    headers: Message
    body: bytes
    client_port: int


@dataclass
class Answer:
    body: object = b""
    """Bytes, text, an iterator of chunks, or anything else as JSON."""
    status: int = 200
    headers: dict = field(default_factory=dict)
    hang_up: bool = False


def redirect(location, status=302):
    return Answer(status=status, headers={"Location": location})


class Site(ThreadingHTTPServer):
    """`routes` maps a path to an `Answer`, or to a function from `Seen` to one."""

    request_queue_size = 128

    def __init__(self, name=None, address="127.0.0.1", port=0, ca=None):
        super().__init__((address, port), _Handler)
        self.routes, self.seen, self.otherwise = {}, [], Answer("missing", 404)
        self.url = f"{'https' if ca else 'http'}://{name or address}:{self.server_port}"
        if ca:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            ca.issue_cert(name or address).configure_cert(context)
            self.socket = context.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def seen_at(self, target):
        return [seen for seen in self.seen if seen.target == target]

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        pass  # Clients hang up on purpose here.


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def answer(self):
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        while self.headers["Transfer-Encoding"]:
            size = int(self.rfile.readline(), 16)
            body += self.rfile.read(size + 2)[:-2]
            if not size:
                break
        seen = Seen(self.command, self.path, self.headers, body, self.client_address[1])
        self.server.seen.append(seen)
        answer = self.server.routes.get(self.path.partition("?")[0], self.server.otherwise)
        answer = answer(seen) if callable(answer) else answer
        self.close_connection = answer is None or answer.hang_up
        if answer is None:
            return
        body, headers = answer.body, dict(answer.headers)
        if isinstance(body, dict | list):
            body, headers = json.dumps(body), {"Content-Type": "application/json", **headers}
        body = body.encode() if isinstance(body, str) else body
        framing = (
            {"Content-Length": len(body)} if isinstance(body, bytes) else {"Transfer-Encoding": "chunked"}
        )
        self.send_response(answer.status)
        for name, value in (framing | headers).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "HEAD":
            return
        if isinstance(body, bytes):
            self.wfile.write(body)
        else:
            for chunk in body:
                self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
            self.wfile.write(b"0\r\n\r\n")

    do_GET = do_HEAD = do_POST = do_PUT = answer

    def log_message(self, *_):
        pass


class Names(dict):
    """A resolver. A name's value is its addresses, or an iterator of what each look-up finds."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.asked = []

    async def __call__(self, name):
        self.asked.append(name)
        if name not in self:
            raise socket.gaierror
        return self[name] if isinstance(self[name], list) else next(self[name])


class Denying(Gate):
    def __init__(self, *hosts):
        self.hosts = set(hosts)

    async def check_host(self, host, addresses=()):
        if self.hosts & {host, *addresses}:
            raise PolicyDenied(details={"host": host})
