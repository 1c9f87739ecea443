"""The runs can fail: each verdict is shown the fault that it looks for."""

import pytest

from tests.faults import soak
from tests.faults.junk import Request
from tests.faults.load import Client
from tests.faults.malformed import Answer, problem_with
from tests.faults.report import Report

TOKEN = b'{"access_token":"as_at_' + b"A" * 43 + b'"}'


@pytest.mark.parametrize(
    ("invalid", "answer", "fails"),
    [
        (False, Answer(500, b""), True),
        (False, Answer(503, b""), True),
        (False, None, True),
        (True, Answer(200, TOKEN), True),
        (True, Answer(200, b'{"active":true}'), True),
        (False, Answer(200, TOKEN), False),
        (True, Answer(400, b"{}"), False),
    ],
)
def test_a_server_error_or_an_unearned_token_is_a_failure(invalid, answer, fails):
    assert bool(problem_with(Request("POST", "/", invalid=invalid), answer)) == fails


@pytest.mark.parametrize(("leak", "rows", "failures"), [(0, 0, 0), (0.1, 0, 1), (0, 1, 1)])
def test_steady_growth_fails_the_soak(leak, rows, failures):
    report = Report()
    soak.judge(report, [(100 + leak * at, {"codes": 5 + rows * at}) for at in range(200)])
    assert len(report.failures) == failures


def test_the_ledger_notices_a_lost_token_and_a_lost_revocation(make_site):
    site = make_site().seed()
    client = Client(site, seed=0)
    client.live.add("as_at_" + "A" * 43)
    client.revoked.add(site.login()["access_token"])
    client.check(everything=True)
    assert sorted(client.failures) == [
        "an acknowledged revocation was lost",
        "an acknowledged token was lost",
    ]
