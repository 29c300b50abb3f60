"""An HTTP server on loopback that passes requests on, keeps a log of them, and can be told to misbehave."""

import http.client
import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit


@dataclass
class Reply:
    status: int
    body: bytes = b""
    headers: dict = field(default_factory=dict)
    # The connection is closed after this many bytes of the body, or at -1 without any answer.
    cut_at: int | None = None

    @staticmethod
    def of_json(value, status=200):
        return Reply(status, json.dumps(value).encode())

    @staticmethod
    def of_error(status, message, reason="backendError"):
        return Reply.of_json({"error": {"message": message, "errors": [{"reason": reason}]}}, status)


NO_ANSWER = Reply(0, cut_at=-1)


@dataclass
class Request:
    method: str
    target: str
    headers: dict
    body: bytes
    reply: Reply | None = None

    @property
    def path(self):
        return unquote(urlsplit(self.target).path)

    @property
    def query(self):
        return dict(parse_qsl(urlsplit(self.target).query))


class Proxy(ThreadingHTTPServer):
    """`meddle(request)` may return a reply in place of the server's. `forward(request)` gets the server's."""

    request_queue_size = 512

    def __init__(self, upstream=None, meddle=lambda request: None, host="127.0.0.1"):
        super().__init__((host, 0), Handler)
        self.url, self.upstream, self.meddle, self.log = f"http://{host}:{self.server_port}", upstream, meddle, []

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.socket.close()

    def handle_error(self, *_):
        """Clients are killed, and drop what they no longer need."""

    def forward(self, request):
        connection = http.client.HTTPConnection(urlsplit(self.upstream).netloc)
        connection.request(request.method, request.target, request.body or None, request.headers)
        with connection.getresponse() as reply:
            headers = {key.lower(): value for key, value in reply.getheaders() if key.lower() != "transfer-encoding"}
            body = reply.read()
        connection.close()
        if request.method != "HEAD":
            headers.pop("content-length", None)
        return Reply(reply.status, body, headers)

    def fetched(self, ending=""):
        """The bytes of objects that were sent, from paths with this ending."""
        gets = (it for it in self.log if it.method == "GET" and "list-type" not in it.query)
        return sum(len(it.reply.body) for it in gets if it.path.endswith(ending) and it.reply.status < 300)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def answer(self):
        headers = {key.lower(): value for key, value in self.headers.items()}
        length = int(headers.get("content-length", 0))
        request = Request(self.command, self.path, headers, self.rfile.read(length))
        self.close_connection = len(request.body) < length
        if self.close_connection:
            return
        reply = request.reply = self.server.meddle(request) or self.server.forward(request)
        self.server.log.append(request)
        self.close_connection = reply.cut_at is not None
        if reply.cut_at != -1:
            self.send_response_only(reply.status)
            for key, value in ({"content-length": len(reply.body)} | reply.headers).items():
                self.send_header(key, value)
            self.end_headers()
            self.wfile.write(b"" if self.command == "HEAD" else reply.body[: reply.cut_at])

    def do_CONNECT(self):
        """Poses as whichever host is asked for, with the server's `tls` context. Nothing is passed on to it."""
        self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        with self.server.tls.wrap_socket(self.connection, server_side=True) as inner:
            Handler(inner, self.client_address, self.server)
        self.close_connection = True

    do_GET = do_HEAD = do_PUT = do_POST = do_PATCH = do_DELETE = answer
