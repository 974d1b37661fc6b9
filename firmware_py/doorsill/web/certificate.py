"""Prints a new key and self-signed certificate for this device: python -m doorsill.web.certificate HOST."""

import ipaddress
import socket
import sys
from datetime import datetime

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from cryptography.x509.oid import ExtendedKeyUsageOID

# A board does not know the time at its first start, and nobody renews its certificate. Apple's browsers refuse a
# long-lived certificate that starts later than this.
VALID_FROM = datetime(2019, 1, 1)
VALID_UNTIL = datetime(9999, 12, 31, 23, 59, 59)


def _alternative_name(host: str) -> x509.GeneralName:
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host.encode("idna").decode())


def make_pem(host: str) -> bytes:
    key = ec.generate_private_key(ec.SECP256R1())
    device = socket.gethostname()
    hosts = {device, f"{device.partition('.')[0]}.local", "localhost", "127.0.0.1", host} - {"0.0.0.0", "::"}
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, f"doorsill on {device}"[:64])])
    certificate = (
        x509.CertificateBuilder(
            subject, subject, key.public_key(), x509.random_serial_number(), VALID_FROM, VALID_UNTIL
        )
        .add_extension(x509.SubjectAlternativeName(map(_alternative_name, sorted(hosts))), critical=False)
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .sign(key, hashes.SHA256())
    )
    return certificate.public_bytes(Encoding.PEM) + key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())


if __name__ == "__main__":
    sys.stdout.buffer.write(make_pem(sys.argv[1]))
