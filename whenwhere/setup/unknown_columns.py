"""What a usage log's other columns hold, judged by their values."""

import re
from collections.abc import Mapping, Sequence

import polars as pl

from whenwhere.inputs.containers.layout import folded
from whenwhere.inputs.parsing import headers
from whenwhere.inputs.parsing.numbers import parse_numbers

_PACKAGE = r"^(?:com|org|net|[a-z]{2})(?:\.[A-Za-z]\w*)+$"
_WELL_KNOWN_APP = (
    r"(?i)^(?:google )?(?:youtube|whatsapp|facebook|instagram|tiktok|wechat|weibo|qq|netflix|"
    r"spotify|telegram|snapchat|twitter|gmail|chrome|maps|zoom|skype|messenger)$"
)
# What a network says of a connection, and not of what it was for.
_NETWORK_WORD = (
    r"(?i)^(?:[2-6]g.*|gsm|gprs|edge|umts|hspa\+?|lte|nr|e?-?utran|geran|wlan|wi-?fi|volte|voice|"
    r"call|sms|mms|ussd|data|internet|ims|m[ot]c?|in|out|tcp|udp)(?:[ _-].*)?$"
)
_APP_WORD = re.compile("app|service|program|software|product")
_NETWORKS_NAME = re.compile("cause|reason|status|result|apn|event|called|callee|party|contact|peer")
# So many different words, which people share and each changes between, are hardly anything else.
_MANY_WORDS = 10
# If over a tenth of the durations are longer, they are more likely milliseconds.
_MAX_USUAL_SESSION_S = 12 * 3600


def find_app(sample: pl.DataFrame, names: Sequence[str], columns: Mapping[str, str]) -> str | None:
    """Returns the one of the columns `names` whose values are those of apps, if any."""
    evidence = {name: _evidence_of_apps(sample, name, columns) for name in names}
    return max(filter(evidence.get, names), key=evidence.__getitem__, default=None)


def find_duration(sample: pl.DataFrame, names: Sequence[str]) -> str | None:
    """Returns a column that is named as a duration, if it has a unit or may well be seconds."""
    # Beside a column of hours, bare `seconds` are part of the clock.
    has_hours = any(re.fullmatch("hours?|hh", folded(name)) for name in sample.columns)
    for name in names:
        if headers.stated_scale("duration_s", name):
            stem = headers.plain_name("duration_s", name).removesuffix("s")
            is_bare = re.fullmatch("sec(ond)?s", folded(name)) and not has_hours
            is_named = re.fullmatch(".*dur|(call|session|conn(ection)?)(len|time)?", stem)
            if (is_bare or is_named) and parse_numbers(sample[name]).count():
                return name
        if re.fullmatch("(call|session|acctsession)?(duration|dur)|acctsessiontime", folded(name)):
            usual = parse_numbers(sample[name]).quantile(0.9)
            is_clock = sample[name].str.contains(r"^\d+:\d\d:\d\d").any()
            if is_clock or (isinstance(usual, float) and usual <= _MAX_USUAL_SESSION_S):
                return name
    return None


def _evidence_of_apps(sample: pl.DataFrame, name: str, columns: Mapping[str, str]) -> int:
    """Returns 3 for names of known apps, 2 or 1 for other words that may be, and else 0."""
    values = sample[name].drop_nulls()

    def share(pattern: str) -> float:
        return int(values.str.contains(pattern).sum()) / sample.height

    # A row with no app is rejected, so a column with gaps must be the user's own choice.
    if values.len() < sample.height:
        return 0
    if share(_PACKAGE) > 0.5 or share(_WELL_KNOWN_APP) > 0.2:
        return 3
    are_words = share(r"^\pL[\pL .+&'_-]*[0-9]{0,3}$") > 0.9 and share(_NETWORK_WORD) < 0.5
    if not are_words or _NETWORKS_NAME.search(folded(name)) or values.n_unique() == 1:
        return 0
    if _APP_WORD.search(folded(name)):
        return 2
    # A handset goes with its user, and a district with its tower.
    owners = [columns[ours] for ours in ("user_id", "location_id", "latitude") if ours in columns]
    varies = all(sample.n_unique([o, name]) > 1.2 * sample[o].n_unique() for o in owners)
    return int(varies and _MANY_WORDS <= values.n_unique() <= sample.height / 5)
