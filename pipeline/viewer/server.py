"""The viewer as a local app over a whole season. It reads nothing but the run and the data given."""

import logging
import socket
from functools import lru_cache
from typing import Any

import orjson
import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware, RequestResponseEndpoint
from starlette.middleware.trustedhost import TrustedHostMiddleware
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.routing import Route

from pitchmamba.data import PitchMambaError
from pitchmamba.pipeline.inference.trust import trusted
from pitchmamba.pipeline.inspection.match import MatchAnalysis
from pitchmamba.pipeline.report.scout import LOOPBACK, PORT
from pitchmamba.pipeline.run.run import RunLike, load_run
from pitchmamba.pipeline.viewer.content import match_content, packed
from pitchmamba.pipeline.viewer.page import app_page
from pitchmamba.pipeline.viewer.questions import Oracle

MAX_QUESTION_BYTES = 2**16
_POLICY = (
    "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:; "
    "connect-src 'self'; frame-ancestors 'none'"
)


def app(run: RunLike, data: Any) -> Starlette:
    run = load_run(run)
    dataset, page = trusted(run, run.data_or(data)), app_page()
    listed = [(info.key, info.title, info.kickoff and info.kickoff[:10]) for info in dataset.infos]

    @lru_cache(4)
    def oracle(key: str) -> Oracle:
        return Oracle(MatchAnalysis(run, dataset.match(key)))

    @lru_cache(4)
    def content(key: str) -> bytes:
        return packed(match_content(oracle(key).analysis) | {"season": listed})

    def match(request: Request) -> Response:
        return Response(
            content(request.query_params.get("match") or listed[-1][0]),
            media_type="application/gzip",
        )

    async def ask(request: Request) -> Response:
        if int(request.headers.get("content-length", MAX_QUESTION_BYTES + 1)) > MAX_QUESTION_BYTES:
            return PlainTextResponse(
                f"The limit for a question is {MAX_QUESTION_BYTES} bytes.", 413
            )
        question, key = orjson.loads(await request.body()), request.query_params.get("match", "")
        answer = await run_in_threadpool(lambda: oracle(key).answer(question))
        return Response(
            orjson.dumps(answer, option=orjson.OPT_SERIALIZE_NUMPY), media_type="application/json"
        )

    def refuse(request: Request, error: Exception) -> Response:
        return PlainTextResponse(str(error), 400)

    # The first answer loads the compiled kernels, which nobody should have to wait for.
    content(listed[-1][0])
    oracle(listed[-1][0]).answer({"ask": "what if"})
    return Starlette(
        routes=[
            Route("/", lambda request: HTMLResponse(page)),
            Route("/match", match),
            Route("/ask", ask, methods=["POST"]),
        ],
        middleware=[
            Middleware(TrustedHostMiddleware, allowed_hosts=[LOOPBACK, "localhost"]),
            Middleware(BaseHTTPMiddleware, dispatch=_own_origin_only),
        ],
        exception_handlers={PitchMambaError: refuse, orjson.JSONDecodeError: refuse},
    )


async def _own_origin_only(request: Request, answer: RequestResponseEndpoint) -> Response:
    """Another page may link to ours, and no more."""
    own, site = f"http://{request.headers['host']}", request.headers.get("sec-fetch-site", "none")
    from_elsewhere = site not in ("none", "same-origin") and request.url.path != "/"
    if request.headers.get("origin", own) != own or from_elsewhere:
        return PlainTextResponse("Requests from other origins are refused.", 403)
    response = await answer(request)
    response.headers.update(
        {
            "content-security-policy": _POLICY,
            "x-content-type-options": "nosniff",
            "cache-control": "no-store",
        }
    )
    return response


def serve(run: RunLike, data: Any, port: int = PORT) -> None:
    """Until interrupted. Port 0 is any that is free."""
    try:
        listener = socket.create_server((LOOPBACK, port))
    except (OSError, OverflowError) as error:
        raise PitchMambaError(
            f"port: cannot listen on {port} ({error}). Choose another."
        ) from error
    with listener:
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        server = uvicorn.Server(uvicorn.Config(app(run, data), log_level=logging.WARNING))
        print(
            f"The viewer is at http://{LOOPBACK}:{listener.getsockname()[1]}/ until Ctrl-C.",
            flush=True,
        )
        server.run([listener])
