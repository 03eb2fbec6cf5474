"""The web application, and who may talk to it."""

import logging
from contextlib import closing
from urllib.parse import urlsplit

from flask import Flask, Response, abort, render_template, request
from flask.typing import ResponseReturnValue
from waitress.server import create_server
from werkzeug.exceptions import HTTPException

from graphstore.errors import InputError, PatchkinError, QueryError
from patchkin.dashboard import console, corrections, pages, pictures
from patchkin.dashboard.site import Site
from patchkin.workspace import Workspace
from pipeline.reporting import Reporter

LOOPBACK = "127.0.0.1"
HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
THREADS = 8
LARGEST_REQUEST = 2**20


def serve(workspace: Workspace, port: int, reporter: Reporter) -> None:
    app = create_app(workspace)
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # a gallery's pictures always queue up
    try:
        server = create_server(app, host=LOOPBACK, port=port, threads=THREADS, max_request_body_size=LARGEST_REQUEST)
    except OSError as error:
        raise InputError(f"Cannot listen on port {port}: {error.strerror}. Choose another with --port.") from error
    with closing(server):
        address = f"http://{LOOPBACK}:{server.effective_port}/"  # type: ignore[union-attr]  # one host, one port
        reporter.say(f"The dashboard is at {address} until you press Ctrl-C.")
        server.run()


def create_app(workspace: Workspace) -> Flask:
    app = Flask(__name__)
    app.extensions["site"] = Site(workspace)
    app.jinja_options = {"trim_blocks": True, "lstrip_blocks": True}
    for module in (pages, console, pictures, corrections):
        app.register_blueprint(module.routes)
    app.before_request(_refuse_strangers)
    app.after_request(_with_headers)
    app.register_error_handler(PatchkinError, _explain)
    app.register_error_handler(HTTPException, _explain)
    return app


def _refuse_strangers() -> None:
    """Another site's page can make a browser call loopback, or point its own name there. Any port suits a tunnel."""
    if urlsplit(f"//{request.host}").hostname not in (LOOPBACK, "localhost"):
        abort(Response("The dashboard answers only to 127.0.0.1 and localhost.", 403, mimetype="text/plain"))
    origin = request.origin
    if (origin or request.method == "POST") and origin != f"http://{request.host}":
        abort(Response("The dashboard answers only to its own pages.", 403, mimetype="text/plain"))


def _with_headers(response: Response) -> Response:
    response.headers.update(HEADERS)
    return response


def _explain(error: Exception) -> ResponseReturnValue:
    if isinstance(error, HTTPException):
        message, status = error.description, error.code or 500
    else:
        message, status = str(error), 400 if isinstance(error, InputError | QueryError) else 503
    if request.blueprint == corrections.routes.name:
        return {"error": message}, status
    return render_template("error.html", message=message), status
