"""Prints one certificate and its key in each form that users have, and some that are unusable."""

import base64
import datetime
import json

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.hazmat.primitives.serialization import Encoding, PrivateFormat, pkcs12

Key = rsa.RSAPrivateKey | ec.EllipticCurvePrivateKey
PLAIN = serialization.NoEncryption()
LOCKED = serialization.BestAvailableEncryption(b"pass word")


def certify(key: Key) -> x509.Certificate:
    name = x509.Name.from_rfc4514_string("CN=cluster")
    now = datetime.datetime.now(datetime.UTC)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now, now)
    return builder.sign(key, hashes.SHA256())


def public(key: Key) -> str:
    return certify(key).public_bytes(Encoding.PEM).decode()


def private(
    key: Key,
    layout: PrivateFormat = PrivateFormat.PKCS8,
    lock: serialization.KeySerializationEncryption = PLAIN,
) -> str:
    return key.private_bytes(Encoding.PEM, layout, lock).decode()


def pfx(lock: serialization.KeySerializationEncryption) -> str:
    archive = pkcs12.serialize_key_and_certificates(None, KEY, CERTIFICATE, None, lock)
    return base64.b64encode(archive).decode()


def wrapped(data: str, password: str) -> str:
    text = json.dumps({"data": data, "dataType": "pfx", "password": password})
    return base64.b64encode(text.encode()).decode()


KEY, OTHER = (rsa.generate_private_key(65537, 2048) for _ in range(2))
CURVE = ec.generate_private_key(ec.SECP256R1())
CERTIFICATE = certify(KEY)
OWN = CERTIFICATE.public_bytes(Encoding.PEM).decode()
OLDER = PrivateFormat.TraditionalOpenSSL
AS_WINDOWS_EXPORTS = (
    PrivateFormat.PKCS12.encryption_builder()
    .key_cert_algorithm(pkcs12.PBES.PBESv1SHA1And3KeyTripleDESCBC)
    .hmac_hash(hashes.SHA1())
    .build(b"pass word")
)

forms = [
    private(KEY) + OWN,
    OWN + private(KEY, OLDER),
    f"Bag Attributes\n  a: b\n{public(OTHER)}{OWN}{private(KEY)}".replace(
        "\n", "\r\n  "
    ),
    pfx(PLAIN),
    wrapped(pfx(LOCKED), "pass word"),
    wrapped(pfx(AS_WINDOWS_EXPORTS), "pass word"),
]
unusable = [
    ["holds no private key", OWN],
    ["holds no certificate for its key", OWN + private(OTHER)],
    ["has a passphrase", OWN + private(KEY, lock=LOCKED)],
    ["has a passphrase", OWN + private(KEY, OLDER, LOCKED)],
    ["is not RSA", public(CURVE) + private(CURVE)],
    ["needs another password", pfx(LOCKED)],
    ["needs another password", wrapped(pfx(LOCKED), "wrong")],
    ["neither PEM nor base64", "a~client.secret"],
]
print(json.dumps({"certificate": OWN, "forms": forms, "unusable": unusable}))
