"""Small extracts, drawn in metres north and east of a point."""

import itertools
import math

import osmium
import polars as pl
from osmium.osm.mutable import Node, Relation, Way

from tests.support import METRES_PER_DEGREE
from whenwhere.osm.digest import digest_extract

MISSING = None
"""Stands for a way's node that the extract lacks."""


class Drawing:
    def __init__(self, latitude=60.0, longitude=20.0):
        self.origin = latitude, longitude
        self.nodes, self.ways, self.relations = [], [], []
        # Real ids have long passed 32 bits.
        self._ids, self._corners = itertools.count(9_000_000_000), {}

    def at(self, north, east):
        latitude, longitude = self.origin
        east_m = METRES_PER_DEGREE * math.cos(math.radians(latitude))
        longitude = (longitude + east / east_m + 180) % 360 - 180
        return round(latitude + north / METRES_PER_DEGREE, 7), round(longitude, 7)

    def positions(self, *points):
        schema = {"latitude": float, "longitude": float}
        return pl.DataFrame([self.at(*point) for point in points], schema, orient="row")

    def node(self, north, east, **tags):
        self.nodes.append(Node(id=next(self._ids), location=self.at(north, east)[::-1], tags=tags))
        return self.nodes[-1].id

    def way(self, *points, **tags):
        for point in points:
            if point and self.at(*point) not in self._corners:
                self._corners[self.at(*point)] = self.node(*point)
        nodes = [self._corners[self.at(*point)] if point else 1 for point in points]
        self.ways.append(Way(id=len(self.ways) + 1, nodes=nodes, tags=tags))
        return self.ways[-1].id

    def square(self, north, east, side, **tags):
        steps = (-1, -1), (-1, 1), (1, 1), (1, -1), (-1, -1)
        return self.way(*((north + n * side / 2, east + e * side / 2) for n, e in steps), **tags)

    def multipolygon(self, *ways, **tags):
        members, tags = [("w", way, "") for way in ways], {"type": "multipolygon", **tags}
        self.relations.append(Relation(id=len(self.relations) + 1, members=members, tags=tags))

    def write(self, path, backwards=False):
        with osmium.SimpleWriter(path, overwrite=True) as writer:
            parts = [
                *((writer.add_node, node) for node in self.nodes),
                *((writer.add_way, way) for way in self.ways),
                *((writer.add_relation, relation) for relation in self.relations),
            ]
            for add, part in parts[:: -1 if backwards else 1]:
                add(part)
        return path

    def digested(self, folder):
        digest_extract(self.write(folder / "town.osm.pbf"), folder)
        return folder
