"""The TLS requirement for non-loopback addresses. No test here listens on one."""

import socket

import pytest
import trustme

from sightlist import SettingsError

UNASSIGNED_ADDRESS = "192.0.2.1"  # reserved for documentation, so bind() fails


@pytest.mark.parametrize("host", ["0.0.0.0", "0", "::", "::ffff:192.0.2.1", UNASSIGNED_ADDRESS])
def test_plain_http_on_non_loopback_address_is_rejected_before_binding(empty, monkeypatch, host):
    monkeypatch.setattr(socket, "create_server", lambda *_, **__: pytest.fail("socket was bound"))
    with pytest.raises(SettingsError, match=r"not a loopback address.*--allow-insecure-http"):
        empty.serve(host=host, port=0)


@pytest.mark.parametrize("host", ["localhost", "127.0.0.2"])
def test_plain_http_on_loopback_is_accepted(empty, host):
    with empty.serve(host=host, port=0) as serving:
        assert serving.url.startswith(f"http://{host}:")


def test_tls_permits_non_loopback_address(empty, tmp_path):
    pem_path = tmp_path / "server.pem"
    trustme.CA().issue_cert("example.org").private_key_and_cert_chain_pem.write_to_path(pem_path)
    with pytest.raises(SettingsError, match=f"Cannot listen on {UNASSIGNED_ADDRESS}"):
        empty.serve(host=UNASSIGNED_ADDRESS, tls=(pem_path, pem_path))


def test_allow_insecure_http_flag_permits_non_loopback_address(cli):
    result = cli("serve", "--host", UNASSIGNED_ADDRESS, "--allow-insecure-http", code=1)
    assert f"Cannot listen on {UNASSIGNED_ADDRESS}" in result.err
