"""Fits Pareto/NBD to a table of frequency, recency and T, and prints the result with its CPU time."""

import json
import sys
import time

import lifetimes
import pandas as pd


def main(path: str) -> None:
    table = pd.read_csv(path)
    columns = list(table.columns)
    started = time.process_time()
    # Weighting equal rows is the library's own way to fit a large log quickly.
    distinct = table.groupby(columns).size().reset_index(name="weight")
    fit = lifetimes.ParetoNBDFitter().fit(
        *(distinct[c] for c in columns), weights=distinct["weight"]
    )
    print(json.dumps({**fit.params_.to_dict(), "seconds": time.process_time() - started}))


if __name__ == "__main__":
    main(sys.argv[1])
