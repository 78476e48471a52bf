"""Sends verdicts from the spool over OTLP/HTTP. A verdict leaves the spool only once the backend has taken it."""

import asyncio
import logging
import os
import random
import ssl
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp
from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse
from opentelemetry.util.re import parse_env_headers

from drift_otel.errors import InputError
from drift_otel.serve.limits import MIB, Busy
from drift_otel.serve.otlp_http import PROTOBUF
from drift_otel.serve.spool import Spool

_IDLE_SECONDS = 0.1
_FIRST_WAIT, _LONGEST_WAIT, _LONGEST_ASKED_WAIT = 0.25, 10.0, 300
_log = logging.getLogger("drift_otel")


def traces_url(given: str) -> str:
    """Where OTLP/HTTP takes traces, from either that address or its base."""
    try:
        url = urlsplit(given.strip())
        usable = url.scheme in ("http", "https") and url.hostname and url.port != 0
    except ValueError:
        usable = False
    if not usable:
        raise InputError("must be an OTLP/HTTP address, such as http://127.0.0.1:4318")
    return url._replace(path=url.path.rstrip("/").removesuffix("/v1/traces") + "/v1/traces").geturl()


def _setting(name: str) -> str:
    return os.environ.get(f"OTEL_EXPORTER_OTLP_TRACES_{name}") or os.environ.get(f"OTEL_EXPORTER_OTLP_{name}", "")


def _tls() -> ssl.SSLContext:
    name = "CERTIFICATE"
    try:
        context = ssl.create_default_context(cafile=_setting(name) or None)
        if own := _setting(name := "CLIENT_CERTIFICATE"):
            context.load_cert_chain(own, _setting("CLIENT_KEY") or None, password="")
    except OSError as error:
        raise InputError(f"OTEL_EXPORTER_OTLP_{name} names {_setting(name)}, which cannot be used: {error}.") from None
    return context


def _proxy(url: str) -> str | None:
    """Not aiohttp's `trust_env`, which also reads ~/.netrc and then refuses an Authorization header."""
    address, proxies = urlsplit(url), getproxies()
    proxy = proxies.get(address.scheme) or proxies.get("all")
    if not proxy or proxy_bypass(address.netloc.rpartition("@")[2]):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


class _Failure(Exception):
    def __init__(self, cause: str, asked_wait: int = 0) -> None:
        super().__init__(cause)
        self.asked_wait = asked_wait


class Sender:
    def __init__(self, spool: Spool, url: str) -> None:
        self.failure = ""
        """Why the last export failed; empty if it did not."""
        self._spool, self._url = spool, url
        self._headers = {**parse_env_headers(_setting("HEADERS"), liberal=True), "content-type": PROTOBUF}
        self._tls, self._proxy = _tls(), _proxy(url)

    async def run(self, stop: asyncio.Event) -> None:
        """Sends until `stop` is set and nothing is left."""
        wait = _FIRST_WAIT
        async with aiohttp.ClientSession(headers=self._headers, timeout=aiohttp.ClientTimeout(total=30)) as session:
            while True:
                try:
                    if verdicts := await asyncio.to_thread(self._spool.unsent, MIB):
                        await self._send(session, verdicts)
                        self._note("")
                        wait = _FIRST_WAIT
                    elif stop.is_set():
                        return
                    else:
                        await asyncio.sleep(_IDLE_SECONDS)
                except (_Failure, Busy) as failure:
                    self._note(str(failure))
                    asked = failure.asked_wait if isinstance(failure, _Failure) else 0
                    await asyncio.sleep(max(asked, wait * random.uniform(0.5, 1)))
                    wait = min(wait * 2, _LONGEST_WAIT)

    async def _send(self, session: aiohttp.ClientSession, verdicts: dict[int, bytes]) -> None:
        # Protobuf messages that are laid end to end read as one, with their lists joined.
        if await self._post(session, b"".join(verdicts.values())):
            await asyncio.to_thread(self._spool.sent, verdicts)
            return
        if len(verdicts) == 1:
            _log.error("The backend refuses a verdict as malformed or too large. It is kept for the next start.")
            await asyncio.to_thread(self._spool.set_aside, *verdicts)
            return
        for number, verdict in verdicts.items():
            await self._send(session, {number: verdict})

    async def _post(self, session: aiohttp.ClientSession, body: bytes) -> bool:
        """False if the fault lies in the body. Any other refusal, such as a wrong key, can be mended and is retried."""
        try:
            async with session.post(
                self._url, data=body, allow_redirects=False, ssl=self._tls, proxy=self._proxy
            ) as response:
                reply = await response.read()
        except aiohttp.ClientConnectorCertificateError as error:
            cause = f"the certificate of {error.host} is not trusted ({error.certificate_error})"
            raise _Failure(f"{cause}; see OTEL_EXPORTER_OTLP_CERTIFICATE") from None
        except aiohttp.ClientHttpProxyError as error:
            raise _Failure(f"the proxy answers {error.status}") from None
        except aiohttp.ClientConnectorError as error:
            raise _Failure(f"no connection to {error.host}:{error.port} ({error.os_error})") from None
        except (aiohttp.ClientError, TimeoutError) as error:
            raise _Failure(f"no HTTP answer ({type(error).__name__}); --export takes OTLP/HTTP, not gRPC") from None
        if response.status in (400, 413):
            return False
        if not 200 <= response.status < 300:
            asked = response.headers.get("Retry-After", "")
            wait = min(int(asked), _LONGEST_ASKED_WAIT) if asked.isdecimal() else 0
            raise _Failure(f"the backend answers {response.status}", wait)
        if response.content_type == "text/html" and reply:
            raise _Failure("the address answers with a web page, so it is not an OTLP receiver")
        _report_partial_success(reply)
        return True

    def _note(self, failure: str) -> None:
        if failure and failure != self.failure:
            _log.warning("Verdicts cannot be exported, and wait in the spool: %s.", failure)
        elif self.failure and not failure:
            _log.info("Verdicts are exported again.")
        self.failure = failure


def _report_partial_success(reply: bytes) -> None:
    """OTLP forbids sending such a request again, so all that we can do is tell."""
    try:
        partial = ExportTraceServiceResponse.FromString(reply).partial_success
    except DecodeError:
        return
    if partial.rejected_spans:
        _log.warning("The backend dropped %d verdict spans: %r", partial.rejected_spans, partial.error_message[:200])
