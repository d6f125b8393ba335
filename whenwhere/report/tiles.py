"""The server of street tiles that a reader may opt in to."""

import re
from typing import NamedTuple, Self

from whenwhere.base.errors import UserError

_ADDRESS = re.compile(r"(https?://[A-Za-z0-9.-]+(?::\d+)?)/\S*")


class Tiles(NamedTuple):
    """Holds a `url` of tiles with {z}, {x} and {y}, and the one `origin` that a page may reach."""

    url: str
    origin: str

    @classmethod
    def at(cls, url: str) -> Self:
        """Returns the tiles at an address. Refuses any but that of tiles on one named server."""
        address = _ADDRESS.fullmatch(url)
        if not address or sorted(re.findall(r"\{[^}]*\}", url)) != ["{x}", "{y}", "{z}"]:
            raise UserError(
                "--tiles needs an address with {z}, {x} and {y} and no other braces, "
                "such as 'https://tiles.example.org/{z}/{x}/{y}.png'."
            )
        return cls(url, address[1])

    @property
    def warning(self) -> str:
        """Says what opening a page with these tiles gives away."""
        return (
            f"The maps fetch street tiles from {self.origin}. That server learns the reader's "
            "address on the network and every area that is shown, such as where someone lives, "
            "works and goes."
        )
