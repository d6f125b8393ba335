"""Every table, declared once. Validation, checks, comments and docs all come from here."""

from whenwhere.tables import (
    aggregates,
    app_mix,
    contrasts,
    diary,
    features,
    flows,
    inputs,
    journeys,
    legs,
    lifelog,
    load,
    maps,
    network,
    participants,
    population,
    prediction,
    quality,
    report,
    traces,
    usage,
    zones,
)
from whenwhere.tables.schema import Table

_MODULES = (
    *(inputs, usage, zones, maps),
    *(network, load, population, flows, app_mix, prediction, aggregates, traces),
    *(lifelog, legs, journeys, diary, contrasts, features, quality, participants, report),
)
TABLES = {
    table.name: table
    for module in _MODULES
    for table in vars(module).values()
    if isinstance(table, Table) and not table.internal
}
