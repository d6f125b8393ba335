"""The country that `init` proposes."""

from whenwhere.geography.calendars import country_of_zone
from whenwhere.setup.toml_lines import assignment, comment


def country_lines(timezone: str) -> list[str]:
    """Returns the settings' lines that name the country of a time zone, or say how to."""
    if country := country_of_zone(timezone):
        why = "It gives the weekend and the public holidays. Found from the zone."
        return [comment(why), assignment("country", country)]
    return [comment('Saturday and Sunday are off. For a weekend with holidays: country = "FR".')]
