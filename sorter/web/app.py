"""The console as one application."""

from pathlib import Path
from typing import Annotated

from fastapi import Body, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse
from fastapi.staticfiles import StaticFiles
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp

from sorter.core.errors import SorterError
from sorter.core.plain import plain_words
from sorter.station.controls import Controls
from sorter.station.live import Station
from sorter.web import draft_api, history_api, line_api, recipe_api
from sorter.web.guard import COOKIE, Guard, refused
from sorter.web.logins import SESSION_S, Logins, TooManyGuessesError

_STATIC = Path(__file__).parent / "static"


def build_app(station: Station, controls: Controls, logins: Logins) -> ASGIApp:
    app = FastAPI(title="sorter", docs_url=None, redoc_url=None, openapi_url=None)
    app.include_router(line_api.router(station, controls))
    app.include_router(recipe_api.router(station))
    app.include_router(draft_api.router(station))
    app.include_router(history_api.router(station.data))
    app.mount("/static", StaticFiles(directory=_STATIC))
    for kind in (SorterError, OSError, ClientDisconnect):
        app.add_exception_handler(kind, lambda _, error: refused(400, str(error)))

    @app.exception_handler(RequestValidationError)
    def name_the_field(_: Request, error: RequestValidationError) -> Response:
        return refused(400, plain_words(error))

    @app.get("/")
    def index() -> Response:
        return FileResponse(_STATIC / "index.html")

    @app.get("/login")
    def login_page() -> Response:
        return FileResponse(_STATIC / "login.html")

    @app.post("/api/login")
    def log_in(request: Request, password: Annotated[str, Body(embed=True)]) -> Response:
        try:
            session = logins.log_in(request.client.host if request.client else "", password)
        except TooManyGuessesError:
            return refused(429, "too many wrong passwords; wait a minute")
        if session is None:
            return refused(403, "wrong password")
        response = JSONResponse({})
        response.set_cookie(COOKIE, session, SESSION_S, httponly=True, samesite="strict")
        return response

    @app.post("/api/logout")
    def log_out(request: Request) -> Response:
        logins.log_out(request.cookies.get(COOKIE, ""))
        return JSONResponse({})

    @app.get("/api/login")
    def has_password() -> dict[str, bool]:
        return {"has_password": logins.credentials() is not None}

    return Guard(app, logins, station.settings.console.host_names)
