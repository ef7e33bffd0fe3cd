"""The federation's authority, and the certificates that it issues. All are in PEM form."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Self

from cryptography import x509
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from fedtab.sites.addresses import Address

AUTHORITY, HUB, COORDINATOR, SITE = "authority", "hub", "coordinator", "site"
SITE_LIFE, OWN_LIFE = timedelta(days=365), timedelta(days=20 * 365)
BACKDATED = timedelta(days=2)  # for clocks that are slow, or set to the wrong time zone

_ECDSA = ec.ECDSA(hashes.SHA256())
# The same key signs TLS handshakes. With this prefix, neither signature can pass for the other.
_SIGNED = b"fedtab site signature\0"


@dataclass(frozen=True)
class Holder:
    """Whom a certificate names."""

    role: str
    name: str
    serial: str
    starts: datetime
    expires: datetime


@dataclass(frozen=True, repr=False)
class Credentials:
    certificate: bytes
    key: bytes

    @classmethod
    def from_pem(cls, pem: bytes) -> Self:
        """Raise ValueError unless `pem` holds a certificate and the key that belongs to it."""
        certificate, key = x509.load_pem_x509_certificate(pem), _private_key(pem)
        if certificate.public_key() != key.public_key():
            raise ValueError("The key is not the certificate's.")
        return cls(certificate.public_bytes(serialization.Encoding.PEM), _key_pem(key))

    @property
    def pem(self) -> bytes:
        return self.certificate + self.key

    def sign(self, data: bytes) -> bytes:
        return _private_key(self.key).sign(_SIGNED + data, _ECDSA)


def issue(
    authority: Credentials | None, role: str, name: str, address: Address | None = None
) -> Credentials:
    """A new key with its certificate. Without an authority, this makes one."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    subject = x509.Name(
        [
            x509.NameAttribute(NameOID.ORGANIZATIONAL_UNIT_NAME, role),
            x509.NameAttribute(NameOID.COMMON_NAME, name),
        ]
    )
    issuer = x509.load_pem_x509_certificate(authority.certificate).subject if authority else subject
    builder = (
        x509.CertificateBuilder(issuer, subject, key.public_key(), x509.random_serial_number())
        .not_valid_before(now - BACKDATED)
        .not_valid_after(now + (SITE_LIFE if role == SITE else OWN_LIFE))
        .add_extension(x509.BasicConstraints(not authority, None if authority else 0), True)
    )
    if authority:
        # So that no site can pose as the hub, even one that is named like the hub's machine.
        use = ExtendedKeyUsageOID.SERVER_AUTH if role == HUB else ExtendedKeyUsageOID.CLIENT_AUTH
        builder = builder.add_extension(x509.ExtendedKeyUsage([use]), False)
    if address:
        host = x509.IPAddress(address.ip) if address.ip else x509.DNSName(address.host)
        builder = builder.add_extension(x509.SubjectAlternativeName([host]), False)
    certificate = builder.sign(_private_key(authority.key) if authority else key, hashes.SHA256())
    return Credentials(certificate.public_bytes(serialization.Encoding.PEM), _key_pem(key))


def holder(certificate: bytes) -> Holder:
    """Read a certificate, without checking who issued it."""
    read = x509.load_pem_x509_certificate(certificate)
    role, name = (str(attribute.value) for attribute in read.subject)
    serial = f"{read.serial_number:x}"
    return Holder(role, name, serial, read.not_valid_before_utc, read.not_valid_after_utc)


def is_issued_by(authority: bytes, certificate: bytes) -> bool:
    try:
        x509.load_pem_x509_certificate(certificate).verify_directly_issued_by(
            x509.load_pem_x509_certificate(authority)
        )
    except Exception:  # a peer's bytes can raise any of six unrelated kinds
        return False
    return True


def is_signed_by(certificate: bytes, signature: bytes, data: bytes) -> bool:
    key = x509.load_pem_x509_certificate(certificate).public_key()
    if not isinstance(key, ec.EllipticCurvePublicKey):
        return False
    try:
        key.verify(signature, _SIGNED + data, _ECDSA)
    except InvalidSignature:
        return False
    return True


def _private_key(pem: bytes) -> ec.EllipticCurvePrivateKey:
    key = serialization.load_pem_private_key(pem, None)
    if not isinstance(key, ec.EllipticCurvePrivateKey):
        raise ValueError("The key is of another kind.")
    return key


def _key_pem(key: ec.EllipticCurvePrivateKey) -> bytes:
    return key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
