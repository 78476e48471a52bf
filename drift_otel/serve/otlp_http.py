"""OTLP/HTTP, and the health route."""

import asyncio
import gzip
import io
import zlib
from collections.abc import Callable
from functools import partial

from aiohttp import web
from google.protobuf.json_format import MessageToDict
from google.protobuf.message import Message
from google.rpc.status_pb2 import Status

from drift_otel.errors import InputError
from drift_otel.serve import decode
from drift_otel.serve.intake import NO_TOKEN, RETRY_SECONDS, Decoder, Intake
from drift_otel.serve.limits import MIB, Busy, TooLarge

PROTOBUF = "application/x-protobuf"

_DECODERS = {PROTOBUF: decode.from_protobuf, "application/json": decode.from_json}


def runner(intake: Intake, health: Callable[[], dict[str, object]]) -> web.AppRunner:
    async def report_health(request: web.Request) -> web.Response:
        return web.json_response(await asyncio.to_thread(health))

    app = web.Application(client_max_size=intake.limits.request_bytes)
    app.router.add_post("/v1/traces", partial(_export, intake))
    app.router.add_get("/health", report_health)
    app.router.add_post("/{other:.*}", _no_route)
    # Bodies are unzipped by `_unzipped`, which stops at the limit and can name what is wrong.
    return web.AppRunner(app, auto_decompress=False, access_log=None, shutdown_timeout=5)


async def _export(intake: Intake, request: web.Request) -> web.Response:
    if not intake.admits(request.headers.get("Authorization", "")):
        return _refusal(request, 401, NO_TOKEN, {"WWW-Authenticate": "Bearer"})
    if not (decoder := _DECODERS.get(request.content_type)):
        return _refusal(request, 415, f"Content-Type must be {' or '.join(_DECODERS)}")
    encoding = request.headers.get("Content-Encoding", "").lower()
    if encoding not in ("", "identity", "gzip"):
        return _refusal(request, 415, "Content-Encoding must be gzip, or absent")
    most = intake.limits.request_bytes
    if (request.content_length or 0) > most:
        return _refusal(request, 413, _over(most))
    try:
        response = await intake.receive(request.read, _unzipped(decoder, most) if encoding == "gzip" else decoder)
    except InputError as error:
        return _refusal(request, 400, str(error))
    except web.HTTPRequestEntityTooLarge:
        return _refusal(request, 413, _over(most))
    except TooLarge as error:
        return _refusal(request, 413, str(error))
    except (Busy, ConnectionError) as error:
        return _refusal(request, 503, str(error), {"Retry-After": str(RETRY_SECONDS)})
    return _reply(request, 200, response)


async def _no_route(request: web.Request) -> web.Response:
    return _refusal(request, 404, "an auditor takes traces only, at /v1/traces")


def _unzipped(decoder: Decoder, most: int) -> Decoder:
    def unzip_and_decode(body: bytes, most_spans: int) -> decode.Batch:
        try:
            body = gzip.GzipFile(fileobj=io.BytesIO(body)).read(most + 1)
        except (OSError, EOFError, zlib.error) as error:
            raise InputError(f"the body is not valid gzip: {error}") from None
        if len(body) > most:
            raise TooLarge(f"{_over(most)} once unzipped")
        return decoder(body, most_spans)

    return unzip_and_decode


def _over(most: int) -> str:
    return f"the body is over the limit of {most / MIB:g} MiB"


def _refusal(request: web.Request, status: int, cause: str, headers: dict[str, str] | None = None) -> web.Response:
    return _reply(request, status, Status(message=cause), headers)


def _reply(request: web.Request, status: int, message: Message, headers: dict[str, str] | None = None) -> web.Response:
    """OTLP answers in the encoding of the request."""
    if request.content_type == PROTOBUF:
        return web.Response(status=status, body=message.SerializeToString(), content_type=PROTOBUF, headers=headers)
    return web.json_response(MessageToDict(message), status=status, headers=headers)
