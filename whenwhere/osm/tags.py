"""What OpenStreetMap's tags make of an object: a POI, a line of the map, or nothing."""

import polars as pl

ANY = "*"
_Values = dict[str, dict[str, str]]
"""By key, and then by what they mean: the key's values, with spaces between them."""

# The categories are those of Wang et al., Table 3. An object's first key in this order counts.
_POIS: _Values = {
    "amenity": {
        "entertainment": "bar biergarten cafe fast_food food_court ice_cream pub restaurant "
        "arts_centre casino cinema events_venue marketplace music_venue nightclub public_bath "
        "theatre",
        "education": "college driving_school kindergarten language_school library music_school "
        "research_institute school university",
        "business": "bank bureau_de_change conference_centre courthouse coworking_space "
        "exhibition_centre townhall",
        "residence": "childcare clinic community_centre dentist doctors fuel hospital "
        "nursing_home pharmacy place_of_worship police post_office social_facility veterinary",
        "transport": "bus_station ferry_terminal",
    },
    "tourism": {
        "entertainment": "alpine_hut camp_site caravan_site guest_house hostel hotel motel "
        "theme_park",
        "scenery": "aquarium attraction gallery museum viewpoint zoo",
    },
    "shop": {
        "residence": "beauty car_repair dry_cleaning hairdresser laundry tailor",
        "entertainment": ANY,
    },
    "leisure": {
        "entertainment": "bowling_alley dance fitness_centre golf_course ice_rink marina sauna "
        "sports_centre sports_hall stadium water_park",
        "scenery": "nature_reserve park",
    },
    "office": {"business": ANY},
    "craft": {"industry": ANY},
    "railway": {"transport": "halt station"},
    "aeroway": {"transport": "aerodrome terminal"},
    "historic": {"scenery": "archaeological_site castle fort monument ruins"},
    "natural": {"scenery": "beach"},
    "man_made": {"industry": "works"},
    "building": {
        "residence": "apartments dormitory residential",
        "business": "commercial office",
        "industry": "factory industrial warehouse",
        "transport": "train_station",
    },
    "landuse": {
        "residence": "residential",
        "business": "commercial",
        "entertainment": "retail",
        "industry": "industrial",
    },
    "place": {"suburb": "hamlet town village"},
}
_LINES: _Values = {
    "highway": {
        "major_road": "motorway motorway_link primary primary_link secondary secondary_link "
        "trunk trunk_link",
        "street": "busway living_street pedestrian residential road tertiary tertiary_link "
        "unclassified",
        "path": "bridleway cycleway footway path service steps track",
    },
    "railway": {"railway": "funicular light_rail monorail narrow_gauge rail subway tram"},
    "waterway": {"waterway": "canal river stream", "water": "dock riverbank"},
    "natural": {"water": "water", "coastline": "coastline"},
    "landuse": {"water": "reservoir"},
}
_LISTED = [
    (key, value)
    for table in (_POIS, _LINES)
    for key, meanings in table.items()
    for values in meanings.values()
    for value in values.split()
]
WANTED_KEYS = sorted({key for key, value in _LISTED if value == ANY})
"""The keys that matter whatever their value."""
WANTED_TAGS = [(key, value) for key, value in _LISTED if key not in WANTED_KEYS]
"""The other tags that matter."""
READ_KEYS = tuple(dict.fromkeys([*_POIS, *_LINES, "name", "tunnel", "footway"]))
"""The keys whose values `meanings` needs as columns."""


def meanings() -> dict[str, pl.Expr]:
    """Returns expressions for a POI's `category`, `key` and `kind`, and for a `line`'s kind."""
    categories = {key: _meaning(key, values) for key, values in _POIS.items()}
    line = pl.coalesce(_meaning(key, values) for key, values in _LINES.items())
    # A pavement would double its street, and nobody finds their way by a culvert.
    is_underground = (pl.col("tunnel") != "no") & line.is_in(["railway", "waterway", "path"])
    is_hidden = is_underground | pl.col("footway").is_in(["sidewalk", "crossing"])
    is_poi = {key: pl.when(category.is_not_null()) for key, category in categories.items()}
    return {
        "category": pl.coalesce(categories.values()),
        "key": pl.coalesce(when.then(pl.lit(key)) for key, when in is_poi.items()),
        "kind": pl.coalesce(when.then(_kind(key)) for key, when in is_poi.items()),
        "line": pl.when(~is_hidden.fill_null(False)).then(line),
    }


def _meaning(key: str, values: dict[str, str]) -> pl.Expr:
    by_value = {value: meaning for meaning, listed in values.items() for value in listed.split()}
    meaning = pl.col(key).replace_strict(
        by_value, default=pl.lit(by_value.get(ANY), pl.String), return_dtype=pl.String
    )
    return pl.when(~pl.col(key).is_in(["no", "vacant", ""])).then(meaning)


def _kind(key: str) -> pl.Expr:
    """Returns the tag's value or, for `shop=yes` and for an office of any sort, its key."""
    says_little = (pl.col(key) == "yes") | (key == "office")
    return pl.when(says_little).then(pl.lit(key)).otherwise(key)
