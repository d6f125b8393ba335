import datetime as dt

import numpy as np
import polars as pl

from tests.support import records
from whenwhere.settings import AumSettings
from whenwhere.usage.aum.model import Patterns, count_user_patterns
from whenwhere.usage.aum.names import find_name_suffixes, name_patterns
from whenwhere.usage.aum.priors import Priors


def test_names_say_when_and_are_unique():
    counts = np.zeros((48, 5), int)
    counts[[8, 9], 0] = counts[[8, 9], 1] = counts[[47, 24], 2] = counts[[19, 20, 43, 44], 3] = 50
    counts[:24, 4] = 9
    priors, ids = Priors.initial(700, 1, 1, AumSettings(), "best"), np.array([7, 2, 30, 4, 5])
    table = name_patterns(Patterns(priors, counts, {}, dt.date.min, ids))
    assert dict(table.select("pattern_id", "name").rows()) == {
        2: "weekday mornings around 09:00 #2",
        4: "evenings around 20:00",
        5: "weekday hours that vary",
        7: "weekday mornings around 09:00 #7",
        30: "weekend nights around 00:00",
    }


def test_a_category_marks_a_pattern_only_if_it_is_much_of_it_unusual_and_not_one_persons():
    # The farm is in pattern 0 alone, but rare there. Chat is everywhere.
    uses = {
        0: [("farm", "chat", 1), ("unknown", "chat", 9)],
        1: [("desk", "chat", 6), ("desk", "mail", 4)],
    }
    rows = [(f"u{user}", hour, *use) for user in range(6) for hour in uses for use in uses[hour]]
    assigned = records([*rows, ("u0", 2, "clinic", "chat", 5)])
    assigned = assigned.with_columns(pattern_id=pl.col("local_time").dt.hour())
    pois = pl.DataFrame(
        {
            "location_id": ["farm", "desk", "clinic"],
            "category": ["farm", "office", "clinic"],
            "tfidf": 1.0,
        }
    )
    apps = pl.DataFrame({"app_id": ["chat", "mail"], "category": ["social", "work"]})
    suffixes = find_name_suffixes(count_user_patterns(assigned), pois, apps)
    assert suffixes.rows() == [(1, "near office, work apps")]
