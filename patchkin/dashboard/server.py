"""The web application, and who may talk to it."""

import logging
import secrets
from contextlib import closing
from pathlib import PurePosixPath
from urllib.parse import urlencode, urlsplit

from flask import Flask, Response, current_app, redirect, render_template, request
from flask.typing import ResponseReturnValue
from waitress.server import create_server
from werkzeug.exceptions import HTTPException

from patchkin.dashboard import console, corrections, pages, pictures
from patchkin.dashboard.site import Served, Site, site
from patchkin.errors import DamagedError, InputError, NotFoundError, PatchkinError, QueryError
from patchkin.pipeline.reporting import Reporter

LOOPBACK = "127.0.0.1"
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
STATIC_TYPES = {".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
"""Python would ask the Windows registry, where .js is often text/plain, which no browser runs as a module."""
TOKEN = "token"
THREADS = 8
LARGEST_REQUEST = 2**20


def serve(app: Flask, port: int, reporter: Reporter) -> None:
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # a gallery's pictures always queue up
    try:
        server = create_server(app, host=LOOPBACK, port=port, threads=THREADS, max_request_body_size=LARGEST_REQUEST)
    except OSError as error:
        raise InputError(f"Cannot listen on port {port}: {error.strerror}. Choose another with --port.") from error
    with closing(server):
        address = f"http://{LOOPBACK}:{server.effective_port}/?{TOKEN}={app.config['TOKEN']}"  # type: ignore[union-attr]
        reporter.warn(f"The dashboard is at {address} until you press Ctrl-C.")
        server.run()


def create_app(workspace: Served) -> Flask:
    app = Flask(__name__)
    app.config["TOKEN"] = secrets.token_urlsafe(24)
    app.extensions["site"] = Site(workspace)
    app.jinja_options = {"trim_blocks": True, "lstrip_blocks": True}
    for module in (pages, console, pictures, corrections):
        app.register_blueprint(module.routes)
    app.before_request(_refuse_strangers)
    app.before_request(_require_token)
    app.after_request(_with_headers)
    app.register_error_handler(DamagedError, _rebuild)
    app.register_error_handler(PatchkinError, _explain)
    app.register_error_handler(HTTPException, _explain)
    return app


def _refuse_strangers() -> ResponseReturnValue | None:
    """Another site's page can make a browser call loopback, or point its own name there. Any port suits a tunnel."""
    if urlsplit(f"//{request.host}").hostname not in (LOOPBACK, "localhost"):
        return _refusal("The dashboard answers only to 127.0.0.1 and localhost.")
    origin = request.origin
    if (origin or request.method == "POST") and origin != f"http://{request.host}":
        return _refusal("The dashboard answers only to its own pages.")
    return None


def _require_token() -> ResponseReturnValue | None:
    """Every account on this machine can reach loopback. The link's secret moves to a cookie, and out of the address."""
    token = current_app.config["TOKEN"]
    cookie = f"patchkin-{urlsplit(f'//{request.host}').port}"  # cookies ignore the port, and dashboards may be several
    given = request.args.get(TOKEN) or request.cookies.get(cookie, "")
    if not secrets.compare_digest(given.encode(), token.encode()):
        return _refusal("Open the link that `patchkin serve` printed. It has a new secret each time.")
    if TOKEN not in request.args or request.method != "GET":
        return None
    rest = urlencode([pair for pair in request.args.items(multi=True) if pair[0] != TOKEN])
    response = redirect(f"{request.base_url}?{rest}".removesuffix("?"))
    response.set_cookie(cookie, token, httponly=True, samesite="Lax")
    return response


def _refusal(message: str) -> ResponseReturnValue:
    if request.blueprint == corrections.routes.name:
        return {"error": message}, 403
    return Response(message, 403, mimetype="text/plain")


def _rebuild(error: DamagedError) -> ResponseReturnValue:
    from patchkin.pipeline.rebuild import rebuild  # with all of training's libraries

    try:
        rebuild(site().storage, Reporter(), error)
    except PatchkinError as failure:
        return _explain(failure)
    return redirect(request.url, 307)


def _with_headers(response: Response) -> Response:
    if request.endpoint == "static" and response.status_code == 200:
        response.mimetype = STATIC_TYPES[PurePosixPath(request.path).suffix]
    response.headers.update(HEADERS)
    return response


def _explain(error: Exception) -> ResponseReturnValue:
    if isinstance(error, HTTPException):
        message, status = error.description, error.code or 500
    elif isinstance(error, NotFoundError):
        message, status = str(error), 404
    else:
        message, status = str(error), 400 if isinstance(error, InputError | QueryError) else 503
    if request.blueprint == corrections.routes.name:
        return {"error": message}, status
    return render_template("error.html", message=message), status
