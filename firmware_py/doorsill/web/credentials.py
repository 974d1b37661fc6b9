"""The password and the read-only token. Only their hashes are kept, apart from the configuration and its backups."""

import hashlib
import hmac
import re
import secrets
import unicodedata
from pathlib import Path

from doorsill.errors import DoorsillError
from doorsill.files import write_private

MIN_PASSWORD_LENGTH = 8
MAX_PASSWORD_LENGTH = 256
TOKEN_BYTES = 24


def _hash_password(password: str, salt: str) -> str:
    # Keyboards compose accents differently. A high p, in place of a high n, makes a guess slow with little memory.
    typed = unicodedata.normalize("NFKC", password).encode()
    return f"scrypt-1${salt}${hashlib.scrypt(typed, salt=salt.encode(), n=1 << 13, r=8, p=10).hex()}"


def _hash_token(token: str) -> str:
    return f"sha256-1${hashlib.sha256(token.encode()).hexdigest()}"


def looks_like_token(secret: str) -> bool:
    return bool(re.fullmatch(f"[0-9a-f]{{{2 * TOKEN_BYTES}}}", secret))


class Credentials:
    """Reads the files at each use, so that a running page follows `doorsill password`."""

    def __init__(self, state_dir: str | Path) -> None:
        self.folder = Path(state_dir) / "web"

    def password_hash(self) -> str | None:
        return self._read("password")

    def has_password(self) -> bool:
        return self.password_hash() is not None

    def set_password(self, password: str) -> None:
        if not MIN_PASSWORD_LENGTH <= len(password) <= MAX_PASSWORD_LENGTH:
            raise DoorsillError(f"the password must have {MIN_PASSWORD_LENGTH} to {MAX_PASSWORD_LENGTH} characters")
        write_private(self.folder / "password", _hash_password(password, secrets.token_hex(16)).encode())

    def is_password(self, guess: str) -> bool:
        stored = self.password_hash() or ""
        salt = stored.partition("$")[2].partition("$")[0]
        return hmac.compare_digest(_hash_password(guess, salt).encode(), stored.encode())

    def has_token(self) -> bool:
        return self._read("token") is not None

    def new_token(self) -> str:
        """Make the token that reads /metrics and /counts.csv, in place of the last one."""
        token = secrets.token_hex(TOKEN_BYTES)
        write_private(self.folder / "token", _hash_token(token).encode())
        return token

    def drop_token(self) -> None:
        (self.folder / "token").unlink(missing_ok=True)

    def is_token(self, guess: str) -> bool:
        return hmac.compare_digest(_hash_token(guess).encode(), (self._read("token") or "").encode())

    def _read(self, name: str) -> str | None:
        try:
            return (self.folder / name).read_text("latin-1").strip()
        except FileNotFoundError:
            return None
