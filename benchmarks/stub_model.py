"""A model server on loopback that replies at once, so that only erdesk's own work is timed."""

import json
import threading
from functools import cache
from http.server import BaseHTTPRequestHandler, HTTPServer

from erdesk.review.opinions.client import ModelClient

_ANSWER = json.dumps({"reason": "A fixed reply.", "verdict": "keep"})
_RESPONSE_BODY = json.dumps({"choices": [{"message": {"content": _ANSWER}}]}).encode()


class _CompletionHandler(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        self.rfile.read(int(self.headers["Content-Length"]))
        self.send_response_only(200)
        self.send_header("Content-Length", str(len(_RESPONSE_BODY)))
        self.end_headers()
        self.wfile.write(_RESPONSE_BODY)


@cache
def start_stub_server() -> str:
    """Start the server on first use, and return its URL."""
    server = HTTPServer(("127.0.0.1", 0), _CompletionHandler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}/v1"


def build_stub_client() -> ModelClient:
    return ModelClient(start_stub_server(), "stub")
