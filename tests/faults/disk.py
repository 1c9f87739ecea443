"""The disk fills up under mixed load. It is a small tmpfs, which bubblewrap mounts for this run alone."""

import errno
import json
import os
import subprocess
import sys
import tempfile
from dataclasses import asdict
from pathlib import Path

from tests.faults.load import LIFETIMES, Load
from tests.faults.outages import PROMPT_SECONDS
from tests.faults.probes import Probes
from tests.faults.report import Report
from tests.faults.rig import family, running
from tests.support.loopback import ROOT, wait_until

DISK_BYTES = 128 << 20


def run(database, fills):
    with tempfile.TemporaryDirectory(prefix="authserver-disk-") as disk:
        command = ["bwrap", "--dev-bind", "/", "/", "--die-with-parent"]
        command += ["--perms", "1777", "--size", str(DISK_BYTES), "--tmpfs", disk]
        command += [sys.executable, "-m", __name__, database, str(fills), disk]
        inside = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    return Report(failures=[inside.stderr]) if inside.returncode else Report(**json.loads(inside.stdout))


def _fill(path):
    with open(path, "ab", buffering=0) as filler:
        try:
            for _ in range(DISK_BYTES >> 16):
                filler.write(bytes(1 << 16))
        except OSError as error:
            if error.errno != errno.ENOSPC:
                raise


def _run_inside(database, fills, disk):
    report, filler = Report({"fills": fills}), Path(disk, "filler")
    assert os.path.ismount(disk)
    with running(database, fsync=True, data=disk, lifetimes=LIFETIMES) as rig:
        load, probes, processes = Load(rig), Probes(rig, report), family(rig.process.pid)
        for _ in range(fills):
            with load.running():
                _fill(filler)
                # A database goes on until the files that it has are full too.
                wait_until(lambda: any(probes.issue().status_code == 503 for _ in range(50)), "a 503")
                probes.expect_503("the disk is full", PROMPT_SECONDS, or_done=True)
                filler.unlink()
                probes.expect_recovery()
            load.check()
        load.finish(report)
        report.expect(family(rig.process.pid) == processes, "a worker was replaced")
    return report


if __name__ == "__main__":
    print(json.dumps(asdict(_run_inside(sys.argv[1], int(sys.argv[2]), sys.argv[3]))))
