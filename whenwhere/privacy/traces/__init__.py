"""Private traces: invented people under user-level differential privacy.

They may be handed out, unlike the personal traces of `aum.personal_traces`.
docs/methods/privacy.md is the overview, and says when too much spent budget ends that.
"""
