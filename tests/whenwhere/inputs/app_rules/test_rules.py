import ipaddress

import numpy as np
import polars as pl
import pytest

from tests.whenwhere.inputs.staged import USAGE, Staged
from whenwhere.base.errors import UserError
from whenwhere.inputs.app_rules.learning import learn_rules
from whenwhere.inputs.app_rules.matching import Rule, identify_apps, make_rule
from whenwhere.inputs.shapes import REQUEST
from whenwhere.inputs.staging.accounting import unmatched_hosts

WITH_RULES = USAGE + 'rules = "rules.csv"'


def requests(rows):
    return pl.DataFrame(rows, dict.fromkeys(REQUEST, str), orient="row")


def test_rules_match_as_a_check_of_each_against_each_request_does():
    rng = np.random.default_rng(0)
    hosts, agents = (
        ["a.example", "x.a.example", "xa.example", "b.test", None],
        ["Maps/2", "Mail maps", "x", None],
    )
    addresses = ["192.0.2.1", "192.0.2.200", "198.51.100.1", "2001:db8::1", "junk", None]
    table = requests(
        [[rng.choice(options) for options in (hosts, agents, addresses)] for _ in range(300)]
    )
    rules = [
        make_rule("all three", "a.example", "MAIL", "192.0.2.0/25"),
        make_rule("host and agent", "*.a.example", "maps", None),
        make_rule("long host", "x.a.example", None, None),
        make_rule("host", "A.example", None, None),
        make_rule("agent", None, "maps/", None),
        make_rule("v6", None, None, "2001:db8::/32"),
        make_rule("address", None, None, "198.51.100.1"),
    ]

    def matches(rule, host, agent, address):
        if rule.destination and address in ("junk", None):
            return False
        return (
            (not rule.host or f".{host}".endswith(f".{rule.host}"))
            and (not rule.user_agent or rule.user_agent in (agent or "").lower())
            and (
                not rule.destination
                or ipaddress.ip_address(address) in ipaddress.ip_network(rule.destination)
            )
        )

    expected = [next((r.app_id for r in rules if matches(r, *row)), None) for row in table.rows()]
    assert identify_apps(table, rules[::-1]).to_list() == expected
    assert len(set(expected)) == len(rules) + 1


def test_unmatched_requests_are_counted_by_host(tmp_path):
    hosts = ["API.Maps.example:443", "ads.test", "http://ads.test/?secret", "notmaps.example"]
    log = "user_id,time,location_id,host\n" + "".join(f"u,2024-01-01,l,{host}\n" for host in hosts)
    staged = Staged(tmp_path, WITH_RULES, log=log, rules="app_id,host\nmaps,maps.example\n")
    assert (staged.rows["app_id"].to_list(), staged.account) == (["maps"], [(4, 1, 3, 0, 0)])
    assert unmatched_hosts(staged.files).collect().rows() == [
        ("ads.test", 2),
        ("notmaps.example", 1),
    ]
    assert "host" not in staged.rows


def test_an_unmatched_host_expires_with_its_date_though_its_file_stays(tmp_path):
    rows = [(day, "maps.example") for day in range(1, 7)] + [(1, "old.test"), (6, "new.test")]
    log = "user_id,time,location_id,host\n" + "".join(f"u,2024-01-0{d},l,{h}\n" for d, h in rows)
    rules = "app_id,host\nmaps,maps.example\n"
    Staged(tmp_path, f"keep_days = 3\n{WITH_RULES}", log=log, rules=rules)
    stored = pl.read_parquet([*tmp_path.glob(".whenwhere/*/staged.usage/unmatched/*.parquet")])
    assert stored["host"].to_list() == ["new.test"]


@pytest.mark.parametrize(("rule", "message"), [("a,,", "no condition"), ("a,,1.2.3", "1.2.3")])
def test_a_bad_rule_is_named_by_its_line(tmp_path, rule, message):
    with pytest.raises(UserError, match=f"rules.csv line 2: .*{message}"):
        Staged(tmp_path, WITH_RULES, log="", rules=f"app_id,host,destination\n{rule}\n")


def traffic(rows, seed):
    """Two apps have a domain, two share a CDN, one has only an address; any may call the ads."""
    rng = np.random.default_rng(seed)
    kinds = [
        lambda n: ("maps", f"s{n}.maps.example", "Dalvik/2.1", None),
        lambda n: ("mail", "imap.mail.example", "Dalvik/2.1", f"198.51.100.{n}"),
        lambda n: ("chat", "cdn.test", f"ChatApp/1.{n} Android", None),
        lambda n: ("shop", "cdn.test", f"ShopApp/3.{n} Android", None),
        lambda n: ("bank", None, None, f"192.0.2.{n}"),
        lambda n: (["maps", "chat", None][n % 3], "ads.test", "Dalvik/2.1", None),
    ]
    table = [kinds[rng.integers(6)](int(rng.integers(99))) for _ in range(rows)]
    return pl.DataFrame(table, dict.fromkeys(Rule._fields, str), orient="row").with_columns(
        user_id=pl.lit(None, str)
    )


def test_learned_rules_name_new_traffic_and_leave_shared_hosts_alone():
    learned, new = learn_rules(traffic(900, seed=0)), traffic(500, seed=1)
    rules = [Rule(*row) for row in learned.rules.select(Rule._fields).rows()]
    truth = new.select(pl.when(pl.col("host").ne_missing("ads.test")).then("app_id")).to_series()
    assert identify_apps(new.select(REQUEST), rules).to_list() == truth.to_list()
    assert (len(rules), learned.precision) == (5, 1)
    assert learned.identified_share == pytest.approx(5 / 6, abs=0.06)


def test_a_rule_that_holds_only_by_chance_is_not_kept():
    rng = np.random.default_rng(0)
    noise = {
        "app_id": rng.choice(["a", "b"], 3000),
        "host": [f"h{n}.test" for n in rng.integers(0, 200, 3000)],
    }
    sample = pl.concat([traffic(300, 0), pl.DataFrame(noise)], how="diagonal")
    kept = learn_rules(sample).rules.filter(pl.col("app_id").is_in(["a", "b"]))
    assert kept.height <= 1


def test_no_rule_claims_a_public_suffix_or_the_end_of_an_address():
    hosts = {
        "a.news.co.uk": "news",
        "b.newsi.co.uk": "news",
        "10.1.0.1": "game",
        "10.2.0.1": "game",
    }
    sample = pl.DataFrame({"host": [*hosts] * 30, "app_id": [*hosts.values()] * 30})
    sample = pl.concat([traffic(0, 0), sample], how="diagonal")
    assert set(learn_rules(sample).rules["host"]) == set(hosts)


def test_a_star_for_the_host_is_no_condition():
    assert make_rule("mail", "*", "Mail", None) == Rule("mail", None, "mail", None)
    with pytest.raises(ValueError, match="no condition"):
        make_rule("mail", "*", None, None)
