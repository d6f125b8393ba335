"""Which kinds of app are used near which kinds of place."""

from whenwhere.tables.schema import FLAG, INTEGER, REAL, TEXT, Column, Table
from whenwhere.tables.usage import LOCATION_ID

_APP_CATEGORY = Column("app_category", TEXT, "Of the apps. All past the 50 most used are `(rest)`.")
_SUPPORT = (
    Column("users", INTEGER, "Distinct users of such apps there."),
    Column("uses", INTEGER, "Their uses."),
)

LOCATION_APP_MIX = Table(
    "location_app_mix",
    "One row per location and category of app used there. Empty without `usage.apps`.",
    key=("location_id", "app_category"),
    windowed=True,
    columns=(
        LOCATION_ID,
        _APP_CATEGORY,
        *_SUPPORT,
        Column("share", REAL, "Of the location's uses of apps that have a category."),
        Column("user_weight", REAL, "The uses, if all of each user's together count as 1."),
    ),
)

POI_APP_AFFINITY = Table(
    "poi_app_affinity",
    "One row per category of POI and category of app used near it. "
    "Empty without POIs and `usage.apps`.",
    key=("poi_category", "app_category"),
    windowed=True,
    columns=(
        Column("poi_category", TEXT, "The kind of place."),
        _APP_CATEGORY,
        Column("share", REAL, "Of the use near such places, with every user weighing the same."),
        Column("lift", REAL, "That share over the same share in the whole city."),
        Column("lift_low", REAL, "The low end of its 95% interval; null under 10 users.", True),
        Column("lift_high", REAL, "The high end.", nullable=True),
        Column("is_finding", FLAG, "A lift of 1.1 or more, beyond chance among all the pairs."),
        *_SUPPORT,
        Column("locations", INTEGER, "Locations with such a POI and such a use."),
    ),
)

PREDICTED_APP_MIX = Table(
    "predicted_app_mix",
    "One row per location, with a log or not, and category of app. Empty without `usage.apps`.",
    key=("location_id", "app_category"),
    windowed=True,
    columns=(
        LOCATION_ID,
        _APP_CATEGORY,
        Column("share", REAL, "Of the location's uses, as its POIs suggest."),
        Column("model", TEXT, "`pois`, or `city_average` for a location that has no POI."),
    ),
)

APP_MIX_SCORES = Table(
    "app_mix_scores",
    "One row per model of a location's app mix: means over the uses at locations left out.",
    key=("model",),
    windowed=True,
    personal=False,
    columns=(
        Column("model", TEXT, "`pois` or `city_average`."),
        Column("bc", REAL, "Bhattacharyya coefficient; higher is better.", nullable=True),
        Column("residual", REAL, "Half the L1 distance; lower is better.", nullable=True),
        Column("log_loss", REAL, "Cross-entropy in nats; lower is better.", nullable=True),
        Column("locations", INTEGER, "Those scored, which have both POIs and uses."),
        Column("reason", TEXT, "Why the scores are null.", nullable=True),
    ),
)
