"""The page's TLS settings, with the user's certificate or the device's own."""

import ssl
import subprocess
import sys
from pathlib import Path

from doorsill.errors import DoorsillError
from doorsill.files import write_private


def user_context(certificate: str | Path, key: str | Path | None) -> ssl.SSLContext:
    """Without `key`, the certificate's file holds the key too."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        context.load_cert_chain(certificate, key, password="")  # with no password at all, OpenSSL would prompt
    except OSError as error:
        files = f"{certificate} and {key}" if key else certificate
        reason = "not a certificate and its key" if isinstance(error, ssl.SSLError) else error.strerror
        raise DoorsillError(f"{files}: {reason}; give [web] certificate and key as PEM, with no passphrase") from None
    return context


def device_context(folder: Path, host: str) -> ssl.SSLContext:
    path = folder / "device.pem"
    try:
        return user_context(path, None)
    except DoorsillError:
        # In a process of its own, since importing `cryptography` here would cost 15 MB until the service ends.
        command = [sys.executable, "-m", "doorsill.web.certificate", host]
        write_private(path, subprocess.run(command, stdout=subprocess.PIPE, check=True, cwd="/").stdout)
        return user_context(path, None)
