"""The AUM's hyper-parameters."""

from typing import NamedTuple, Self

import numpy as np

from whenwhere.base.arrays import Floats
from whenwhere.settings import AumSettings, Method
from whenwhere.usage.aum.time_models import NormalTimeModel, TimeModel, VonMisesTimeModel


class Priors(NamedTuple):
    """Holds the AUM's hyper-parameters, and the method that they are for.

    In the paper, β and γ are imagined uses of each location and of each app. In the default method
    they are imagined uses in all, spread as the user's own are, and are learned.
    """

    alpha: float
    epsilon: float
    m0: float
    kappa0: float
    psi0: float
    nu0: float
    beta: float
    gamma: float
    locations: int
    apps: int
    method: Method = "paper"

    @classmethod
    def initial(
        cls, records: int, locations: int, apps: int, settings: AumSettings, method: Method
    ) -> Self:
        """Returns the priors of section 5.3, some of which scale with the number of records."""
        nu0 = records / 40
        return cls(
            alpha=1 / records,
            epsilon=settings.new_pattern_concentration,
            m0=12.0,
            kappa0=0.1,
            psi0=2 * nu0,
            nu0=nu0,
            beta=settings.location_prior if method == "paper" else 1.0,
            gamma=settings.app_prior if method == "paper" else 1.0,
            locations=locations,
            apps=apps,
            method=method,
        )

    @property
    def dirichlets(self) -> Floats:
        """Returns the Dirichlet priors β and γ, then their sums over all locations and all apps."""
        sizes = (self.locations, self.apps) if self.method == "paper" else (1, 1)
        return np.array([self.beta, self.gamma, self.beta * sizes[0], self.gamma * sizes[1]])

    @property
    def time_model(self) -> TimeModel:
        """Returns the model of hours: normal in the paper, and by default von Mises."""
        if self.method == "best":
            return VonMisesTimeModel(2 * self.nu0)
        return NormalTimeModel(self.m0, self.kappa0, self.psi0, self.nu0)
