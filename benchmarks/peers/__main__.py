"""The registry beside FastMCP, nginx and, on request, ContextForge. Needs Linux, two cores, nginx and Postgres."""

import argparse
import gc
import os
import tempfile
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

import uvloop

from benchmarks.peers import scenarios
from benchmarks.peers.calls import ROWS, TITLE, calls
from benchmarks.peers.database import database
from benchmarks.peers.load import Figures
from benchmarks.peers.plot import plot
from benchmarks.peers.servers import LOAD_CORE, Bench
from tests.support.postgres import TemporaryPostgres

USUAL = [calls, scenarios.lists, scenarios.scale, scenarios.interference, database]
SCENARIOS = {scenario.__name__: scenario for scenario in [*USUAL, scenarios.contextforge]}


def show(title: str, contenders: dict[str, Figures] | dict[str, dict[str, float]]) -> None:
    """A Markdown table. The ratio is of the first column, to the first row's."""
    rows = {name: each._asdict() if isinstance(each, Figures) else each for name, each in contenders.items()}
    columns = list(next(iter(rows.values())))
    base = next(iter(rows.values()))[columns[0]]
    print(f"\n| {title} | ratio | {' | '.join(columns)} |\n|---|{'--:|' * (len(columns) + 1)}")
    for name, row in rows.items():
        cells = [f"{value:,.0f}" if value >= 100 else f"{value:.3g}" for value in row.values()]
        print(f"| {name} | {row[columns[0]] / base:.2f} | {' | '.join(cells)} |", flush=True)


async def run(options: argparse.Namespace) -> None:
    chosen = SCENARIOS | {"calls": partial(calls, rows=options.rows, rounds=options.rounds)}
    with closing(TemporaryPostgres(durable=True)) as postgres:
        for name in options.scenario or [scenario.__name__ for scenario in USUAL]:
            with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
                async for title, rows in chosen[name](Bench(stack, Path(folder), postgres), options.seconds):
                    show(title, rows)
                    if options.plot and title == TITLE:
                        options.plot.write_text(plot({name: row["rate"] for name, row in rows.items()}))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.peers", description=__doc__)
    parser.add_argument(
        "scenario", nargs="*", help=f"any of {', '.join(SCENARIOS)}; by default all but the last"
    )
    parser.add_argument("--seconds", type=float, default=4, help="the length of one round")
    parser.add_argument("--rounds", type=int, default=3, help="how many rounds of calls")
    parser.add_argument(
        "--rows", nargs="+", choices=ROWS, default=ROWS, help="the calls to measure beside the plain read"
    )
    parser.add_argument("--plot", type=Path, help="write the rates of calls to this SVG file")
    options = parser.parse_args()
    if unknown := set(options.scenario) - SCENARIOS.keys():
        parser.error(f"no such scenario: {', '.join(unknown)}")
    os.sched_setaffinity(0, {LOAD_CORE})
    # The generator's own collections would show as the servers' latency.
    gc.freeze()
    gc.set_threshold(1_000_000)
    uvloop.run(run(options))


if __name__ == "__main__":
    main()
