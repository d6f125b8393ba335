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
    backs_off: bool = False

    @classmethod
    def initial(
        cls, records: int, locations: int, apps: int, settings: AumSettings, method: Method
    ) -> Self:
        """Returns the priors of section 5.3, some of which scale with the number of records."""
        nu0, backs_off = records / 40, method != "paper"
        return cls(
            alpha=1 / records,
            epsilon=settings.new_pattern_concentration,
            m0=12.0,
            kappa0=0.1,
            psi0=2 * nu0,
            nu0=nu0,
            beta=1.0 if backs_off else settings.location_prior,
            gamma=1.0 if backs_off else settings.app_prior,
            locations=locations,
            apps=apps,
            backs_off=backs_off,
        )

    @property
    def dirichlets(self) -> Floats:
        """Returns β and γ, then the imagined uses of all locations and of all apps."""
        sizes = (1, 1) if self.backs_off else (self.locations, self.apps)
        return np.array([self.beta, self.gamma, self.beta * sizes[0], self.gamma * sizes[1]])

    @property
    def time_model(self) -> TimeModel:
        """Returns the model of hours: normal in the paper, and by default von Mises."""
        if self.backs_off:
            return VonMisesTimeModel(2 * self.nu0)
        return NormalTimeModel(self.m0, self.kappa0, self.psi0, self.nu0)
