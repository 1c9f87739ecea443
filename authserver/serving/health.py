"""Probes for a supervisor or load balancer."""

from authserver.oauth.http import Call, Reply, Route


def alive(call: Call) -> Reply:
    return Reply.json({"status": "ok"})


def ready(call: Call) -> Reply:
    with call.server.db.read() as tx:
        call.server.catalogues.current(tx)
    return Reply.json({"status": "ok"})


ROUTES = [Route("/healthz", ("GET", "HEAD"), alive), Route("/readyz", ("GET", "HEAD"), ready)]
