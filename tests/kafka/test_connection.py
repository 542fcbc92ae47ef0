import pytest

from driftwake.core.errors import InputError
from driftwake.kafka.connection import PASSWORD_VARIABLE, Connection
from driftwake.kafka.errors import ClusterError
from driftwake.kafka.local.broker import find_free_port


@pytest.mark.parametrize(
    ("address", "servers"),
    [
        ("a:1", "a:1"),
        (" a:1, b.example:2 ", "a:1,b.example:2"),
        ("a", "a:9092"),
        ("PLAINTEXT://a:1/", "a:1"),
        ("PLAINTEXT://a:1,PLAINTEXT://b:2", "a:1,b:2"),
        ("[::1]:1,[::1]", "[::1]:1,[::1]:9092"),
    ],
)
def test_address_is_normalized_to_bootstrap_servers(address, servers):
    assert Connection.parse(address).servers == servers


@pytest.mark.parametrize(
    ("address", "expected_message"),
    [
        ("", "not a Kafka address"),
        ("a:port", "not a Kafka address"),
        ("a:99999", "not a Kafka address"),
        ("http://a:1", "protocol HTTP"),
        ("alice@a:1", "sasl_ssl://"),
        ("sasl_ssl://alice@a:1", PASSWORD_VARIABLE),
        ("sasl_ssl://alice:secret@a:1", PASSWORD_VARIABLE),
        ("sasl_ssl://alice@a:1?password=secret", "takes only"),
        ("sasl_ssl://alice@a:1?mechanism=gssapi", "mechanism GSSAPI"),
        ("a:1?ca=ca.pem", "ssl://"),
        ("ssl://a:1?ca=nowhere.pem", "nowhere.pem"),
    ],
)
def test_invalid_address_error_names_cause_without_password(address, expected_message, monkeypatch):
    monkeypatch.delenv(PASSWORD_VARIABLE, raising=False)
    with pytest.raises(InputError, match=expected_message) as error:
        Connection.parse(address)
    assert "secret" not in str(error.value)


def test_repr_omits_password(monkeypatch):
    monkeypatch.setenv(PASSWORD_VARIABLE, "secret")
    connection = Connection.parse("sasl_plaintext://alice%40corp@a:1?mechanism=plain")
    assert (connection.user, connection.password, connection.mechanism) == ("alice@corp", "secret", "PLAIN")
    assert "secret" not in repr(connection)


def test_unreachable_broker_raises_single_line_error():
    with pytest.raises(ClusterError, match=r"^cannot reach Kafka at .*driftwake broker`$"):
        Connection.parse(f"127.0.0.1:{find_free_port()}").check_login(timeout_seconds=1)
