"""Puts the pages together, and serves them on loopback."""

import logging
import socket
import webbrowser
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from threading import Thread
from typing import Any

from flask import Flask, Response, g, render_template, request
from werkzeug.exceptions import Conflict, Forbidden, HTTPException, SecurityError
from werkzeug.serving import BaseWSGIServer, make_server

from simon.core.errors import SimonError
from simon.datasets.photographs import SIDE
from simon.inspector import compare, gallery, image, pictures, subject
from simon.inspector.access import launch_page, new_token, require_token
from simon.inspector.reader import Reader, chosen
from simon.inspector.study import CurrentStudy

_LOOPBACK = "127.0.0.1"
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


def create_app(root: Path, token: str, method: str | None = None) -> Flask:
    """Return the pages, which only `token` opens. `method` is that of a page whose address names none."""
    current = CurrentStudy(root.expanduser().resolve())
    # Planning now refuses an unknown method, and hashes any new inputs before a page has to wait for that.
    Reader(current.get(afresh=False), method).runs()
    app = Flask(__name__)
    # Another site could otherwise read these pages, by pointing its own name at this machine.
    app.config["TRUSTED_HOSTS"] = [_LOOPBACK, "localhost"]
    app.jinja_options = {"trim_blocks": True, "lstrip_blocks": True}
    app.jinja_env.globals |= {"root": current.root, "side": SIDE}
    for module in (gallery, image, compare, subject, pictures):
        app.register_blueprint(module.pages)
    app.add_url_rule("/revision", "revision", current.revision)

    # It comes first, so that a stranger's request reads nothing.
    app.before_request(partial(require_token, token))

    @app.before_request
    def read_workspace() -> None:
        g.revision = current.revision()
        if request.blueprint:
            # Browsers send this header on a reload. It is how an edited input file gets noticed.
            is_reload = str(request.endpoint).endswith(".page") and "Cache-Control" in request.headers
            study = current.get(afresh=is_reload)
            given = request.args.get("method", method)
            g.reader = Reader(study, chosen("method", study.plan.params.methods, given) if given else None)

    @app.url_defaults
    def keep_method(endpoint: str, values: dict[str, Any]) -> None:
        if endpoint != "static" and "reader" in g and "method" in request.args:
            values.setdefault("method", request.args["method"])

    @app.after_request
    def add_headers(response: Response) -> Response:
        response.headers.extend({k: v for k, v in _HEADERS.items() if k not in response.headers})
        return response

    app.register_error_handler(HTTPException, _explain)
    app.register_error_handler(SimonError, lambda error: _explain(Conflict(str(error))))
    return app


def _explain(error: HTTPException) -> Response:
    g.pop("reader", None)  # the frame of a page reads the plan, which may be what failed
    is_stranger = isinstance(error, Forbidden | SecurityError)  # the frame also names the workspace
    if "text/html" in request.headers.get("Accept", "") and not is_stranger:
        return Response(render_template("error.html", error=error), error.code)
    return Response(error.description, error.code, mimetype="text/plain")


def listen(root: Path, token: str, method: str | None, port: int) -> BaseWSGIServer:
    """Port 0 is any that is free."""
    if not 0 <= port < 2**16:
        raise SimonError(f"The port must be from 0 to 65535, not {port}.")
    app = create_app(root, token, method)
    logging.getLogger("werkzeug").setLevel(logging.WARNING)  # or it prints a line for each thumbnail
    try:
        with socket.create_server((_LOOPBACK, port)) as listener:
            return make_server(_LOOPBACK, port, app, threaded=True, fd=listener.fileno())
    except OSError as error:
        raise SimonError(f"Cannot use port {port}: {error.strerror}. Choose another with --port.") from None


def serve(root: Path, method: str | None, port: int, open_browser: bool) -> None:
    """Until Ctrl+C."""
    token = new_token()
    server = listen(root, token, method, port)
    address = f"http://{_LOOPBACK}:{server.port}/?token={token}"
    print(f"Inspecting {root.resolve()} at {address} (Ctrl+C stops it)", flush=True)
    with ExitStack() as cleanup:
        if open_browser:
            page = cleanup.enter_context(launch_page(address))
            # A browser in the terminal returns only when it is closed.
            Thread(target=webbrowser.open, args=[page.as_uri()], daemon=True).start()
        server.serve_forever()
