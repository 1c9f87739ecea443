"""Clients that work without a pause, and keep a ledger of what the server acknowledged to them."""

import copy
import random
import threading
import time
from collections import Counter
from contextlib import contextmanager

import httpx2

from tests.faults.flows import device_login, document, is_active
from tests.faults.forms import Person, Refused, accepted
from tests.support.loopback import wait_until

CLIENTS = 4
LIFETIMES = {"access_token": 3600}


class Client:
    """A token whose revocation got no answer is in neither set: it may rightly be alive or dead."""

    def __init__(self, rig, seed):
        self.rig, self.rng, self.person = copy.copy(rig), random.Random(seed), Person(rig, "alice")
        self.rig.http, self.person.rig = rig.new_http(), self.rig
        self.login, self.of_login, self.refresh_was_lost = None, [], False
        self.live, self.revoked, self.checked, self.ended = set(), set(), set(), []
        self.tally, self.failures = Counter(), []

    def step(self):
        """Returns whether it was acknowledged."""
        actions = (self.service, self.refresh, self.exchange, self.revoke_one, self.log_out)
        action = self.rng.choices(actions, (4, 4, 3, 4, 1))[0]
        action = self.log_in if self.login is None else self.refresh if self.refresh_was_lost else action
        try:
            action()
        except httpx2.TransportError:
            self.tally["without an answer"] += 1
        except Refused as refused:
            self.tally[f"answered {refused.reply.status_code}"] += 1
            if refused.reply.status_code != 503:
                self.failures.append(str(refused))
                self.login = None
        else:
            self.tally["acknowledged"] += 1
            return True
        return False

    def _hold(self, tokens):
        self.live.add(tokens["access_token"])
        self.of_login.append(tokens["access_token"])

    def log_in(self):
        self.login, self.of_login = device_login(self.person), []
        self._hold(self.login)

    def service(self):
        self.live.add(document(self.rig.token("client_credentials", "ci"))["access_token"])

    def refresh(self):
        is_retry, self.refresh_was_lost = self.refresh_was_lost, True
        self.login, self.refresh_was_lost = document(self.rig.refresh(self.login)), False
        self.tally["refreshes recovered by a retry"] += is_retry
        self._hold(self.login)

    def exchange(self):
        self._hold(document(self.rig.exchange(self.login["access_token"], expires_in=3600)))

    def revoke_one(self):
        token = document(self.rig.token("client_credentials", "ci"))["access_token"]
        accepted(self.rig.revoke(token, "ci"))
        self.revoked.add(token)

    def log_out(self):
        login, self.login = self.login, None
        self.live -= set(self.of_login)
        accepted(self.rig.revoke(login["refresh_token"]))
        self.revoked |= set(self.of_login)
        self.ended.append(login)

    def check(self, everything):
        if self.login:
            self.refresh()
        expected = {(it, True) for it in self.live} | {(it, False) for it in self.revoked}
        for token, active in expected if everything else expected - self.checked:
            if is_active(self.rig, token) != active:
                self.failures.append(f"an acknowledged {'token' if active else 'revocation'} was lost")
        self.checked = expected
        while self.ended:
            if self.rig.refresh(self.ended.pop()).json().get("error") != "invalid_grant":
                self.failures.append("a revoked refresh token was not refused")


class Load:
    def __init__(self, rig):
        self.clients = [Client(rig, seed) for seed in range(CLIENTS)]

    @property
    def tally(self):
        return sum((Counter(dict(client.tally)) for client in self.clients), Counter())

    @contextmanager
    def running(self):
        """The block starts once the load is under way."""
        stopping, before = threading.Event(), self.tally["acknowledged"]

        def work(client):
            try:
                while not stopping.is_set():
                    if not client.step():
                        time.sleep(0.02)
            except Exception as error:
                client.failures.append(repr(error))

        threads = [threading.Thread(target=work, args=(client,), daemon=True) for client in self.clients]
        for thread in threads:
            thread.start()
        try:
            wait_until(lambda: self.tally["acknowledged"] >= before + 5 * CLIENTS, "the load to get going")
            yield
        finally:
            stopping.set()
            for thread in threads:
                thread.join()

    def check(self, everything=False):
        """What was acknowledged since the last check still holds."""
        for client in self.clients:
            client.check(everything)

    def finish(self, report):
        self.check(everything=True)
        report.figures |= dict(sorted(self.tally.items()))
        report.figures["tokens checked"] = sum(len(client.live) for client in self.clients)
        report.figures["revocations checked"] = sum(len(client.revoked) for client in self.clients)
        failures = Counter(failure for client in self.clients for failure in client.failures)
        report.failures += [f"{count} times: {failure}" for failure, count in failures.items()]
        for client in self.clients:
            client.person.http.close()
            client.rig.http.close()
