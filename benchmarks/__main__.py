"""Prints the tables of docs/benchmarks.md. Run it on an idle machine."""

import argparse
import re
from tempfile import TemporaryDirectory

from benchmarks import (
    challenger,
    comparison,
    counterfactuals,
    fairness,
    large_result,
    live,
    model_kinds,
    packs,
    scale,
    service,
    sharing,
    storage,
    weak_spots,
    whole_table,
    wide,
)
from benchmarks.timing import machine
from tests.service.server import Server

# A suite takes a running server, and a function that says from a row's title whether to measure it.
SUITES = {
    suite.__name__: suite
    for suite in (
        comparison.models,
        model_kinds.kinds,
        comparison.methods,
        whole_table.whole_table,
        whole_table.million_cases,
        live.live,
        counterfactuals.proofs,
        counterfactuals.searches,
        weak_spots.weak_spots,
        fairness.fairness,
        packs.packs,
        scale.cold,
        scale.million,
        wide.wide,
        wide.wide_trees,
        service.responses,
        service.memory,
        sharing.sharing,
        sharing.estimates,
        sharing.hopeless,
        large_result.large,
        storage.storage,
        challenger.challenger,
    )
}


def main():
    suites = "\n".join(f"  {name:15}{suite.__doc__}" for name, suite in SUITES.items())
    parser = argparse.ArgumentParser(description=__doc__, epilog=suites, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help="by default, all of those below")
    parser.add_argument("--only", default="", metavar="PATTERN", help="rows whose subject and method match")
    options = parser.parse_args()
    for name in options.suites:
        if name not in SUITES:
            parser.error(f"no suite is called {name}")
    is_wanted = re.compile(options.only, re.IGNORECASE).search

    print(machine())
    with TemporaryDirectory() as folder, Server(folder, demo=True, log_level="warning") as server:
        for name in options.suites or SUITES:
            SUITES[name](server, is_wanted)


if __name__ == "__main__":
    main()
