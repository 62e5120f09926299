"""Settings beside the variables that Kubernetes gives a pod for each Service of its namespace."""

import pytest

from service.settings import Settings


def service_variables(service, protocol):
    address = f"{protocol}://10.0.0.11:80"
    port = f"PORT_80_{protocol.upper()}"
    values = {"SERVICE_HOST": "10.0.0.11", "SERVICE_PORT": "80", "SERVICE_PORT_HTTP": "80", "PORT": address}
    values |= {port: address, f"{port}_PROTO": protocol, f"{port}_PORT": "80", f"{port}_ADDR": "10.0.0.11"}
    return {f"{service.upper()}_{name}": value for name, value in values.items()}


@pytest.mark.parametrize("protocol", ["tcp", "udp", "sctp"])
def test_no_services_name_changes_a_setting(monkeypatch, protocol):
    before = Settings()
    # A name can only collide if it is `explain` and the first words of a setting.
    words = [name.split("_") for name in Settings.model_fields]
    services = {"_".join(["explain", *name[:count]]) for name in words for count in range(len(name))}
    for service in services:
        for name, value in service_variables(service, protocol).items():
            monkeypatch.setenv(name, value)
    assert Settings() == before


def test_a_mistyped_port_is_still_refused(monkeypatch):
    monkeypatch.setenv("EXPLAIN_PORT", "localhost:8000")
    with pytest.raises(ValueError, match="port"):
        Settings()
