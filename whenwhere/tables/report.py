"""The table that stands for `report.html`."""

from whenwhere.tables.schema import INTEGER, TEXT, Column, Table

REPORT = Table(
    "report",
    "One row per sentence of the findings that `report.html` opens with.",
    key=("number",),
    columns=(
        Column("number", INTEGER, "From 0."),
        Column("topic", TEXT, "Such as `Patterns`, `Diaries` or `Needs attention`."),
        Column("sentence", TEXT, "The finding."),
        Column(
            "link", TEXT, "Where the page shows what needs attention, as `#load`.", nullable=True
        ),
    ),
)
