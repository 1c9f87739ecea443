"""Two nodes on one PostgreSQL behind nginx, which sends each request to the other node than the last."""

import signal
import subprocess
from collections import Counter
from contextlib import ExitStack, contextmanager
from itertools import pairwise

from tests.faults.flows import FLOWS, document, is_active
from tests.faults.forms import accepted
from tests.faults.report import Report
from tests.faults.rig import running
from tests.support.loopback import free_port, is_listening, stop_process, wait_until

_NGINX = """
daemon off; master_process off; pid nginx.pid; error_log stderr; events {{}}
http {{
  access_log off;
  client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
  upstream nodes {{ server 127.0.0.1:{0}; server 127.0.0.1:{1}; keepalive 8; }}
  server {{
    listen 127.0.0.1:{2};
    location / {{
      proxy_pass http://nodes;
      proxy_next_upstream off;
      proxy_http_version 1.1;
      proxy_set_header Connection "";
      proxy_set_header X-Forwarded-For $remote_addr;
      add_header X-Node $upstream_addr always;
    }}
  }}
}}
"""


@contextmanager
def nginx(directory, nodes, port):
    (directory / "nginx.conf").write_text(_NGINX.format(*(node.port for node in nodes), port))
    process = subprocess.Popen(["nginx", "-p", directory, "-c", "nginx.conf"], start_new_session=True)
    try:
        wait_until(lambda: process.poll() is not None or is_listening(port), "nginx to start")
        yield
    finally:
        stop_process(process, signal.SIGKILL)


def _service_token(rig):
    token = document(rig.token("client_credentials", "ci"))["access_token"]
    return token, lambda: rig.revoke(token, "ci")


def _connection(rig):
    tokens = rig.login("kv:read")
    return tokens["access_token"], lambda: rig.revoke(tokens["refresh_token"])


def _task_by_the_operator(rig):
    tokens = rig.login("kv:read")
    task = document(rig.exchange(tokens["access_token"]))["access_token"]
    return task, lambda: rig.manage("DELETE", f"/connections/{tokens['grant_id']}")


# An odd number, so that each kind meets both directions.
_TRIALS = (_connection, _task_by_the_operator, *[_service_token] * 19)


def run(database, trials):
    report, port, route = Report(), free_port(), []
    with ExitStack() as stack:
        proxies = {"trusted_proxies": ["127.0.0.1"]}
        rig = stack.enter_context(running(database, front_port=port, operations=proxies))
        other = rig.another_node()
        stack.callback(other.close)
        stack.enter_context(nginx(rig.directory, (rig, other), port))
        rig.http.close()
        rig.address, rig.watchers = (
            f"http://127.0.0.1:{port}",
            [lambda it: route.append(it.headers["X-Node"])],
        )
        rig.http = rig.new_http()

        def next_goes_to(number):
            if len(route) % 2 != number % 2:
                rig.http.get("/healthz")

        for flow in FLOWS:
            for first in (0, 1):
                next_goes_to(first)
                flow(rig)
        steps, stale, revoked_on = len(route), 0, Counter()
        for number in range(trials):
            token, revoke = _TRIALS[number % len(_TRIALS)](rig)
            next_goes_to(number)
            # The node that will be asked has just said yes, so a cache there would show.
            report.expect(is_active(rig, token), "a new token was not active")
            revoked_on[accepted(revoke()).headers["X-Node"]] += 1
            stale += is_active(rig, token)
        report.failures += rig.logged_errors() + other.logged_errors()
    report.expect(all(one != following for one, following in pairwise(route)), "nginx did not alternate")
    report.expect(not stale, f"{stale} stale answers")
    report.figures = {
        "flows, each from both nodes": len(FLOWS),
        "requests in them": steps,
        "trials": trials,
        "revocations on each node": sorted(revoked_on.values()),
        "stale answers": stale,
    }
    return report
