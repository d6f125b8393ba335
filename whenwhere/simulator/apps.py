"""The apps on offer, and which kinds of them suit which situation."""

import itertools
from dataclasses import dataclass
from enum import IntEnum, auto

import numpy as np
import polars as pl
from numpy.random import Generator

from whenwhere.base.arrays import Floats, Ints
from whenwhere.simulator.draws import draw_columns

MAX_APPS = 3_503
APPS_PER_CATEGORY = 12  # on one phone, at most
SYLLABLES = (
    "Bel Bri Cal Dov Elm Fen Gal Hal Ix Jun Kel Lum Mar Nov Ol Pel Quin Ros Sol Tam Ul Vel Wen Zan",
    "a e i o u ar en il or um av ez ith",
    "bo da fy go lo mi na po ra so va wick zo",
)


class Situation(IntEnum):
    """A situation is what someone is doing, as far as it matters to how they use their phone."""

    ASLEEP = 0
    HOME_BY_DAY = auto()
    HOME_IN_THE_EVENING = auto()
    WORK = auto()
    SCHOOL = auto()
    TRIP = auto()
    GYM = auto()
    SHOPPING = auto()
    OUT = auto()


@dataclass(frozen=True)
class Category:
    """Describes a kind of app: how they are named, how much they send, and when they are used."""

    noun: str  # ends the names of its apps
    usual_bytes: int
    appeal: tuple[float, ...]  # in each `Situation`


# fmt: off
CATEGORIES = {
    #                                       asleep  day  eve work school trip  gym shop  out
    "social":    Category("Chat",     9_000, (  3,   16,  14,  12,   18,  12,   8,  10,  16)),
    "video":     Category("TV",     900_000, (  1,    6,  24,   1,    3,   3,   2,   1,   1)),
    "games":     Category("Quest",   60_000, (  1,    5,  18,   1,    5,   3,   1,   1,   1)),
    "music":     Category("Radio",  300_000, (  1,    4,   3,   2,    2,  14,  22,   1,   1)),
    "news":      Category("News",    40_000, (  1,   14,   4,   4,    1,   8,   1,   1,   3)),
    "maps":      Category("Maps",    30_000, (0.1,    1, 0.5, 0.5,  0.5,  32,   1,   3,   7)),
    "office":    Category("Desk",    50_000, (  1,    2,   1,  36,    2,   2,   1, 0.5, 0.5)),
    "education": Category("Tutor",   70_000, (0.1,    2,   2,   1,   30,   1, 0.5, 0.5, 0.5)),
    "shopping":  Category("Market",  80_000, (0.5,    6,   7,   2,    2,   2,   1,  26,   3)),
    "finance":   Category("Pay",      6_000, (0.5,    3,   1,   5,    1,   2,   1,  16,   7)),
    "food":      Category("Eats",    35_000, (0.1,    4,   4,   4,    3,   1,   1,   5,  14)),
    "fitness":   Category("Fit",     12_000, (  1,    2,   1, 0.5,  0.5,   1,  34, 0.5,   2)),
    "photos":    Category("Lens",   400_000, (  2,    2,   2,   1,    2,   1,   2,   2,  18)),
    "reading":   Category("Books",   15_000, (  1,    3,   7,   1,    3,   4, 0.5, 0.5,   2)),
    "travel":    Category("Trips",   45_000, (0.1,    2,   1,   1,  0.5,   5, 0.5,   1,   5)),
    "tools":     Category("Tools",    3_000, ( 16,    7,   3,   4,    3,   3,   2,   2,   2)),
}
# fmt: on


class AppStore:
    """Holds the invented apps in order of popularity, as many as suit the number of users."""

    def __init__(self, users: int, random: Generator) -> None:
        count = int(np.clip(12 * np.sqrt(users), 80, MAX_APPS))
        # Dealt in rounds, so that every category has popular apps and obscure ones.
        self.category: Ints = np.arange(count) % len(CATEGORIES)
        kinds = list(CATEGORIES.values())
        self.usual_bytes: Ints = np.array([kind.usual_bytes for kind in kinds])[self.category]

        stems = pl.Series(map("".join, itertools.product(*map(str.split, SYLLABLES))))
        nouns = pl.Series(kind.noun for kind in kinds).gather(self.category)
        self.names = stems.gather(random.permutation(len(stems))[:count]) + " " + nouns

    def draw_installed(self, people: int, random: Generator) -> Ints:
        """Draws the apps on each phone, by person, category and preference, by Zipf's law."""
        categories = np.arange(len(CATEGORIES))
        popularity = (self.category == categories[:, None]) / np.arange(1, len(self.category) + 1)
        slots = np.broadcast_to(categories[:, None], (people, len(CATEGORIES), APPS_PER_CATEGORY))
        return draw_columns(popularity, slots, random)


def draw_category_weights(people: int, random: Generator) -> Floats:
    """Draws how much each category of apps appeals, by person, situation and category."""
    appeal = np.array([kind.appeal for kind in CATEGORIES.values()]).T
    taste = random.gamma(2, size=(people, 1, len(CATEGORIES)))
    return np.asarray(taste * appeal)
