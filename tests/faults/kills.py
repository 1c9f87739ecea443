"""`kill -9` under mixed load loses nothing that was acknowledged."""

import random
import time

from tests.faults.flows import document
from tests.faults.load import LIFETIMES, Load
from tests.faults.report import Report
from tests.faults.rig import running


def run(database, kills):
    report, rng = Report({"kills": kills}), random.Random(1)
    with running(database, fsync=True, lifetimes=LIFETIMES) as rig:
        load, login = Load(rig), rig.login()
        for _ in range(kills):
            with load.running():
                time.sleep(rng.uniform(0, 0.3))
                # A kill seldom falls between a commit and its reply, so one reply is dropped on purpose.
                dropped = document(rig.refresh(login))
                rig.kill()
            rig.start()
            login = document(rig.refresh(login))
            report.expect(login["refresh_token"] == dropped["refresh_token"], "a retry forked the chain")
            load.check()
        load.finish(report)
        report.failures += rig.logged_errors()
    report.expect("answered 503" not in report.figures, "a 503 while the database was well")
    return report
