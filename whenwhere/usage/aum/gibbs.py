"""One sweep of the collapsed Gibbs sampler (Algorithm 2) over some users.

Users meet only in the table of records by slot of time and pattern. It is held fixed for a sweep,
less the record being redrawn, so shards can be swept apart and their tables added. A user's own
counts are always exact. The record being redrawn is subtracted from them as they are read, so
one that stays in its pattern changes nothing.
"""

from typing import NamedTuple

import numpy as np

from whenwhere.base.arrays import Floats, Ints
from whenwhere.base.kernels import allocation_free, inlined
from whenwhere.usage.aum import lanes
from whenwhere.usage.aum.active_patterns import (
    FIT,
    ITEMS,
    MASS,
    PATTERN,
    RECORDS,
    ROW,
    TOTALS,
    WEIGHT,
    UserTable,
    activate_pattern,
    count_user,
    empty_user_table,
)
from whenwhere.usage.aum.likelihood import (
    Dirichlets,
    dirichlets_of,
    fill_fits,
    score_and_clear,
    side_factors,
)
from whenwhere.usage.aum.merging import Overlap, Pairs, add_overlap, empty_pairs
from whenwhere.usage.aum.packing import PackedRecords
from whenwhere.usage.aum.priors import Priors
from whenwhere.usage.aum.shared_factors import SharedFactors, shared_factors

HELD = -1.0
"""A record that has this in place of its uniform keeps its pattern."""
_WEIGHED = -2.0  # it keeps its pattern too, and that pattern's chance replaces this number


class ShardTotals(NamedTuple):
    """Holds the sums that one shard's sweep adds to the next state of the chain."""

    bin_counts: Ints
    # The log-likelihood of the locations and apps, and for β and then γ the numerator and the
    # denominator of its next value.
    steps: Ints
    overlap: Overlap | None

    def plus(self, other: "ShardTotals") -> "ShardTotals":
        """Adds two shards' totals. They are integers, so the order does not matter."""
        overlap = self.overlap and other.overlap and Overlap(*np.add(self.overlap, other.overlap))
        return ShardTotals(self.bin_counts + other.bin_counts, self.steps + other.steps, overlap)


class _Draws(NamedTuple):
    """Holds the uniforms that a sweep reads, and the patterns and totals that it writes."""

    z: Ints
    uniforms: Floats
    bin_counts: Ints
    steps: Ints


def sweep(
    records: PackedRecords,
    z: Ints,
    shared: SharedFactors,
    priors: Priors,
    uniforms: Floats,
    measures_overlap: bool = False,
) -> tuple[Ints, ShardTotals]:
    """Redraws each record's pattern with one uniform. Returns the patterns and their totals."""
    is_in_range = z.min(initial=0) >= 0 and z.max(initial=0) < shared.patterns
    if not (is_in_range and len(z) == len(uniforms) == len(records.slot)):  # the kernel trusts them
        raise ValueError("The patterns are not those of these records.")
    bin_counts = np.zeros((shared.slots, shared.patterns), np.int64)
    draws = _Draws(z.astype(np.int16), uniforms, bin_counts, np.zeros(5, np.int64))
    user = empty_user_table(records, shared)
    pairs = empty_pairs(user, shared.patterns if measures_overlap else 0)
    _sweep(records, draws, shared, dirichlets_of(priors, records), user, pairs)
    overlap = Overlap(pairs.users, pairs.loss_steps) if measures_overlap else None
    return draws.z, ShardTotals(bin_counts, draws.steps, overlap)


def chances(records: PackedRecords, z: Ints, bin_counts: Ints, priors: Priors) -> Floats:
    """Returns each record's probability of its own pattern, given all other records' patterns."""
    bin_counts = np.pad(bin_counts, ((0, 0), (0, 1)))  # so that a new pattern has a column
    found = np.full(len(z), _WEIGHED)
    sweep(records, z, shared_factors(bin_counts, priors), priors, found)
    return np.round(found, 4)


def count_bins(records: PackedRecords, z: Ints, slots: int, patterns: int) -> Ints:
    """Counts the records by slot of time and by the pattern that `z` gives them."""
    cells = records.slot.astype(np.int64) * patterns + z
    return np.bincount(cells, minlength=slots * patterns).reshape(slots, patterns)


@allocation_free
def _sweep(
    packed: PackedRecords,
    all_draws: _Draws,
    factors: SharedFactors,
    tables: Dirichlets,
    user_table: UserTable,
    all_pairs: Pairs,
) -> None:
    """Redraws the records of one user after another, and adds up the totals in `all_draws`."""
    lanes.no_unrolling()
    records, draws = lanes.unchecked(packed), lanes.unchecked(all_draws)
    shared, dirichlets = lanes.unchecked(factors), lanes.unchecked(tables)
    user, pairs = lanes.unchecked(user_table), lanes.unchecked(all_pairs)
    for number in range(len(packed.user_key)):
        columns = count_user(user, records, number, draws.z, shared, dirichlets.prior)
        columns = _redraw(user, records, number, columns, draws, shared, dirichlets)
        for record in range(records.user_start[number], records.user_start[number + 1]):
            draws.bin_counts[records.slot[record] * shared.patterns + draws.z[record]] += 1
        if pairs.patterns:
            items = records.item_start[2 * number + 2] - records.item_start[2 * number]
            add_overlap(pairs, user, columns, items, dirichlets.prior)
        score_and_clear(user, records, number, columns, dirichlets, draws.steps)


@inlined
def _redraw(
    user: UserTable,
    records: PackedRecords,
    number: int,
    columns: int,
    draws: _Draws,
    shared: SharedFactors,
    dirichlets: Dirichlets,
) -> int:
    """Redraws each of a user's records by equation 3. Returns the number of columns now in use."""
    lanes.no_unrolling()
    cells, whole_prior = user.cells, (dirichlets.prior[2], dirichlets.prior[3])
    end = before = records.entry_start[number]
    for record in range(records.user_start[number], records.user_start[number + 1]):
        first = end
        middle = first + records.sizes[2 * record]
        end = middle + records.sizes[2 * record + 1]
        uniform, slot = draws.uniforms[record], records.slot[record]
        left = int(np.int64(draws.z[record]))
        if uniform == HELD:
            continue
        locations, apps = float(middle - first), float(end - middle)
        if records.has_counts:
            locations = apps = 0.0
            for entry in range(first, end):
                locations += records.entry_count[entry] * (entry < middle)
                apps += records.entry_count[entry] * (entry >= middle)
        column, empty_fit = user.column_of[left], 0.0
        is_plain = locations + apps <= dirichlets.max_plain_uses
        if not is_plain:
            empty_fit = fill_fits(user, records, (first, middle, end), column, columns, dirichlets)

        # The pattern that the record leaves, without it. All inactive ones fit it alike.
        weight = shared.weight_without[left]
        density = shared.time_density_without[left * shared.slots + slot]
        others, unoccupied_mass = cells[column + RECORDS] - 1.0, shared.total_mass[slot]
        if others == 0:
            unoccupied_mass += weight * density
        own_mass = (others + weight) * density if others > 0 else 0.0
        block, last_column, occupied_mass = 0, user.column_starts[columns - 1], 0.0
        while block <= last_column:
            if is_plain:
                own = lanes.put(0.0, column - block, 1.0)
                total = lanes.load(cells, block + TOTALS) - own * locations + whole_prior[0]
                a = side_factors(user, records, (first, middle), block, own, total, whole_prior[0])
                total = lanes.load(cells, block + TOTALS + ROW) - own * apps + whole_prior[1]
                b = side_factors(user, records, (middle, end), block, own, total, whole_prior[1])
                fits, empty_fit = a[0] * b[0] / (a[1] * b[1]), a[2] * b[2] / (a[3] * b[3])
                lanes.store(cells, block + FIT, fits)
            else:
                fits = lanes.load(cells, block + FIT)
            weights = lanes.load(cells, block + WEIGHT)
            densities = lanes.load(user.densities, block + ROW * slot)
            unoccupied_mass -= lanes.total(weights * densities)
            masses = (lanes.load(cells, block + RECORDS) + weights) * densities
            masses, added = lanes.running_sums(lanes.put(masses, column - block, own_mass) * fits)
            lanes.store(cells, block + MASS, masses + occupied_mass)
            block, occupied_mass = block + user.block, occupied_mass + added
        whole = occupied_mass + (unoccupied_mass * empty_fit if unoccupied_mass > 0 else 0.0)

        if uniform == _WEIGHED:
            # A record that is alone in its pattern has the chance of a new one.
            mass = (weight * density if weight > 0 else shared.new_mass[slot]) * empty_fit
            mass = own_mass * cells[column + FIT] if others > 0 else mass
            draws.uniforms[record] = mass / whole if whole > 0 else 1.0
            continue
        target, drawn = uniform * whole, left
        if target < occupied_mass:
            block = 0
            while cells[block + MASS + ROW - 1] <= target:
                block += user.block
            chosen = block + lanes.count_at_most(lanes.load(cells, block + MASS), target)
            if chosen == column:
                continue
            drawn = int(cells[chosen + PATTERN])
        elif whole > occupied_mass:
            target = (target - occupied_mass) / empty_fit
            for pattern in range(shared.patterns):
                mass = shared.weight[pattern] * shared.time_density[pattern * shared.slots + slot]
                mass = weight * density if pattern == left else mass
                if mass > 0 and (user.column_of[pattern] < 0 or (pattern == left and others == 0)):
                    drawn, target = pattern, target - mass
                    if target < 0:
                        break

        cells[column + RECORDS] = others
        if others == 0:
            user.column_of[left], cells[column + WEIGHT] = -1, 0.0
        if user.column_of[drawn] < 0:
            needed = activate_pattern(user, shared, drawn)
            columns = needed if needed > columns else columns
        draws.z[record], chosen = drawn, user.column_of[drawn]
        cells[chosen + RECORDS] += 1.0
        for row, uses in ((TOTALS, locations), (TOTALS + ROW, apps)):
            cells[column + row] -= uses
            cells[chosen + row] += uses
        while first < end:
            row = ITEMS + ROW * records.entry_item[first]
            count = records.entry_count[first] if records.has_counts else 1
            cells[column + row] -= count
            cells[chosen + row] += count
            user.entry_column[first - before] = chosen
            first += 1
    return columns
