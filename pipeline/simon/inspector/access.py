"""Keeps the machine's other users out, by a token in the printed address and a cookie that stands for it."""

import html
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from flask import Response, after_this_request, request
from werkzeug.exceptions import Forbidden


def new_token() -> str:
    return secrets.token_hex(24)


def require_token(token: str) -> None:
    """Refuse the current request unless its address or its cookie has the token."""
    cookie = _cookie_name()
    if _matches(request.cookies.get(cookie, ""), token):
        return
    if not _matches(request.args.get("token", ""), token):
        raise Forbidden(
            "Open the whole address that `simon inspect` printed. Its token is new at each start."
        )

    @after_this_request
    def set_cookie(response: Response) -> Response:
        # A strict cookie would be held back after the launch page, which counts as another site.
        response.set_cookie(cookie, token, httponly=True, samesite="Lax")
        return response


def _matches(offered: str, token: str) -> bool:
    return secrets.compare_digest(offered.encode(), token.encode())


def _cookie_name() -> str:
    """Return a name for each port, since a browser shares a host's cookies among all its ports.

    It is the port that the browser asked for. Behind `ssh -L`, two inspectors can listen on the same one.
    """
    port = request.host.partition(":")[2]
    return f"simon-inspect-{port}"


@contextmanager
def launch_page(address: str) -> Iterator[Path]:
    """Yield a page that leads to `address`, in a folder that only this user can open.

    Every user of a machine can read a browser's command line, so it gets this file in place of the address.
    """
    with TemporaryDirectory(prefix="simon-inspect-") as folder:
        link = html.escape(address)
        page = Path(folder) / "open.html"
        page.touch(mode=0o600)
        page.write_text(
            f'<!doctype html>\n<meta http-equiv="refresh" content="0; url={link}">\n'
            f'<a href="{link}">Open the inspector</a>\n'
        )
        yield page
