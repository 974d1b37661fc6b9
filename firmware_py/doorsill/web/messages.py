"""Requests and responses, as the routes see them."""

import re
from collections.abc import Callable, Generator, Iterator, Mapping
from dataclasses import dataclass, field
from http import HTTPStatus
from io import BufferedIOBase
from typing import TypeVar
from urllib.parse import quote

import msgspec

from doorsill.errors import DoorsillError

MAX_BODY_BYTES = 1 << 20
CHUNK_BYTES = 1 << 16

T = TypeVar("T")


class Refusal(DoorsillError):
    """An error with its own status. Any other DoorsillError is a 400."""

    def __init__(self, status: HTTPStatus, message: str, headers: dict[str, str] | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.headers = headers or {}


@dataclass
class Request:
    method: str
    path: str
    query: dict[str, str]
    headers: Mapping[str, str]  # by name, in title case
    client: str
    stream: BufferedIOBase
    unread_bytes: int

    def chunks(self, limit_bytes: int) -> Iterator[bytes]:
        if self.unread_bytes > limit_bytes:
            raise Refusal(
                HTTPStatus.REQUEST_ENTITY_TOO_LARGE, f"That is too large: the limit is {limit_bytes >> 20} MB"
            )
        return self._read()

    def _read(self) -> Iterator[bytes]:
        while self.unread_bytes:
            chunk = self.stream.read(min(CHUNK_BYTES, self.unread_bytes))
            if not chunk:
                raise DoorsillError("The upload was cut short; send it again")
            self.unread_bytes -= len(chunk)
            yield chunk

    def body(self) -> bytes:
        return b"".join(self.chunks(MAX_BODY_BYTES))

    def json(self, shape: type[T]) -> T:
        try:
            return msgspec.json.decode(self.body(), type=shape)
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise DoorsillError(f"The request is malformed: {error}") from None

    def parameters(self, shape: type[T]) -> T:
        try:
            return msgspec.convert(self.query, shape, strict=False)
        except msgspec.ValidationError as error:
            raise DoorsillError(f"The address is malformed: {error}") from None


@dataclass(frozen=True)
class Response:
    body: bytes | Generator[bytes, None, None] = b""
    content_type: str = "text/plain; charset=utf-8"
    status: HTTPStatus = HTTPStatus.OK
    headers: dict[str, str] = field(default_factory=dict)


Route = Callable[[Request], Response]
Routes = dict[str, Route]  # by "METHOD /path"


def acting(act: Callable[[Request], object]) -> Route:
    """A route whose answer is only that it is done."""

    def route(request: Request) -> Response:
        act(request)
        return Response()

    return route


def json_response(value: object) -> Response:
    return Response(msgspec.json.encode(value), "application/json")


def download(name: str, content_type: str, body: bytes | Generator[bytes, None, None]) -> Response:
    """A response that the browser saves as a file. `name` is cleaned, since it may hold a user's text."""
    name = re.sub(r"[^\w.-]+", "-", name)
    in_ascii = re.sub(r"[^ -~]", "_", name)
    disposition = f'attachment; filename="{in_ascii}"'
    if not name.isascii():
        disposition += f"; filename*=UTF-8''{quote(name)}"
    return Response(body, content_type, headers={"Content-Disposition": disposition})
