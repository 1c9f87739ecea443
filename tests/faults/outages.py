"""PostgreSQL crashes, stops or hangs under mixed load. The server answers 503 and is never restarted."""

import os
import signal
from contextlib import contextmanager, suppress

from tests.faults.load import LIFETIMES, Load
from tests.faults.probes import Probes
from tests.faults.report import Report
from tests.faults.rig import family, running

PROMPT_SECONDS = 3
# Silence looks like a wait for a lock, which may last five seconds.
HUNG_SECONDS = 10


@contextmanager
def hung(cluster):
    """Its sockets stay open and the kernel still accepts connections, but nothing answers."""
    postmaster = int((cluster.directory / "data" / "postmaster.pid").read_text().split()[0])
    os.kill(postmaster, signal.SIGSTOP)
    try:
        _signal(family(postmaster), signal.SIGSTOP)
        yield
    finally:
        _signal(family(postmaster), signal.SIGCONT)


def _signal(processes, number):
    for pid in processes:
        with suppress(ProcessLookupError):
            os.kill(pid, number)


def run(database, restarts):
    hangs = (restarts + 4) // 5
    report = Report({"restarts": restarts, "hangs": hangs})
    with running(database, fsync=True, lifetimes=LIFETIMES) as rig:
        load, probes, processes = Load(rig), Probes(rig, report), family(rig.process.pid)
        for number in range(restarts):
            with load.running():
                # "immediate" writes no checkpoint, so the next start is a recovery from a crash.
                rig.cluster.stop("fast" if number % 3 == 2 else "immediate")
                probes.expect_503("down", PROMPT_SECONDS)
                report.expect(rig.http.get("/healthz").status_code == 200, "/healthz followed the database")
                rig.cluster.start()
                probes.expect_recovery()
            load.check()
        for _ in range(hangs):
            with load.running():
                # So that there are open connections to hang on. A new one has a time limit of its own.
                probes.send_all()
                with hung(rig.cluster):
                    probes.expect_503("hung", HUNG_SECONDS)
                probes.expect_recovery()
            load.check()
        load.finish(report)
        report.expect(family(rig.process.pid) == processes, "a worker was replaced")
    return report
