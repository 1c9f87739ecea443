"""The key file is the one thing that a backup of the database cannot bring back."""

import errno
import os
import stat

import pytest

from authserver.errors import UserError
from authserver.keyfile import Keys, read_key_file, write_key_file
from authserver.keyring import Keyring


@pytest.fixture
def path(tmp_path):
    write_key_file(tmp_path / "authserver.key", Keys())
    return tmp_path / "authserver.key"


def test_a_rotation_leaves_the_file_readable_by_those_who_could_read_it(path):
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    group = 54321 if os.geteuid() == 0 else max([os.getegid(), *os.getgroups()])
    os.chown(path, -1, group)
    path.chmod(0o640)
    write_key_file(path, Keys())
    assert (path.stat().st_gid, stat.S_IMODE(path.stat().st_mode)) == (group, 0o640)


def test_a_new_key_is_never_open_to_everyone(path):
    path.chmod(0o644)
    write_key_file(path, Keys())
    assert stat.S_IMODE(path.stat().st_mode) == 0o640


def test_a_failed_write_keeps_the_file_and_leaves_no_copy_of_the_keys(path, monkeypatch):
    def busy(*_):
        raise OSError(errno.EBUSY, "It is a mount point")

    before = read_key_file(path)
    monkeypatch.setattr(os, "replace", busy)
    with pytest.raises(UserError, match="mount point"):
        write_key_file(path, Keys(older=(before.in_use,)))
    assert (list(path.parent.iterdir()), read_key_file(path)) == ([path], before)


def test_a_file_that_goes_bad_leaves_the_keys_in_use_and_is_logged_once(path, caplog):
    keyring, first = Keyring.load(path), read_key_file(path).in_use
    sealed = keyring.encrypt("secret")
    path.write_text(first[:20])
    assert [keyring.decrypt(sealed) for _ in range(3)] == ["secret"] * 3
    assert caplog.text.count(str(path)) == 1 and first[:20] not in caplog.text
    write_key_file(path, Keys(older=(first,)))
    assert len(keyring.macs("test")) == 2


@pytest.mark.parametrize("settings", ["[login]\ntime_to_finish = 1800\n[approvals]\nrequest_seconds = 1", ""])
def test_the_old_key_stays_for_as_long_as_a_sign_in_or_an_approval_may_take(make_site, monkeypatch, settings):
    site = make_site(settings=settings)
    monkeypatch.setattr("authserver.server.Server.open", lambda settings: site.server)
    site.run("keys", "rotate-server")
    site.clock.advance(900)
    assert "Wait, or pass --force" in site.run("keys", "retire-server").output
    site.clock.advance(1800)
    assert "dropped" in site.run("keys", "retire-server").output
