"""Benchmark peer: an exactly-once Quix Streams job with four counters per key and one formula."""

import os
import sys
from datetime import date
from typing import Any

from quixstreams import Application, State


def update_totals(sale: dict[str, Any], state: State[str, Any]) -> dict[str, Any]:
    day = date.fromisoformat(sale["timestamp"][:10]).toordinal()
    first_day, last_day, visit_count, spend = state.get("totals", (day, 0, 0, 0.0))
    visit_count += day != last_day
    totals = (first_day, max(day, last_day), visit_count, spend + sale["amount"])
    state.set("totals", totals)
    visits_per_year = 365 * (0.5 + totals[2]) / (70 + totals[1] - first_day)
    return {"visits": totals[2], "spend": totals[3], "expected_visits": visits_per_year}


def main() -> None:
    app_id = os.environ["REGULARS_APP_ID"]
    app = Application(
        broker_address=os.environ["REGULARS_BROKERS"],
        consumer_group=app_id,
        auto_offset_reset="earliest",
        processing_guarantee="exactly-once",
        commit_interval=1.0,
        state_dir=sys.argv[1],
        consumer_extra_config={"fetch.queue.backoff.ms": 10},
        producer_extra_config={"compression.type": "lz4"},
    )
    sales = app.dataframe(app.topic(os.environ["REGULARS_TOPICS"]))
    sales.apply(update_totals, stateful=True).to_topic(app.topic(f"{app_id}.scores"))
    app.run()


if __name__ == "__main__":
    main()
