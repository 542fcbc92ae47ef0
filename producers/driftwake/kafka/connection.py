"""A cluster's address and credentials, and the matching config for confluent-kafka and aiokafka."""

import logging
import os
import re
import ssl
import time
from dataclasses import dataclass, field
from typing import Any, Self
from urllib.parse import parse_qsl, unquote

from confluent_kafka import KafkaError, KafkaException, Producer

from driftwake.core.errors import InputError
from driftwake.kafka.errors import ClusterError

PASSWORD_VARIABLE = "DRIFTWAKE_KAFKA_PASSWORD"
PROTOCOLS = ("PLAINTEXT", "SSL", "SASL_PLAINTEXT", "SASL_SSL")
MECHANISMS = ("SCRAM-SHA-512", "SCRAM-SHA-256", "PLAIN")
CONNECT_TIMEOUT_SECONDS = 8.0

_ADDRESS = re.compile(r"(?:(?P<protocol>\w+)://)?(?:(?P<user>[^?]*)@)?(?P<servers>[^?]*)(?:\?(?P<query>.*))?")
_SERVER = re.compile(r"(?P<host>[\w.-]+|\[[\da-fA-F:]+\])(?::(?P<port>\d{1,5}))?/?")

# Failures reach the user as exceptions, so librdkafka's log of each retry is suppressed.
_client_log = logging.getLogger("librdkafka")
_client_log.addHandler(logging.NullHandler())
_client_log.propagate = False


@dataclass(frozen=True)
class Connection:
    servers: str
    protocol: str = "PLAINTEXT"
    user: str | None = None
    password: str | None = field(default=None, repr=False)
    mechanism: str = MECHANISMS[0]
    ca: str | None = None  # PEM files; without `ca`, the system's CA certificates are trusted
    certificate: str | None = None
    key: str | None = None

    @classmethod
    def parse(cls, address: str) -> Self:
        """Parse `[PROTOCOL://][USER@]HOST:PORT[,HOST:PORT...][?mechanism=M&ca=F&certificate=F&key=F]`."""
        match = _ADDRESS.fullmatch(" ".join(address.split()))
        assert match, "every part is optional"
        if ":" in (match["user"] or ""):
            raise InputError(f"a password in the Kafka address is visible to all: set {PASSWORD_VARIABLE}")
        query = dict(parse_qsl(match["query"] or "", keep_blank_values=True))
        if query.keys() - {"mechanism", "ca", "certificate", "key"}:  # not echoed: it may be a secret
            raise InputError("after '?', a Kafka address takes only mechanism, ca, certificate and key")
        servers = (_parse_server(server, match["protocol"]) for server in match["servers"].split(","))
        connection = cls(
            servers=",".join(servers),
            protocol=(match["protocol"] or "PLAINTEXT").upper(),
            user=unquote(match["user"] or "") or None,
            password=os.environ.get(PASSWORD_VARIABLE),
            mechanism=query.pop("mechanism", MECHANISMS[0]).upper(),
            **query,
        )
        connection._validate_fields()
        return connection

    @property
    def uses_sasl(self) -> bool:
        return self.protocol.startswith("SASL")

    @property
    def uses_tls(self) -> bool:
        return self.protocol.endswith("SSL")

    def get_confluent_config(self) -> dict[str, Any]:
        config = {
            "bootstrap.servers": self.servers,
            "security.protocol": self.protocol,
            "client.id": "driftwake",
            "logger": _client_log,
            "allow.auto.create.topics": False,
            "enable.metrics.push": False,
            "reconnect.backoff.max.ms": 1000,
            "ssl.ca.location": self.ca,
            "ssl.certificate.location": self.certificate,
            "ssl.key.location": self.key or self.certificate,
        }
        if self.uses_sasl:
            config |= {
                "sasl.mechanism": self.mechanism,
                "sasl.username": self.user,
                "sasl.password": self.password,
            }
        return {name: value for name, value in config.items() if value is not None}

    def get_aiokafka_config(self) -> dict[str, Any]:
        return {
            "bootstrap_servers": self.servers,
            "security_protocol": self.protocol,
            "client_id": "driftwake",
            "ssl_context": self._create_tls_context() if self.uses_tls else None,
            "sasl_mechanism": self.mechanism,
            "sasl_plain_username": self.user,
            "sasl_plain_password": self.password,
        }

    def check_login(self, timeout_seconds: float = CONNECT_TIMEOUT_SECONDS) -> None:
        """Raise ClusterError unless a broker responds and authenticates the user within `timeout_seconds`.

        Without this check, both clients retry a wrong password until a later call times out.
        """
        failures: list[KafkaError] = []
        probe = Producer(self.get_confluent_config() | {"error_cb": failures.append})
        deadline = time.monotonic() + timeout_seconds
        while time.monotonic() < deadline:
            try:
                probe.list_topics(timeout=1)
                return
            except KafkaException:
                probe.poll(0)
            if any(failure.code() in (KafkaError._AUTHENTICATION, KafkaError._SSL) for failure in failures):
                break
        raise ClusterError(self._describe_failures(failures))

    def _describe_failures(self, failures: list[KafkaError]) -> str:
        causes = {
            error.code(): re.sub(r"^\S+: | \(after \d+ms.*", "", " ".join(error.str().split()))
            for error in failures
        }
        if KafkaError._AUTHENTICATION in causes:
            return f"Kafka at {self.servers} refused user {self.user!r}: {causes[KafkaError._AUTHENTICATION]}"
        if KafkaError._SSL in causes:
            return f"no TLS connection to Kafka at {self.servers}: {causes[KafkaError._SSL]}"
        reason = causes.get(KafkaError._RESOLVE) or causes.get(KafkaError._TRANSPORT, "no answer")
        return (
            f"cannot reach Kafka at {self.servers} over {self.protocol}: {reason}. "
            "Check --kafka, or start a local broker with `driftwake broker`"
        )

    def _validate_fields(self) -> None:
        if self.protocol not in PROTOCOLS:
            raise InputError(f"the Kafka protocol {self.protocol} is not one of {', '.join(PROTOCOLS)}")
        if self.mechanism not in MECHANISMS:
            raise InputError(f"the SASL mechanism {self.mechanism} is not one of {', '.join(MECHANISMS)}")
        if self.user and not self.uses_sasl:
            raise InputError("a Kafka address with a user begins with sasl_ssl:// or sasl_plaintext://")
        if self.uses_sasl and not (self.user and self.password):
            raise InputError(f"SASL needs USER@ in the Kafka address, and a password in {PASSWORD_VARIABLE}")
        if self.uses_tls:
            self._create_tls_context()
        elif self.ca or self.certificate or self.key:
            raise InputError("a Kafka address with TLS files begins with ssl:// or sasl_ssl://")

    def _create_tls_context(self) -> ssl.SSLContext:
        try:
            context = ssl.create_default_context(cafile=self.ca)
            if self.certificate:
                context.load_cert_chain(self.certificate, self.key, password="")
        except OSError as error:
            paths = ", ".join(filter(None, (self.ca, self.certificate, self.key)))
            raise InputError(f"cannot load the TLS files {paths}: {error.strerror}") from None
        # Strict mode rejects CA certificates that lack optional extensions, which librdkafka accepts.
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        return context


def _parse_server(text: str, protocol: str | None) -> str:
    server = _SERVER.fullmatch(text.strip().removeprefix(f"{protocol}://"))
    if not server or int(server["port"] or 0) > 65535:
        raise InputError(f"{text!r} is not a Kafka address: expected HOST:PORT[,HOST:PORT...]")
    return f"{server['host']}:{server['port'] or 9092}"
