"""The AUM's hyper-parameters, and its model of the time of day (equations 5 and 6)."""

from typing import NamedTuple, Self

import numpy as np
from scipy.special import gammaln

from whenwhere.arrays import Floats, Ints
from whenwhere.settings import AumSettings


class TimeBelief(NamedTuple):
    """Normal-inverse-gamma beliefs about the mean and variance of patterns' hours."""

    m: Floats
    kappa: Floats
    psi: Floats
    nu: Floats

    def given(self, records: Floats, hour_sum: Floats, square_sum: Floats) -> "TimeBelief":
        """Equation 6, rearranged to use plain sums. The paper's first t_k is the mean."""
        kappa = self.kappa + records
        m = (self.kappa * self.m + hour_sum) / kappa
        psi = self.psi + (square_sum + self.kappa * self.m**2 - kappa * m**2) / 2
        return TimeBelief(m, kappa, psi, self.nu + records / 2)

    def density(self, hour: Floats) -> Floats:
        """Equation 5: Student's t with 2ν degrees of freedom. The paper gives its squared scale."""
        width = 2 * self.psi * (self.kappa + 1) / self.kappa
        log_height = gammaln(self.nu + 0.5) - gammaln(self.nu) - np.log(np.pi * width) / 2
        return np.exp(log_height - (self.nu + 0.5) * np.log1p((hour - self.m) ** 2 / width))

    def log_normaliser(self) -> Floats:
        return gammaln(self.nu) - self.nu * np.log(self.psi) - np.log(self.kappa) / 2


class Priors(NamedTuple):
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

    @classmethod
    def of_paper(cls, records: int, locations: int, apps: int, settings: AumSettings) -> Self:
        """Section 5.3."""
        nu0 = records / 40
        return cls(
            alpha=1 / records,
            epsilon=settings.new_pattern_concentration,
            m0=12.0,
            kappa0=0.1,
            psi0=2 * nu0,
            nu0=nu0,
            beta=settings.location_prior,
            gamma=settings.app_prior,
            locations=locations,
            apps=apps,
        )

    @property
    def dirichlets(self) -> Floats:
        """β and γ, then their sums over all locations and all apps."""
        return np.array([self.beta, self.gamma, self.beta * self.locations, self.gamma * self.apps])

    @property
    def time(self) -> TimeBelief:
        return TimeBelief(
            *(np.asarray(value) for value in (self.m0, self.kappa0, self.psi0, self.nu0))
        )


def bin_hours(bins_per_day: int) -> Floats:
    """The middle of each bin of the day."""
    return (np.arange(bins_per_day) + 0.5) * 24 / bins_per_day


def time_sums(bin_counts: Ints) -> tuple[Floats, Floats, Floats]:
    """Each pattern's records, sum of hours and sum of squared hours, from [bin, pattern] counts."""
    hours = bin_hours(len(bin_counts))[:, None]
    records, hour_sum, square_sum = ((bin_counts * hours**power).sum(axis=0) for power in range(3))
    return records, hour_sum, square_sum


def time_log_likelihood(bin_counts: Ints, priors: Priors) -> float:
    """Of all records' hours given their patterns, with means and variances integrated out."""
    posterior = priors.time.given(*time_sums(bin_counts))
    change = posterior.log_normaliser() - priors.time.log_normaliser()
    return float(change.sum() - bin_counts.sum() * np.log(2 * np.pi) / 2)
