"""The log-odds that a contact is with a mobile access point. Do not edit.

Written by fitting/mobile_access_points.py from the PILOT dataset (Jana Koteich et al., Inria),
whose collectors labelled each recording as static or mobile.
"""

INTERCEPT = 3.01
WEIGHTS = {"log_steady_per_scan": -2.28, "log_share_with_transients": 0.18}
