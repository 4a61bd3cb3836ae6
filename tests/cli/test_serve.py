import socket

import pytest

from feint import InspectionPolicy
from games import flags


@pytest.fixture
def model(tmp_path, run, monkeypatch):
    monkeypatch.setenv("FEINT_KEY", "a-secret-for-tests")
    monkeypatch.delenv("FEINT_TOKEN", raising=False)
    monkeypatch.setattr("feint.runtime.service.server.run", lambda *_: pytest.fail("it started"))
    InspectionPolicy().fit(*flags(100)).save(tmp_path / "policy.feint")
    return tmp_path / "policy.feint"


@pytest.fixture
def no_socket(monkeypatch):
    monkeypatch.setattr("feint.runtime.service.server.listen", lambda *_: pytest.fail("it bound"))


def test_it_needs_a_key_and_says_how_to_make_one(run, model, no_socket, monkeypatch):
    monkeypatch.delenv("FEINT_KEY")
    assert "export FEINT_KEY=$(python" in run("serve", model, code=2).err


@pytest.mark.slow
@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.1", "localhost.invalid"])
def test_any_other_address_needs_a_token(run, model, no_socket, host):
    assert "export FEINT_TOKEN=" in run("serve", model, "--host", host, code=2).err


@pytest.mark.slow
@pytest.mark.parametrize("token", ["", "short", "a token with spaces in it", "a-secret-for-tests"])
def test_a_weak_token_is_refused(run, model, no_socket, monkeypatch, token):
    monkeypatch.setenv("FEINT_TOKEN", token)
    error = run("serve", model, code=2).err
    assert error.startswith("Error: FEINT_TOKEN")
    assert "a-secret-for-tests" not in error


@pytest.mark.slow
def test_bad_options_are_named(run, model):
    assert "100/h" in run("serve", model, "--port", 0, "--capacity", 100, code=2).err
    assert "--port takes" in run("serve", model, "--port", 70000, code=2).err
    assert "not a decision log" in run("serve", model, "--port", 0, "--log", model, code=2).err
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "in use" in run("serve", model, "--port", taken.getsockname()[1], code=2).err
