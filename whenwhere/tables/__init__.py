"""Every table, declared once. Validation, checks, comments and docs all come from here."""

from whenwhere.tables import (
    diary,
    inputs,
    lifelog,
    network,
    prediction,
    quality,
    report,
    traces,
    usage,
)
from whenwhere.tables.schema import Table

TABLES = {
    table.name: table
    for module in (inputs, usage, network, prediction, traces, lifelog, diary, quality, report)
    for table in vars(module).values()
    if isinstance(table, Table)
}
