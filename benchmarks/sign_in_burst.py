"""What a burst of password sign-ins does to introspection and memory. Linux only.

    python -m benchmarks.sign_in_burst [--seconds N] [--senders N]

One production worker on SQLite, on loopback. The limit for each address is lifted, so the flood stands for
one that comes from many addresses. A flood of plain page views shows what any requests would cost.
"""

import argparse
import re
import secrets
import tempfile
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median
from time import perf_counter

from tests.support.pages import hidden_fields
from tests.support.site import PASSWORD, Site

NO_ADDRESS_LIMIT = "[limits]\nsign_in_per_address = { count = 1000000000, seconds = 300 }\n"
TEAM = 10


def at_the_form(site):
    http = site.new_http()
    return http, hidden_fields(http.get("/login"))["csrf_token"]


def sign_in(form, username):
    http, token = form
    return http.post("/login", data={"csrf_token": token, "username": username, "password": PASSWORD})


def peak_megabytes(site):
    main = site.process.pid
    children = Path(f"/proc/{main}/task/{main}/children").read_text().split()
    statuses = [Path(f"/proc/{pid}/status").read_text() for pid in children]
    return max(int(re.search(r"VmHWM:\s+(\d+)", status)[1]) for status in statuses) // 1024


def under_load(site, tokens, name, forms, send, seconds):
    done, times = threading.Event(), []

    def flood(form):
        statuses = Counter()
        while not done.is_set():
            statuses[send(form).status_code] += 1
        return statuses

    with ThreadPoolExecutor(len(forms) or 1) as pool:
        floods, end = pool.map(flood, forms), perf_counter() + seconds
        try:
            while (start := perf_counter()) < end:
                assert site.introspect(tokens)["active"]
                times.append((perf_counter() - start) * 1000)
        finally:
            done.set()
        print(
            f"{name:<16} introspection median {median(times):6.1f} ms, worst {max(times):6.1f} ms; "
            f"worker's peak {peak_megabytes(site)} MB; replies {dict(sum(floods, Counter()))}"
        )


def measure(site, senders, seconds):
    tokens, names = site.login("kv:read"), [site.add_user(f"user{n}").username for n in range(TEAM)]
    under_load(site, tokens, "idle", [], None, 1)
    forms = [at_the_form(site) for _ in names]
    with ThreadPoolExecutor(TEAM) as pool:
        start = perf_counter()
        signed_in = sum(reply.status_code == 303 for reply in pool.map(sign_in, forms, names))
    print(f"{signed_in} of {TEAM} people who signed in at once got in, in {perf_counter() - start:.2f} s")
    forms = [at_the_form(site) for _ in range(senders)]
    under_load(site, tokens, "page views", forms, lambda form: form[0].get("/login"), seconds)
    under_load(
        site, tokens, "wrong passwords", forms, lambda form: sign_in(form, secrets.token_hex(8)), seconds
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--seconds", type=float, default=10)
    parser.add_argument("--senders", type=int, default=32)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        site = Site(Path(directory), mode="granian", settings=NO_ADDRESS_LIMIT)
        try:
            measure(site.seed(), options.senders, options.seconds)
        finally:
            site.close()


if __name__ == "__main__":
    main()
