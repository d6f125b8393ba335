"""Equations 3 to 9 written out directly, on dense vectors, with SciPy's distributions."""

from typing import NamedTuple

import numpy as np
from scipy import stats
from scipy.special import gammaln


class Record(NamedTuple):
    user: str
    hour: float
    locations: np.ndarray
    apps: np.ndarray


def dense_records(usage_records, locations, apps):
    """For hourly bins."""
    dense = {}
    for row in usage_records.iter_rows(named=True):
        hour = row["local_time"].hour + 0.5
        empty = Record(row["user_id"], hour, np.zeros(len(locations)), np.zeros(len(apps)))
        record = dense.setdefault((row["user_id"], row["bin_start"]), empty)
        record.locations[list(locations).index(row["location_id"])] += row["count"]
        record.apps[list(apps).index(row["app_id"])] += row["count"]
    return list(dense.values())


def time_density(hour, members, priors):
    hours = np.array([member.hour for member in members])
    n, mean = len(hours), hours.mean() if members else 0.0
    kappa, nu = priors.kappa0 + n, priors.nu0 + n / 2
    m = (priors.kappa0 * priors.m0 + n * mean) / kappa
    psi = priors.psi0 + ((hours - mean) ** 2).sum() / 2
    psi += priors.kappa0 * n / kappa * (priors.m0 - mean) ** 2 / 2
    return stats.t.pdf(hour, 2 * nu, m, np.sqrt(psi * (kappa + 1) / (kappa * nu)))


def beta_ratio(held, added):
    def log_beta(vector):
        return gammaln(vector).sum() - gammaln(vector.sum())

    return np.exp(log_beta(held + added) - log_beta(held))


def dirichlets(own, priors):
    b = sum((member.locations for member in own), np.full(priors.locations, priors.beta))
    c = sum((member.apps for member in own), np.full(priors.apps, priors.gamma))
    return b, c


def likelihood(record, members, own, priors):
    """Equation 4, given the pattern's other records and those of them that are the user's."""
    b, c = dirichlets(own, priors)
    time = time_density(record.hour, members, priors)
    return time * beta_ratio(b, record.locations) * beta_ratio(c, record.apps)


def conditional(records, at, z, priors, columns, shared_z=None):
    """Equation 3 for one record. Empty columns divide the weight of a new pattern.

    The shared statistics come from `shared_z`, the patterns at the start of the sweep.
    """
    shared_z = z if shared_z is None else shared_z
    others = [(j, other) for j, other in enumerate(records) if j != at]
    spare = columns - len(set(shared_z))
    masses = []
    for k in range(columns):
        members = [other for j, other in others if shared_z[j] == k]
        own = [other for j, other in others if z[j] == k and other.user == records[at].user]
        weight = priors.alpha * (len(members) if k in shared_z else priors.epsilon / spare)
        masses.append((len(own) + weight) * likelihood(records[at], members, own, priors))
    return np.array(masses) / sum(masses)
