"""One request of each kind, for a time when the database cannot serve it."""

import time
from concurrent.futures import ThreadPoolExecutor

import httpx2

from tests.approvals.steps import event, post_json
from tests.faults.flows import document
from tests.faults.forms import Person
from tests.support.loopback import wait_until


class Probes:
    def __init__(self, rig, report):
        self.rig, self.report, self.login = rig, report, rig.login()
        person = Person(rig, "alice")
        self._probes = {
            "refresh": lambda: rig.refresh(self.login),
            "client credentials": self.issue,
            "device authorization": lambda: rig.post("/oauth2/device/auth"),
            "management": lambda: rig.manage("PUT", f"/accounts/a{time.monotonic_ns()}", {}),
            "usage": lambda: post_json(rig, "/oauth2/usage", {"events": [event(self.login, "kv:write")]}),
            "introspection": lambda: rig.post("/oauth2/introspect", "api", token=self.login["access_token"]),
            "page": lambda: person.http.get("/connections"),
            "list": lambda: rig.manage("GET", "/users"),
            "readiness": lambda: rig.http.get("/readyz"),
        }

    def issue(self):
        return self.rig.token("client_credentials", "ci")

    def send_all(self):
        """All at once. For each: its status and whether it says when to retry, and the seconds it took."""
        with ThreadPoolExecutor(len(self._probes)) as pool:
            return dict(zip(self._probes, pool.map(_timed, self._probes.values()), strict=True))

    def expect_503(self, state, within, or_done=False):
        """`or_done` also allows success: reads need no space, and a write may find some."""
        allowed = [(503, True), (200, False)] if or_done else [(503, True)]
        for name, (answer, seconds) in self.send_all().items():
            prompt = answer in allowed and seconds < within
            self.report.expect(prompt, f"{name} while {state}: {answer} after {seconds:.1f} s")
            self._note(f"slowest answer while {state}, ms", seconds)

    def expect_recovery(self):
        """The login that was refused a refresh is still good."""
        started = time.monotonic()
        wait_until(lambda: self.issue().status_code == 200, "service to resume")
        self._note("slowest recovery, ms", time.monotonic() - started)
        self.login = document(self.rig.refresh(self.login))

    def _note(self, figure, seconds):
        self.report.figures[figure] = max(self.report.figures.get(figure, 0), round(seconds * 1000))


def _timed(send):
    started = time.monotonic()
    try:
        reply = send()
    except httpx2.TransportError as error:
        return repr(error), time.monotonic() - started
    return (reply.status_code, "Retry-After" in reply.headers), time.monotonic() - started
