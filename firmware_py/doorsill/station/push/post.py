"""One POST to a receiver. Its address and its headers may be secrets, so no message has more than its host."""

import functools
import http.client
import ssl
import time
from collections.abc import Mapping
from contextlib import closing
from urllib.parse import urlsplit

import msgspec

import doorsill
from doorsill.config.schema import Config, PushConfig
from doorsill.errors import DoorsillError

TIMEOUT_S = 20.0
TEST_TEXT = "This is a test from doorsill."


def body_of(config: Config, fields: Mapping[str, object]) -> bytes:
    about = {"device": config.id, "name": config.shown_name, "time": round(time.time() * 1000)}
    return msgspec.json.encode(about | dict(fields))


def post(receiver: PushConfig, body: bytes) -> None:
    """Raises unless the answer is a 2xx. A redirect is not followed, since the headers would go with it."""
    url = urlsplit(receiver.url)
    subject = f"The receiver at {receiver.host}"
    headers = {"Content-Type": "application/json", "User-Agent": f"doorsill/{doorsill.__version__}"}
    headers |= {name.title(): value for name, value in receiver.headers.items()}
    if url.scheme == "https":
        secure = http.client.HTTPSConnection(url.netloc, timeout=TIMEOUT_S, context=_tls_context(receiver.ca))
        connection: http.client.HTTPConnection = secure
    else:
        connection = http.client.HTTPConnection(url.netloc, timeout=TIMEOUT_S)
    try:
        with closing(connection):
            connection.request("POST", url._replace(scheme="", netloc="", fragment="").geturl(), body, headers)
            status = connection.getresponse().status
    except ssl.SSLCertVerificationError as error:
        remedy = "check the clock, or name its authority's file as `ca`"
        raise DoorsillError(
            f"{subject} has a certificate that is not trusted ({error.verify_message}); {remedy}."
        ) from None
    except TimeoutError:
        raise DoorsillError(f"{subject} does not answer; check that it is running.") from None
    except (ssl.SSLError, http.client.HTTPException):
        raise DoorsillError(
            f"{subject} did not answer as a web server; check its port, and http:// or https://."
        ) from None
    except OSError as error:
        raise DoorsillError(f"{subject} cannot be reached ({error.strerror}); check its address.") from None
    if status // 100 != 2:
        remedies = {3: "give the address that it redirects to", 4: "check its address and headers"}
        raise DoorsillError(f"{subject} answers {status}; {remedies.get(status // 100, 'see its log')}.")


def post_test(config: Config, receiver: PushConfig) -> None:
    """Post a test message, which has no counts and leaves no alert raised."""
    alert = {"key": "test", "active": False, "text": TEST_TEXT}
    post(receiver, body_of(config, {"alerts": [alert], "text": TEST_TEXT}))


@functools.lru_cache(maxsize=8)
def _tls_context(ca_path: str) -> ssl.SSLContext:
    try:
        return ssl.create_default_context(cafile=ca_path or None)
    except OSError:
        raise DoorsillError(f"{ca_path} holds no certificate that can be read; correct the push's `ca`.") from None
