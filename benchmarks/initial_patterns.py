"""How far the fit depends on the number of patterns it starts with.

Usage: python benchmarks/initial_patterns.py DIR, where DIR has `usage_records` built.
"""

import sys
from pathlib import Path

from resources.compute import Threads
from resources.project import Project
from whenwhere.settings import AumSettings
from whenwhere.tables.usage import USAGE_RECORDS
from whenwhere.usage.evaluation import SCORED_USERS, score_predictors
from whenwhere.usage.fitting import fit
from whenwhere.usage.records import read_vocabulary, sample_users

project = Project(Path(sys.argv[1]))
bin_minutes = project.settings.lookup("usage.bin_minutes")
records = sample_users(project.last_warehouse().paths(USAGE_RECORDS), SCORED_USERS, seed=0)
print("merging  K0  patterns  location, forward split: BC  log-loss  top-1")
for merging in (True, False):
    for initial in (12, 48, 200):
        settings = AumSettings(initial_patterns=initial, merge_patterns=merging)
        patterns = len(fit(records, bin_minutes, settings)[0].records)
        scores = score_predictors(
            records, read_vocabulary(records), bin_minutes, settings, 0, Threads()
        ).filter(target="location", model="paper", split="forward")
        bc, loss, top1 = scores.select("bc", "log_loss", "top1").row(0)
        print(f"{merging!s:7} {initial:3} {patterns:9} {bc:28.3f} {loss:9.2f} {top1:6.3f}")
