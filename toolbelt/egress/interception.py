"""TLS that ends at the worker, so that it can add a mirror's password to a sandbox's requests.

The mirror keeps its real address, so links in its index and in lock files stay right.
"""

import ssl
import tempfile
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from typing import TypeVar

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from toolbelt.egress.duplex import Duplex
from toolbelt.egress.hosts import address_of

T = TypeVar("T")

_CA_NAME = x509.Name.from_rfc4514_string("CN=Toolbelt sandbox proxy")


class Authority:
    """A CA that only this process's sandboxes trust. Its key signs one certificate and is forgotten."""

    def __init__(self, hosts: list[str]) -> None:
        ca_key, key = ec.generate_private_key(ec.SECP256R1()), ec.generate_private_key(ec.SECP256R1())
        signing_only = x509.KeyUsage(False, False, False, False, False, True, True, False, False)
        ca = (
            _certificate(_CA_NAME, ca_key)
            .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
            .add_extension(signing_only, critical=True)
            .sign(ca_key, hashes.SHA256())
        )
        names = [
            x509.IPAddress(ip_address(host)) if address_of(host) else x509.DNSName(host) for host in hosts
        ]
        leaf = (
            _certificate(x509.Name.from_rfc4514_string("CN=Package mirror"), key)
            .add_extension(x509.SubjectAlternativeName(names), critical=False)
            .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(ca_key.public_key()), False)
            .sign(ca_key, hashes.SHA256())
        )
        self.certificate = ca.public_bytes(Encoding.PEM)
        self._context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        with tempfile.NamedTemporaryFile(buffering=0) as file:
            file.write(leaf.public_bytes(Encoding.PEM))
            file.write(key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
            self._context.load_cert_chain(file.name)

    def decrypt(self, client: Duplex, received: bytes) -> Duplex:
        return _Decrypted(self._context, client, received)


def _certificate(subject: x509.Name, key: ec.EllipticCurvePrivateKey) -> x509.CertificateBuilder:
    now = datetime.now(UTC)
    return x509.CertificateBuilder(
        _CA_NAME,
        subject,
        key.public_key(),
        x509.random_serial_number(),
        now - timedelta(1),
        now + timedelta(3650),
    ).add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)


class _Decrypted:
    def __init__(self, context: ssl.SSLContext, client: Duplex, received: bytes) -> None:
        self._client, self._incoming, self._outgoing = client, ssl.MemoryBIO(), ssl.MemoryBIO()
        self._incoming.write(received)
        self._tls = context.wrap_bio(self._incoming, self._outgoing, server_side=True)

    async def read(self) -> bytes:
        return await self._run(lambda: self._tls.read(1 << 16))

    async def write(self, data: bytes) -> None:
        await self._run(lambda: self._tls.write(data))

    async def _run(self, operation: Callable[[], T]) -> T:
        while True:
            try:
                result = operation()
            except ssl.SSLWantReadError:
                await self._flush()
                if data := await self._client.read():
                    self._incoming.write(data)
                else:
                    self._incoming.write_eof()
            else:
                await self._flush()
                return result

    async def _flush(self) -> None:
        if self._outgoing.pending:
            await self._client.write(self._outgoing.read())
