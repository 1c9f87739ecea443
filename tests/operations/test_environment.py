import pytest

from authserver.admin.installation import install
from authserver.errors import UserError
from authserver.keyfile import new_key
from authserver.server import Server
from authserver.settings import load_settings

FILE = """
issuer = "https://auth.example.com"
[login.upstream.my-idp]
title = "Ours"
issuer = "https://idp.example.com"
client_id = "authserver"
rules = [{everyone = true, role = "viewer"}]
"""


@pytest.fixture
def load(tmp_path):
    def load(file=FILE, **variables):
        (tmp_path / "authserver.toml").write_text(file)
        environ = {f"AUTHSERVER_{name}": value for name, value in variables.items()}
        return load_settings(tmp_path / "authserver.toml", environ)

    return load


def test_any_key_can_come_from_the_environment(load):
    key = new_key()
    settings = load(
        KEY=key + "\r\n",
        LOGIN__UPSTREAM__MY_IDP__CLIENT_SECRET="0123",
        LOGIN__PASSWORDS="false",
        LIFETIMES__ACCESS_TOKEN=" 60 ",
        LIMITS__SIGN_IN_PER_USER="{count = 3, seconds = 9}",
        OPERATIONS__TRUSTED_PROXIES='["10.0.0.0/8"]',
    )
    assert settings.login.upstream["my-idp"].client_secret == "0123"
    assert (settings.login.passwords, settings.lifetimes.access_token) == (False, 60)
    assert settings.limits.sign_in_per_user.count == 3
    assert str(settings.operations.trusted_proxies[0]) == "10.0.0.0/8"
    assert Server.open(settings).keyring.mac("test") == Server.open(load(KEY=key)).keyring.mac("test")
    assert key not in repr(settings)


def test_a_key_from_openssl_is_the_same_key_in_either_alphabet(load):
    standard, url_safe = (Server.open(load(KEY=it + "A" * 41 + "=")).keyring for it in ("+/", "-_"))
    assert standard.decrypt(url_safe.encrypt("text")) == "text"


def test_the_client_librarys_variables_do_not_change_the_server(load):
    theirs = {
        "ISSUER": "https://other.example.com",
        "TOKEN": "x",
        "CLIENT_ID": "x",
        "RESOURCE": "",
        "CONFIG": "x",
    }
    assert load(**theirs) == load()
    assert load("", **theirs).issuer == "https://other.example.com"


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("DATABASE_URL", "", "is empty"),
        ("KEY", "hunter2", "what a key file holds"),
        ("OPERATIONS__LOG_LEVLE", "info", 'Did you mean "log_level"'),
        ("OPERATIONS__TRUSTED_PROXIES", '["0.0.0.0/0"]', "would let anyone"),
        ("ISSUER__X", "hunter2", "not a table"),
    ],
)
def test_a_bad_variable_is_named_without_its_value(load, name, value, cause):
    with pytest.raises(UserError, match=f"AUTHSERVER_{name}.*{cause}") as raised:
        load(**{name: value})
    assert "hunter2" not in str(raised.value)


def test_commands_follow_the_environment_but_a_new_installation_does_not(make_site, monkeypatch, tmp_path):
    site = make_site()
    monkeypatch.setenv("AUTHSERVER_DATABASE_URL", f"sqlite:///{tmp_path}/elsewhere.db")
    install(tmp_path / "new", "http://127.0.0.1:8000").db.close()
    assert "elsewhere.db: there is no database" in site.run("user", "list").output
