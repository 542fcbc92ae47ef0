import pytest

from driftwake.kafka.connection import PASSWORD_VARIABLE, Connection
from driftwake.kafka.errors import ClusterError
from tests.support.command import run_driftwake
from tests.support.kafka import send_messages
from tests.support.secured import PASSWORD, run_secured_broker
from tests.support.workers import build_worker_command, read_status, sum_saved_offsets

RECORD = b'{"features": {"x": 1}, "label": 1}'


@pytest.fixture(scope="module")
def secured(tmp_path_factory):
    with run_secured_broker(tmp_path_factory.mktemp("secured")) as broker:
        yield broker


@pytest.fixture(autouse=True)
def password(monkeypatch):
    monkeypatch.setenv(PASSWORD_VARIABLE, PASSWORD)


@pytest.mark.parametrize("login", ["plain", "scram-sha-256", "scram-sha-512", "certificate"])
def test_both_clients_authenticate_with_only_the_documented_rights(secured, topic, spawn, login):
    mutual = f"ssl://{secured.mutual_tls_address}?ca={secured.ca}&certificate={secured.ca}&key={secured.key}"
    address, group = (
        mutual if login == "certificate" else secured.get_login_address(login),
        f"driftwake-{topic}",
    )
    send_messages(secured.plaintext_address, topic, [(b"key", RECORD), (b"key", b"bad")])
    secured.grant_operations("TOPIC", topic, "READ")
    secured.grant_operations("TOPIC", group, "CREATE", "READ", "WRITE", "DESCRIBE_CONFIGS")
    secured.grant_operations("GROUP", group, "READ")
    secured.grant_operations("TRANSACTIONAL_ID", group, "WRITE")
    worker = spawn(build_worker_command(address, topic, "--learner", "nb"))
    worker.wait_until(lambda: sum_saved_offsets(secured.plaintext_address, group) == 2)
    worker.stop()
    assert [row["records"] for row in read_status(address, group)] == [1]
    assert PASSWORD not in worker.log


def test_preflight_lists_every_missing_right(secured, topic):
    group = f"driftwake-{topic}"
    send_messages(secured.plaintext_address, topic, [])

    def get_startup_error():
        return run_driftwake(
            "worker", "--kafka", secured.get_login_address(), "--topic", topic, expected_status=1
        ).stderr.splitlines()[-1]

    assert f"topic {topic}: this user lacks the Describe right" in get_startup_error()
    secured.grant_operations("TOPIC", topic, "DESCRIBE")
    secured.grant_operations("TOPIC", group, "DESCRIBE")
    line = get_startup_error()
    assert f"Read right on group {group}" in line
    assert f"Read right on topic {topic}" in line
    assert f"create topic {group}-models-changelog (1 partitions, cleanup.policy=compact" in line
    assert f"create topic {group}-dead-letters" in line
    assert "lacks the Create right" in line
    assert f"Write right on transactional ids that begin with {group}" in line
    secured.grant_operations("TOPIC", group, "CREATE", "READ")
    line = get_startup_error()
    assert f"Write right on topic {group}-models-changelog" in line
    assert f"Write right on topic {group}-dead-letters" in line
    assert "DescribeConfigs right" in line


@pytest.mark.parametrize("mechanism", ["plain", "scram-sha-512"])
def test_wrong_password_gives_a_one_line_error(secured, mechanism, monkeypatch):
    monkeypatch.setenv(PASSWORD_VARIABLE, "mistyped")
    (line,) = run_driftwake(
        "worker", "--kafka", secured.get_login_address(mechanism), "--topic", "any", expected_status=1
    ).stderr.splitlines()
    assert "refused user 'alice'" in line
    assert "mistyped" not in line


def test_untrusted_broker_certificate_is_rejected(secured):
    with pytest.raises(ClusterError, match=r"no TLS connection.*certificate"):
        Connection.parse(f"sasl_ssl://alice@{secured.sasl_address}").check_login()
