"""Models of when a pattern's records fall.

Time comes in slots: the bins of a day, or of a weekday and then of a day at the weekend. A model
needs only a few `sums` over a pattern's records, each a column of counts weighed by its `basis`.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import betaln, gammaln, i0e

from whenwhere.base.arrays import Flags, Floats, Ints

PRIOR_SPREAD_HOURS = 2**0.5
_RADIANS_PER_HOUR = 2 * np.pi / 24
_WEEKEND_PRIOR = (2 / 7 * 4, 5 / 7 * 4)


class Timing(NamedTuple):
    """Says when each pattern occurs. The paper's model has no `weekend_share`."""

    mean_hour: Floats
    spread_hours: Floats
    weekend_share: Floats | None


@dataclass(frozen=True)
class NormalTimeModel:
    """Models hours as the paper does: normal, under a normal-inverse-gamma prior."""

    m: float
    kappa: float
    psi: float
    nu: float
    day_types = 1  # the paper treats all days alike

    def basis(self, hour: Floats, is_weekend: Flags) -> Floats:
        """Returns what a record adds to the sufficient statistics: 1, t and t²."""
        return np.stack([np.ones_like(hour), hour, hour**2])

    def density(self, sums: Floats, hour: Floats, is_weekend: Flags) -> Floats:
        """Returns the hour's density by equation 5: Student's t with 2ν degrees of freedom.

        The paper gives its squared scale.
        """
        m, kappa, psi, nu = self._posterior(sums)
        width = 2 * psi * (kappa + 1) / kappa
        log_height = gammaln(nu + 0.5) - gammaln(nu) - np.log(np.pi * width) / 2
        return np.asarray(np.exp(log_height - (nu + 0.5) * np.log1p((hour - m) ** 2 / width)))

    def log_evidence(self, sums: Floats) -> Floats:
        """Returns each pattern's log-likelihood, with the mean and variance integrated out."""

        def log_normaliser(sums: Floats) -> Floats:
            _, kappa, psi, nu = self._posterior(sums)
            return np.asarray(gammaln(nu) - nu * np.log(psi) - np.log(kappa) / 2)

        change = log_normaliser(sums) - log_normaliser(np.zeros(3))
        return np.asarray(change - sums[0] * np.log(2 * np.pi) / 2)

    def timing(self, sums: Floats) -> Timing:
        """Returns the posterior's mean hour and spread."""
        m, _, psi, nu = self._posterior(sums)
        return Timing(m, np.sqrt(psi / nu), None)

    def _posterior(self, sums: Floats) -> tuple[Floats, Floats, Floats, Floats]:
        """Returns the posterior's m, κ, ψ and ν by equation 6, rearranged to use plain sums.

        The paper's first t_k is the mean.
        """
        records, hour_sum, square_sum = sums
        kappa = self.kappa + records
        m = (self.kappa * self.m + hour_sum) / kappa
        psi = self.psi + (square_sum + self.kappa * self.m**2 - kappa * m**2) / 2
        return m, kappa, psi, self.nu + records / 2


@dataclass(frozen=True)
class VonMisesTimeModel:
    """Models hours as von Mises, so that 23:30 is near 00:30, with a share at the weekend.

    As in the paper, each pattern's spread is held near √2 hours by `prior_records` imagined ones.
    """

    prior_records: float
    day_types = 2  # weekdays and the weekend

    def basis(self, hour: Floats, is_weekend: Flags) -> Floats:
        """Returns what a record adds to the sufficient statistics: 1, cos, sin and is-weekend."""
        angle = hour * _RADIANS_PER_HOUR
        return np.stack([np.ones_like(hour), np.cos(angle), np.sin(angle), is_weekend * 1.0])

    def density(self, sums: Floats, hour: Floats, is_weekend: Flags) -> Floats:
        """Returns the density of the hour times the chance of the type of day."""
        timing = self.timing(sums)
        # The mean is uncertain while records are few. With none, every hour is alike.
        kappa = _concentration(self._resultant(sums)) * sums[0] / (sums[0] + 1)
        closeness = np.cos((hour - timing.mean_hour) * _RADIANS_PER_HOUR) - 1
        weekend = self._weekend_share(sums)
        day = np.where(is_weekend, weekend, 1 - weekend)
        return np.asarray(day * np.exp(kappa * closeness) / (24 * i0e(kappa)))

    def log_evidence(self, sums: Floats) -> Floats:
        """Returns each pattern's log-likelihood of its records' times.

        The mean and the weekend's share are integrated out, and the spread is at its best.
        """
        records, length = sums[0], np.hypot(sums[1], sums[2])
        kappa, prior_kappa = _concentration(self._resultant(sums)), _concentration(_PRIOR_RESULTANT)
        hours = _log_i0(kappa * length) - records * (_log_i0(kappa) + np.log(24))
        spread = (kappa - prior_kappa) * _PRIOR_RESULTANT - _log_i0(kappa) + _log_i0(prior_kappa)
        weekend, weekday = _WEEKEND_PRIOR
        days = betaln(weekend + sums[3], weekday + records - sums[3]) - betaln(weekend, weekday)
        return np.asarray(hours + self.prior_records * spread + days)

    def timing(self, sums: Floats) -> Timing:
        """Returns the circular mean and standard deviation, and the smoothed weekend share."""
        mean_hour = np.arctan2(sums[2], sums[1]) / _RADIANS_PER_HOUR % 24
        spread_hours = np.sqrt(-2 * np.log(self._resultant(sums))) / _RADIANS_PER_HOUR
        return Timing(mean_hour, spread_hours, self._weekend_share(sums))

    def _resultant(self, sums: Floats) -> Floats:
        """Returns the mean resultant length of each pattern's hours, with the prior's records."""
        length = np.hypot(sums[1], sums[2]) + self.prior_records * _PRIOR_RESULTANT
        return np.asarray(length / (sums[0] + self.prior_records))

    def _weekend_share(self, sums: Floats) -> Floats:
        return np.asarray((sums[3] + _WEEKEND_PRIOR[0]) / (sums[0] + sum(_WEEKEND_PRIOR)))


TimeModel = NormalTimeModel | VonMisesTimeModel
_PRIOR_RESULTANT = np.exp(-((np.asarray(PRIOR_SPREAD_HOURS) * _RADIANS_PER_HOUR) ** 2) / 2)


def slot_times(time_model: TimeModel, slots: int) -> tuple[Floats, Flags]:
    """Returns each slot's middle hour, and whether it is at the weekend, as two columns."""
    bins = slots // time_model.day_types
    is_weekend, time_bin = np.divmod(np.arange(slots)[:, None], bins)
    return (time_bin + 0.5) * 24 / bins, is_weekend > 0


def time_sums(time_model: TimeModel, slot_counts: Ints) -> Floats:
    """Returns the sufficient statistics as [sum, pattern], from counts by slot and pattern."""
    return np.asarray(
        (time_model.basis(*slot_times(time_model, len(slot_counts))) * slot_counts).sum(axis=1)
    )


def _concentration(resultant: Floats) -> Floats:
    """Returns the von Mises κ for a mean resultant length, by Best and Fisher's approximation."""
    r = resultant
    loose, middling = 2 * r + r**3 + 5 * r**5 / 6, 1.39 * r - 0.4 + 0.43 / (1 - r)
    return np.where(r < 0.53, loose, np.where(r < 0.85, middling, 1 / (r**3 - 4 * r**2 + 3 * r)))


def _log_i0(x: Floats) -> Floats:
    """Returns the log of the Bessel function I₀, without overflow."""
    return np.asarray(np.log(i0e(x)) + x)
