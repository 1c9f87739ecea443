import json
import subprocess
import sys

import pytest

from authserver.guard import Need, Refusal, Settings, evidence
from authserver.guard.sync_guard import Guard
from tests.guard.faulty_server import reply
from tests.support.loopback import ROOT, wait_until

READ = Need(("kv:read",), "GET /kv")


@pytest.fixture
def guard(faulty):
    guard = Guard(Settings(**faulty.options))
    yield guard
    guard.close()


def test_evidence_is_sent_unprompted_and_equal_events_are_counted(guard, faulty):
    caller = guard.check("Bearer token", READ)
    for _ in range(1000):
        guard.report(caller, 200)
    wait_until(lambda: sum(event["count"] for event in faulty.events) == 1000, "the evidence")
    assert len(faulty.events) < 100


def test_the_refusal_of_an_inactive_token_is_evidence_too(guard, faulty):
    faulty.behaviour["introspect"] = reply(200, {"active": False})
    with pytest.raises(Refusal):
        guard.check("Bearer old", READ, client_ip="::ffff:203.0.113.7")
    assert guard.flush(30)
    [event] = faulty.events
    assert event == {
        "token": "old",
        "outcome": "refused",
        "scope": "kv:read",
        "action": "GET /kv",
        "status": 401,
        "client_ip": "203.0.113.7",
        "count": 1,
    }


def test_in_an_outage_the_queue_is_bounded_and_made_up_tokens_do_not_crowd_out_real_use(
    guard, faulty, monkeypatch, caplog
):
    monkeypatch.setattr(evidence, "MAX_WAITING", 20)
    record, tries = faulty.behaviour["usage"], []
    faulty.behaviour["usage"] = lambda handler: tries.append(reply(503, "")(handler))
    caller = guard.check("Bearer token", READ)
    guard.report(caller, 200)
    wait_until(lambda: tries, "a first try")
    for number in range(100):
        guard.undeclared(f"Bearer made-up-{number}", "GET /")
    guard.report(caller, 201)
    faulty.behaviour["usage"] = record
    assert guard.flush(30)
    assert [event["status"] for event in faulty.events] == [200, *[403] * 10, 201]
    assert "90 uses or refusals could not be sent" in caplog.text


PROGRAM = """
import json, multiprocessing, sys
from authserver.guard import Need, Settings
from authserver.guard.sync_guard import Guard

guard = Guard(Settings(**json.loads(sys.argv[1])))
def use(action):
    guard.report(guard.check("Bearer token", Need(("kv:read",), action)), 200)
use("parent")
multiprocessing.get_context("fork").Process(target=use, args=("worker",)).start()
"""


def run_program(faulty):
    subprocess.run(
        [sys.executable, "-c", PROGRAM, json.dumps(faulty.options)], cwd=ROOT, check=True, timeout=60
    )


def test_a_process_and_its_forked_worker_each_send_their_own_evidence_before_they_exit(faulty):
    run_program(faulty)
    assert sorted((event["action"], event["count"]) for event in faulty.events) == [
        ("parent", 1),
        ("worker", 1),
    ]


def test_an_outage_does_not_keep_the_process_alive(faulty, capfd):
    faulty.behaviour["usage"] = reply(503, "")
    run_program(faulty)
    assert "could not be sent" in capfd.readouterr().err
