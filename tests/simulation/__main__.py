"""`scripts/simulate`"""

import argparse
import sys
import time
import traceback
from concurrent.futures import ProcessPoolExecutor
from functools import partial

from tests.simulation.trial import Trial


def attempt(checked, seed):
    try:
        return Trial(seed, checked=checked).run(), ""
    except Exception as error:
        place = traceback.extract_tb(error.__traceback__)[-1]
        return 0, f"seed {seed}: {place.name}: {str(error).partition(chr(10))[0] or place.line}"


def main():
    parser = argparse.ArgumentParser(
        prog="scripts/simulate", description="Run the core against random faults."
    )
    parser.add_argument("runs", nargs="?", type=int, default=1000)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--jobs", type=int, help="processes; by default one per core")
    parser.add_argument("--quick", action="store_true", help="check the promises, but not the invariants")
    parser.add_argument("--replay", type=int, metavar="SEED", help="print every frame of one run")
    options = parser.parse_args()
    if options.replay is not None:
        Trial(options.replay, verbose=True).run()
        return
    began, frames, failures = time.monotonic(), 0, 0
    with ProcessPoolExecutor(options.jobs) as pool:
        for count, failure in pool.map(
            partial(attempt, not options.quick),
            range(options.first, options.first + options.runs),
            chunksize=10,
        ):
            frames, failures = frames + count, failures + bool(failure)
            if failure:
                print(failure, flush=True)
    print(f"{options.runs:,} runs, {frames:,} frames, {failures} failed, {time.monotonic() - began:.0f} s")
    sys.exit(bool(failures))


if __name__ == "__main__":
    main()
