"""Conjunctive rules that name the app behind a request (Wang et al., section 5.1)."""

import ipaddress
import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

import polars as pl

from whenwhere.inputs.shapes import REQUEST

_HOST = r"^(?:\w+://)?(?:[^/@]*@)?([^/:?#]*)"


class Rule(NamedTuple):
    """A rule names the app of each request that meets all its conditions that are not None."""

    app_id: str
    host: str | None  # this domain or one below it
    user_agent: str | None  # text within it, in any case
    destination: str | None  # a network that holds the address


def make_rule(
    app_id: str, host: str | None, user_agent: str | None, destination: str | None
) -> Rule:
    """Returns a rule in normal form. Raises ValueError if it would match everything or nothing."""
    host = re.split(_HOST, (host or "").lower())[1].removeprefix("*").strip(".") or None
    if not (host or user_agent or destination):
        raise ValueError("the rule has no condition")
    return Rule(
        app_id,
        host,
        user_agent and user_agent.lower(),
        destination and str(ipaddress.ip_network(destination, strict=False)),
    )


def plain_host(host: pl.Expr) -> pl.Expr:
    """Returns a host's name without scheme, port or path, which may hold personal data."""
    return host.str.to_lowercase().str.extract(_HOST).str.strip_chars(".")


def identify_apps(requests: pl.DataFrame, rules: Sequence[Rule]) -> pl.Series:
    """Returns each request's app, or null. The most specific rule wins, and then the first."""
    table = pl.DataFrame(rules, dict.fromkeys(Rule._fields, pl.String), orient="row")
    prefix_length = pl.col("destination").str.extract(r"/(\d+)").cast(pl.Int64)
    specificity = (
        pl.sum_horizontal(pl.col(REQUEST).is_not_null()),
        *(pl.col(name).str.len_chars().fill_null(0) for name in ("host", "user_agent")),
        prefix_length.fill_null(0),
    )
    ranked = table.sort(specificity, descending=True, maintain_order=True).with_row_index("rank")
    distinct = requests.unique().with_row_index("request")
    met = conditions_met(
        distinct,
        snippets=table["user_agent"].drop_nulls().unique().to_list(),
        prefix_lengths=table.select(prefix_length).to_series().drop_nulls().unique().to_list(),
    )
    matches = met.join(ranked, on=REQUEST, nulls_equal=True)
    best = matches.group_by("request").agg(pl.col("app_id").sort_by("rank").first())
    named = distinct.join(best, on="request")
    return requests.join(named, on=REQUEST, how="left", nulls_equal=True, maintain_order="left")[
        "app_id"
    ]


def conditions_met(
    requests: pl.DataFrame, snippets: Sequence[str], prefix_lengths: Collection[int]
) -> pl.DataFrame:
    """Returns every conjunction of conditions that each `request` meets. Null is no condition."""
    labels = plain_host(pl.col("host")).str.split(".")
    is_name = labels.list.last().str.contains(r"\D")
    domains = [
        pl.when(is_name).then(labels.list.tail(count).list.join(".")) for count in range(1, 9)
    ]
    addresses = requests["destination"].drop_nulls().unique() if prefix_lengths else ()
    networks = {address: _networks_holding(address, prefix_lengths) for address in addresses}
    options = {
        "host": pl.concat_list(*domains, labels.list.join(".")),
        "user_agent": pl.col("user_agent")
        .str.to_lowercase()
        .str.extract_many(pl.lit(list(snippets), pl.List(pl.String)), overlapping=True),
        "destination": pl.col("destination").replace_strict(
            networks, default=None, return_dtype=pl.List(pl.String)
        ),
    }
    none = pl.lit([None], pl.List(pl.String))
    met = requests.select(
        "request",
        *(
            option.fill_null([]).list.concat(none).list.unique().alias(name)
            for name, option in options.items()
        ),
    )
    return met.explode("host").explode("user_agent").explode("destination")


def _networks_holding(address: str, prefix_lengths: Collection[int]) -> list[str]:
    try:
        parsed = ipaddress.ip_address(re.sub(r"^([\d.]+):\d+$|^\[(.*)\](:\d+)?$", r"\1\2", address))
    except ValueError:
        return []
    lengths = (length for length in prefix_lengths if length <= parsed.max_prefixlen)
    return [str(ipaddress.ip_network((parsed, length), strict=False)) for length in lengths]
