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
from simon.datasets.common.photographs import SIDE
from simon.inspector import compare, gallery, image, pictures, subject
from simon.inspector.access import launch_page, new_token, require_token
from simon.inspector.page_data import PageData
from simon.inspector.planned import WorkspaceWatcher
from simon.inspector.query import chosen

_LOOPBACK = "127.0.0.1"
# These answer with a whole page, and all other endpoints with a picture or a file.
_PAGES = {"gallery.page", "image.page", "compare.page", "subject.page"}
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


def create_app(root: Path, token: str, method: str | None = None) -> Flask:
    """Return the pages, which only `token` opens. `method` is that of a page whose address names none."""
    watcher = WorkspaceWatcher(root.expanduser().resolve())
    # Planning now refuses an unknown method, and hashes any new inputs before a page has to wait for that.
    PageData(watcher.planned(), method).runs()
    app = Flask(__name__)
    # Another site could otherwise read these pages, by pointing its own name at this machine.
    app.config["TRUSTED_HOSTS"] = [_LOOPBACK, "localhost"]
    app.jinja_options = {"trim_blocks": True, "lstrip_blocks": True}
    app.jinja_env.globals |= {"root": watcher.root, "side": SIDE}
    for module in (gallery, image, compare, subject, pictures):
        app.register_blueprint(module.pages)
    app.add_url_rule("/revision", "revision", watcher.revision)

    # It comes first, so that a stranger's request reads nothing.
    app.before_request(partial(require_token, token))

    @app.before_request
    def read_workspace() -> None:
        g.revision = watcher.revision()
        if not request.blueprint:  # Static files and the revision need no plan.
            return
        # Browsers send this header on a reload. It is how an edited input file or plug-in gets noticed.
        is_reload = request.endpoint in _PAGES and "Cache-Control" in request.headers
        workspace = watcher.planned(afresh=is_reload)
        page_method = None
        if request.args.get("method", method):  # An empty name stands for params.yaml's own settings.
            page_method = chosen("method", workspace.plan.params.methods, default=method)
        g.data = PageData(workspace, page_method)

    @app.url_defaults
    def keep_method(endpoint: str, values: dict[str, Any]) -> None:
        """Let every link keep the method that the page's own address names."""
        if endpoint != "static" and "data" in g and "method" in request.args:
            values.setdefault("method", request.args["method"])

    @app.after_request
    def add_headers(response: Response) -> Response:
        for name, value in _HEADERS.items():
            response.headers.setdefault(name, value)
        return response

    app.register_error_handler(HTTPException, _explain)
    app.register_error_handler(SimonError, lambda error: _explain(Conflict(str(error))))
    return app


def _explain(error: HTTPException) -> Response:
    """Answer with the error's message: as a page for a browser's window, and otherwise as plain text."""
    g.pop("data", None)  # The frame of a page reads the plan, which may be what failed.
    # The frame also names the workspace, so a stranger does not get it.
    is_stranger = isinstance(error, Forbidden | SecurityError)
    if "text/html" in request.headers.get("Accept", "") and not is_stranger:
        return Response(render_template("error.html", error=error), error.code)
    return Response(error.description, error.code, mimetype="text/plain")


def listen(root: Path, token: str, method: str | None, port: int) -> BaseWSGIServer:
    """Return a server that is bound to the port, and is not yet serving. Port 0 is any that is free."""
    if not 0 <= port < 2**16:
        raise SimonError(f"The port must be from 0 to 65535, not {port}.")
    app = create_app(root, token, method)
    logging.getLogger("werkzeug").setLevel(logging.WARNING)  # It would print a line for each thumbnail.
    try:
        with socket.create_server((_LOOPBACK, port)) as listener:
            return make_server(_LOOPBACK, port, app, threaded=True, fd=listener.fileno())
    except OSError as error:
        raise SimonError(f"Cannot use port {port}: {error.strerror}. Choose another with --port.") from None


def serve(root: Path, method: str | None, port: int, open_browser: bool) -> None:
    """Print the inspector's address, and serve its pages until Ctrl+C."""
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
