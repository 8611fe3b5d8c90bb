"""HTTP through httptools, which is far quicker than uvicorn's other parser, but has two gaps."""

import re

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

# httptools would keep headers of any length, before the token is checked.
_MOST_HEADER_BYTES = 65_536
# It would also drop the body of a request that offers HTTP/2, as Java's client does by default.
_UPGRADE = re.compile(rb"\r\nupgrade:", re.IGNORECASE)


class Connection(HttpToolsProtocol):
    _header_bytes = 0
    _in_body = False

    def data_received(self, data: bytes) -> None:
        self._header_bytes += len(data)
        super().data_received(data if self._in_body else _without_upgrade(data))
        if self._header_bytes > _MOST_HEADER_BYTES and not self.transport.is_closing():
            self.send_400_response("The headers are too long.")

    def on_headers_complete(self) -> None:
        self._header_bytes, self._in_body = 0, True
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._header_bytes = 0
        super().on_body(body)

    def on_message_complete(self) -> None:
        self._in_body = False
        super().on_message_complete()


def _without_upgrade(data: bytes) -> bytes:
    headers, gap, body = data.partition(b"\r\n\r\n")
    return _UPGRADE.sub(b"\r\nDeclined-Upgrade:", headers) + gap + body
