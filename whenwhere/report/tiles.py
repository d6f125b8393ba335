"""The server of street tiles that a reader may opt in to."""

import re
from typing import NamedTuple, Self

from whenwhere.base.errors import UserError

_ADDRESS = re.compile(r"(https?://[A-Za-z0-9.-]+(?::\d+)?)/\S*")


class Tiles(NamedTuple):
    """`url` has {z}, {x} and {y}. The page may fetch pictures from `origin` alone."""

    url: str
    origin: str

    @classmethod
    def at(cls, url: str) -> Self:
        """Refuses anything but the address of tiles on one named server."""
        address = _ADDRESS.fullmatch(url)
        if not address or sorted(re.findall(r"\{[^}]*\}", url)) != ["{x}", "{y}", "{z}"]:
            raise UserError(
                "--tiles needs an address with {z}, {x} and {y} and no other braces, "
                "such as 'https://tiles.example.org/{z}/{x}/{y}.png'."
            )
        return cls(url, address[1])

    @property
    def warning(self) -> str:
        """What opening such a page gives away."""
        return (
            f"The maps fetch street tiles from {self.origin}. That server learns the reader's "
            "address on the network and every area that is shown, such as where someone lives, "
            "works and goes."
        )
