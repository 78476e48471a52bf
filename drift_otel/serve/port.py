"""One port for both protocols. gRPC opens with HTTP/2's preface, and is relayed to its own server on loopback."""

import asyncio
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial

_HTTP2 = b"PRI "
_SILENT_SECONDS = 60

ProtocolFactory = Callable[[], asyncio.Protocol]


async def listen(host: str, port: int, http: ProtocolFactory, grpc_port: int) -> asyncio.Server:
    def grpc() -> asyncio.Protocol:
        return asyncio.StreamReaderProtocol(asyncio.StreamReader(), partial(_relay, grpc_port))

    return await asyncio.get_running_loop().create_server(lambda: _Undecided(http, grpc), host, port)


class _Undecided(asyncio.Protocol):
    """Holds a new connection until its first bytes tell which protocol should have it."""

    def __init__(self, http: ProtocolFactory, grpc: ProtocolFactory) -> None:
        self._http, self._grpc = http, grpc
        self._seen = b""

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = transport
        self._timeout = asyncio.get_running_loop().call_later(_SILENT_SECONDS, transport.close)

    def connection_lost(self, exc: Exception | None) -> None:
        self._timeout.cancel()

    def data_received(self, data: bytes) -> None:
        self._seen += data
        if len(self._seen) >= len(_HTTP2):
            self._timeout.cancel()
            protocol = self._grpc() if self._seen.startswith(_HTTP2) else self._http()
            self._transport.set_protocol(protocol)
            protocol.connection_made(self._transport)
            protocol.data_received(self._seen)


async def _relay(port: int, from_sender: asyncio.StreamReader, to_sender: asyncio.StreamWriter) -> None:
    with closing(to_sender), suppress(OSError, asyncio.CancelledError):
        from_server, to_server = await asyncio.open_connection("127.0.0.1", port)
        await asyncio.gather(_copy(from_sender, to_server), _copy(from_server, to_sender))


async def _copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with closing(writer), suppress(OSError):
        while data := await reader.read(256 * 1024):
            writer.write(data)
            await writer.drain()
