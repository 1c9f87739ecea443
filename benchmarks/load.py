"""Drives a server with wrk, on the core that the server does not have."""

import base64
import os
import statistics
import subprocess
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

SERVER_CORE, LOAD_CORE = min(os.sched_getaffinity(0)), max(os.sched_getaffinity(0))
CONNECTIONS = 16
SCRIPTS = Path(__file__).parent / "wrk"


@dataclass(frozen=True)
class Work:
    url: str
    path: str
    body: str
    expected: tuple[str, ...]
    credentials: tuple[str, str] | None = None
    tokens: Callable[[], Path] | None = None
    """Gives the file for one round. Each body ends with a token from it."""
    rotate: bool = False


@dataclass(frozen=True)
class Result:
    rate: float
    median_ms: float
    p99_ms: float

    def __str__(self) -> str:
        return f"{self.rate:8,.0f}/s   median {self.median_ms:6.2f} ms   p99 {self.p99_ms:6.2f} ms"


def on_core(core: int) -> list[str]:
    return ["taskset", "--cpu-list", str(core)]


def wrk(url: str, script: str, connections: int, seconds: int, *arguments: object) -> list[str]:
    options = ["-t1", f"-c{connections}", f"-d{seconds}s", "--timeout", "10s", "-s", str(SCRIPTS / script)]
    return [*on_core(LOAD_CORE), "wrk", *options, url, "--", *map(str, arguments)]


def run(work: Work, seconds: int) -> Result:
    """Raises if even one reply is wrong."""
    basic = (
        f"Basic {base64.b64encode(':'.join(work.credentials).encode()).decode()}" if work.credentials else "-"
    )
    arguments = [
        work.path,
        basic,
        work.body,
        work.tokens() if work.tokens else "-",
        "rotate" if work.rotate else "random",
    ]
    command = wrk(work.url, "load.lua", CONNECTIONS, seconds, *arguments, *work.expected)
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    *numbers, example = output.partition("RESULT ")[2].split(" ", 5)
    requests, microseconds, median, p99, wrong = map(int, numbers)
    if wrong or not requests:
        raise SystemExit(
            f"{work.url}{work.path}: {wrong} of {requests} replies were wrong or missing: {example}"
        )
    return Result(requests / microseconds * 1e6, median / 1000, p99 / 1000)


def medians(results: list[Result]) -> Result:
    return Result(
        *(statistics.median(getattr(it, name) for it in results) for name in ("rate", "median_ms", "p99_ms"))
    )


def alternate(works: Mapping[str, Work], rounds: int, seconds: int) -> dict[str, Result]:
    """Each takes its turn in every round, after a warm-up, so that a noisy moment hits them alike."""
    for work in works.values():
        run(work, seconds)
    results = [{name: run(work, seconds) for name, work in works.items()} for _ in range(rounds)]
    summary = {name: medians([each[name] for each in results]) for name in works}
    for name, result in summary.items():
        rates = [each[name].rate for each in results]
        print(f"  {name:<28}{result}   rounds {min(rates):,.0f} to {max(rates):,.0f}", flush=True)
    return summary
