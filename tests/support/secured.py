"""A broker with TLS and SASL listeners and ACLs."""

import subprocess
from contextlib import contextmanager
from dataclasses import dataclass

from confluent_kafka.admin import (
    AclBinding,
    AclOperation,
    AclPermissionType,
    ResourcePatternType,
    ResourceType,
    ScramCredentialInfo,
    ScramMechanism,
    UserScramCredentialUpsertion,
)

from driftwake.kafka.connection import Connection
from driftwake.kafka.local.broker import HOST, find_free_port
from driftwake.kafka.topic_admin import TopicAdmin
from tests.support.kafka import create_local_broker

USER, PASSWORD = "alice", "only-for-tests"


@dataclass
class SecuredBroker:
    plaintext_address: str  # the PLAINTEXT listener, whose anonymous user is a super user
    sasl_address: str  # the SASL_SSL listener
    mutual_tls_address: str  # the mutual TLS listener
    ca: str
    key: str

    def get_login_address(self, mechanism="scram-sha-512"):
        return f"sasl_ssl://{USER}@{self.sasl_address}?mechanism={mechanism}&ca={self.ca}"

    def grant_operations(self, resource_type, prefix, *operations):
        bindings = [
            AclBinding(
                ResourceType[resource_type],
                prefix,
                ResourcePatternType.PREFIXED,
                f"User:{USER}",
                "*",
                AclOperation[right],
                AclPermissionType.ALLOW,
            )
            for right in operations
        ]
        admin = TopicAdmin(Connection.parse(self.plaintext_address)).client
        for request in admin.create_acls(bindings).values():
            request.result()


@contextmanager
def run_secured_broker(directory):
    broker = create_local_broker()
    ca, key, keystore = directory / "ca.pem", directory / "key.pem", directory / "keystore.pem"
    request = f"req -x509 -newkey rsa:2048 -nodes -subj /CN={USER} -addext subjectAltName=IP:{HOST}"
    subprocess.run(["openssl", *request.split(), "-keyout", key, "-out", ca], check=True, capture_output=True)
    keystore.write_text(key.read_text() + ca.read_text())
    secured = SecuredBroker(
        broker.address, f"{HOST}:{find_free_port()}", f"{HOST}:{find_free_port()}", str(ca), str(key)
    )
    modules = "org.apache.kafka.common.security"
    scram = f"{modules}.scram.ScramLoginModule required;"
    broker.config |= {
        "listeners": f"{broker.config['listeners']},SASL_SSL://{secured.sasl_address},SSL://{secured.mutual_tls_address}",
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": keystore,
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": ca,
        "ssl.client.auth": "required",
        "ssl.principal.mapping.rules": "RULE:^CN=(.*)$/$1/",
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
        "listener.name.sasl_ssl.scram-sha-256.sasl.jaas.config": scram,
        "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": scram,
        "listener.name.sasl_ssl.plain.sasl.jaas.config": (
            f'{modules}.plain.PlainLoginModule required user_{USER}="{PASSWORD}";'
        ),
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS",
    }
    with broker:
        admin = TopicAdmin(Connection.parse(broker.address)).client
        for mechanism in (ScramMechanism.SCRAM_SHA_256, ScramMechanism.SCRAM_SHA_512):
            user = UserScramCredentialUpsertion(USER, ScramCredentialInfo(mechanism, 4096), PASSWORD.encode())
            admin.alter_user_scram_credentials([user])[USER].result()
        yield secured
