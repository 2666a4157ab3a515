"""What a user of lifetimes would write in place of `regulars score LOG --model MODEL`."""

import sys

import lifetimes
import pandas as pd
from lifetimes.utils import summary_data_from_transaction_data

HORIZON_WEEKS = 52
FITTERS = {"bg-nbd": lifetimes.BetaGeoFitter, "pareto-nbd": lifetimes.ParetoNBDFitter}


def main(path: str, model: str) -> None:
    log = pd.read_csv(path, parse_dates=["timestamp"])
    table = summary_data_from_transaction_data(log, "customer_id", "timestamp", "amount")
    table[["recency", "T"]] /= 7
    columns = ["frequency", "recency", "T"]
    history = [table[column] for column in columns]

    # Weighting equal rows is the library's own way to fit a large log quickly.
    distinct = table.groupby(columns).size().reset_index(name="weight")
    visits = FITTERS[model]().fit(*(distinct[c] for c in columns), weights=distinct["weight"])
    repeaters = table[(table["frequency"] > 0) & (table["monetary_value"] > 0)]
    spend = lifetimes.GammaGammaFitter().fit(repeaters["frequency"], repeaters["monetary_value"])

    table["p_dormant"] = 1 - visits.conditional_probability_alive(*history)
    table["expected_visits"] = visits.predict(HORIZON_WEEKS, *history)
    table["clv"] = table["expected_visits"] * spend.conditional_expected_average_profit(
        table["frequency"], table["monetary_value"]
    )
    table.to_csv(sys.stdout)


if __name__ == "__main__":
    main(*sys.argv[1:])
