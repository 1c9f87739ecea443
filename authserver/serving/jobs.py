"""Work that each worker does in the background."""

import logging
import threading
import time
from collections.abc import Callable

from authserver.errors import Unavailable
from authserver.oauth.evidence.recording import log_reads
from authserver.server import Server

log = logging.getLogger(__name__)


def start_jobs(server: Server) -> None:
    _every(2, "last use", server.last_use.flush)
    _every(60, "reads", lambda: log_reads(server))


def _every(seconds: float, name: str, job: Callable[[], object]) -> None:
    def repeat() -> None:
        while True:
            time.sleep(seconds)
            try:
                job()
            except Unavailable:
                log.warning("the %s job waits for the database", name)
            except Exception:
                log.exception("the %s job failed", name)

    threading.Thread(target=repeat, name=name, daemon=True).start()
