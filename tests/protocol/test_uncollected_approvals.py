"""A client can sit on an approved code for minutes. What the person takes back meanwhile stays gone."""

import pytest

from tests.approvals.steps import trim
from tests.support.site import scopes

with_or_without_proof = pytest.mark.parametrize("prove", [True, False])


def approved(site, tokens, scope, **choices):
    started = site.start_device(scope, grant_id=tokens["grant_id"])
    site.approve(started["user_code"], **choices)
    return started


def collect(site, started, tokens, prove=True):
    return site.poll(started, existing_grant=tokens["refresh_token"] if prove else None).json()


@with_or_without_proof
def test_revoking_a_connection_voids_an_approval_to_extend_it(site, prove):
    first = site.login("kv:write")
    waiting = approved(site, first, "kv:write d1:read")
    site.revoke(first["refresh_token"])
    assert collect(site, waiting, first, prove)["error"] == "invalid_grant"


@with_or_without_proof
def test_a_removed_read_stays_removed_and_takes_a_newly_approved_write_with_it(site, prove):
    first = site.login("kv:read d1:read")
    waiting = approved(site, first, "kv:write d1:read")
    trim(site, first, "kv:read")
    assert scopes(site.introspect(collect(site, waiting, first, prove))) == {"d1:read"}


def test_a_spare_approval_does_not_bring_back_a_removed_scope(site):
    first = site.login("d1:read")
    one, spare = approved(site, first, "kv:read"), approved(site, first, "kv:read")
    second = collect(site, one, first)
    trim(site, second, "kv:read")
    assert scopes(site.introspect(collect(site, spare, second))) == {"d1:read"}


@with_or_without_proof
def test_an_earlier_approval_does_not_undo_a_shorter_life(site, prove):
    first = site.login("d1:read")
    waiting = approved(site, first, "kv:read")
    approved(site, first, "d1:read", lasts=3600)
    tokens = collect(site, waiting, first, prove)
    site.clock.advance(3600)
    assert site.refresh(tokens).json().get("error") == "invalid_grant"


def test_a_longer_life_begins_when_the_approval_is_collected(site):
    first = site.login("d1:read", lasts=3600)
    tokens = collect(site, approved(site, first, "kv:read", lasts=86400), first)
    site.clock.advance(3600)
    assert site.refresh(tokens).status_code == 200


@pytest.mark.parametrize("lasts", [None, 3600])
def test_an_earlier_approval_does_not_undo_a_longer_life(site, lasts):
    first = site.login("d1:read", lasts=8 * 3600)
    waiting = approved(site, first, "kv:read", lasts=lasts)
    longer = collect(site, approved(site, first, "dns:read", lasts=86400), first)
    tokens = collect(site, waiting, longer)
    site.clock.advance(86399)
    assert site.refresh(tokens).status_code == 200
