"""`make bench`. Name parts to run only those: make bench ARGS="sqlite --tokens 10000"."""

import shutil

import click

from benchmarks import throughput
from benchmarks.disturbance import disturbance
from benchmarks.load import LOAD_CORE, SERVER_CORE
from tests.support.loopback import NODE_MODULES

PARTS = {it.__name__: it for it in (throughput.sqlite, throughput.postgresql, throughput.sizes, disturbance)}


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
@click.option("--tokens", type=click.IntRange(1000), default=100_000, show_default=True)
@click.option("--rounds", type=click.IntRange(1, 8), default=5, show_default=True)
@click.option("--seconds", type=click.IntRange(1, 60), default=4, show_default=True, help="For each round.")
def main(parts: tuple[str, ...], tokens: int, rounds: int, seconds: int) -> None:
    if not shutil.which("wrk") or not (NODE_MODULES / "oidc-provider").exists() or SERVER_CORE == LOAD_CORE:
        raise click.ClickException("The benchmarks need Linux with two cores, wrk, and Node 22.19 or newer.")
    plan = throughput.Plan(tokens, rounds, seconds)
    for name in parts or PARTS:
        PARTS[name](plan)


main()
