"""How long `authserver token` takes, beside importing the server. The target is under a third.

    python -m benchmarks.cli_start [--runs N]

Each figure is a whole process, from start to exit, with a fresh token in the credentials file.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from authserver.client.credentials import CredentialsFile, Login

TOKEN = "as_at_benchmark"
TARGET = 1 / 3
COMMANDS = {
    "python alone": (["-c", "pass"], ""),
    "authserver token": (["-m", "authserver", "token"], f"{TOKEN}\n"),
    "import the server": (["-c", "import authserver.serving.app"], ""),
}


def seconds(arguments, expected):
    start = time.perf_counter()
    output = subprocess.check_output([sys.executable, *arguments], text=True)
    elapsed = time.perf_counter() - start
    if output != expected:
        raise SystemExit(f"{' '.join(arguments)} printed {output!r}")
    return elapsed


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--runs", type=int, default=15)
    runs = parser.parse_args().runs
    with tempfile.TemporaryDirectory() as home:
        for name in [name for name in os.environ if name.startswith("AUTHSERVER_")]:
            del os.environ[name]
        # The default path, so that finding it is measured too.
        os.environ.update(HOME=home, XDG_CONFIG_HOME=str(Path(home, ".config")))
        file = CredentialsFile()
        login = Login(
            "http://127.0.0.1", "cli", None, "con_1", "device", int(time.time()) + 86400, TOKEN, None
        )
        with file.locked():
            file.put(login.key, login)
        # The commands take turns, so that drift falls on all alike. The first round only warms caches.
        rounds = [[seconds(*command) for command in COMMANDS.values()] for _ in range(runs + 1)][1:]
    medians = dict(zip(COMMANDS, map(statistics.median, zip(*rounds, strict=True)), strict=True))
    for name, median in medians.items():
        print(f"{name:<20}{median * 1000:6.0f} ms   (median of {runs})")
    ratio = medians["authserver token"] / medians["import the server"]
    verdict = "met" if ratio < TARGET else "MISSED"
    print(f"{'ratio':<20}{ratio:6.2f}      (target: under {TARGET:.2f}; {verdict})")


if __name__ == "__main__":
    main()
