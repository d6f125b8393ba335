"""The counts of the user who is being swept, in the few patterns that are active for them.

The counts are a table with a column for each active pattern, laid out so that one vector holds a
row of `lanes.WIDTH` columns. A column is known by where it starts: its cell in a row is
`cells[column + row]`. More columns than a vector holds go into further blocks.
"""

from typing import NamedTuple

import numpy as np

from whenwhere.base.arrays import Floats, Ints
from whenwhere.base.kernels import inlined
from whenwhere.usage.aum import lanes
from whenwhere.usage.aum.packing import PackedRecords
from whenwhere.usage.aum.shared_factors import SharedFactors

ROW = lanes.WIDTH
PATTERN = 0 * ROW
WEIGHT = 1 * ROW  # the pattern's shared one, or 0 while the column is free
FIT = 2 * ROW  # equation 7, for the record that is being redrawn
MASS = 3 * ROW  # the running sum of that record's chances
RECORDS = 4 * ROW  # n_k^u
TOTALS = 5 * ROW  # of the locations, and in the next row of the apps
ITEMS = 7 * ROW  # a row for each item: equations 8 and 9 without the prior


class UserTable(NamedTuple):
    """Holds one user's counts at a time. Between users, all are 0 and all columns are free."""

    cells: Floats
    densities: Floats  # further rows of `cells`, one for each slot: the pattern's time density
    block: int  # the cells in a block
    column_starts: Ints  # all of them, in order
    column_of: Ints  # [pattern], or -1
    entry_column: Ints  # from the user's first entry on
    prior: Floats  # [item]
    slots: Ints  # how many the user has records in, and then which
    slot_user: Ints  # [slot]: the last user who had it


def empty_user_table(records: PackedRecords, shared: SharedFactors) -> UserTable:
    """Allocates a table that fits any user of these records, with one column always free."""
    max_records, max_entries, max_items = (
        int(np.diff(starts).max(initial=0))
        for starts in (records.user_start, records.entry_start, records.item_start[::2])
    )
    blocks = min(shared.patterns, max_records + 1) // ROW + 1
    before_densities = ITEMS + ROW * max_items
    block = before_densities + ROW * shared.slots
    cells = np.zeros(blocks * block + 8)
    cells = cells[-cells.ctypes.data % 64 // 8 :]  # vectors are quicker within a line of the cache
    return UserTable(
        cells=cells,
        densities=cells[before_densities:],
        block=block,
        column_starts=(block * np.arange(blocks)[:, None] + np.arange(ROW)).ravel(),
        column_of=np.full(shared.patterns, -1),
        entry_column=np.empty(max_entries + ROW, np.int64),
        prior=np.empty(max_items),
        slots=np.empty(shared.slots + 2, np.int64),
        slot_user=np.full(shared.slots, -1),
    )


@inlined
def activate_pattern(user: UserTable, shared: SharedFactors, pattern: int) -> int:
    """Gives the pattern the first free column. Returns the number of columns up to that one."""
    lanes.no_unrolling()
    number = 0
    while user.cells[user.column_starts[number] + RECORDS] > 0:
        number += 1
    column, first_density = user.column_starts[number], pattern * shared.slots
    user.column_of[pattern] = column
    user.cells[column + PATTERN], user.cells[column + WEIGHT] = pattern, shared.weight[pattern]
    for at in range(user.slots[0]):
        slot = user.slots[1 + at]
        user.densities[column + ROW * slot] = shared.time_density[first_density + slot]
    return number + 1


@inlined
def count_user(
    user: UserTable,
    records: PackedRecords,
    number: int,
    z: Ints,
    shared: SharedFactors,
    priors: Floats,
) -> int:
    """Fills the table with the counts of one user. Returns the number of columns in use."""
    lanes.no_unrolling()
    start, stop = records.user_start[number], records.user_start[number + 1]
    slots = columns = end = 0
    for record in range(start, stop):
        slot = records.slot[record]
        user.slots[1 + slots] = slot
        slots += user.slot_user[slot] != number
        user.slot_user[slot] = number
    user.slots[0] = slots

    # With each entry's column noted, one long loop counts them, and not a short one per record.
    for record in range(start, stop):
        if user.column_of[z[record]] < 0:
            columns = activate_pattern(user, shared, int(np.int64(z[record])))
        column, first = user.column_of[z[record]], end
        user.cells[column + RECORDS] += 1.0
        end += records.sizes[2 * record] + records.sizes[2 * record + 1]
        while first < end:
            lanes.store(user.entry_column, first, column)
            first += ROW
    before = records.entry_start[number]
    for entry in range(end if records.has_counts else 0):
        cell = user.entry_column[entry] + ITEMS + ROW * records.entry_item[before + entry]
        user.cells[cell] += records.entry_count[before + entry]
    for entry in range(0 if records.has_counts else end):
        cell = user.entry_column[entry] + ITEMS + ROW * records.entry_item[before + entry]
        user.cells[cell] += 1.0

    first_item, first_app = records.item_start[2 * number], records.item_start[2 * number + 1]
    for item in range(records.item_start[2 * number + 2] - first_item):
        side = np.int64(first_item + item >= first_app)
        user.prior[item] = priors[side] * records.item_base[first_item + item]
        block = 0
        while block <= user.column_starts[columns - 1]:
            totals = block + TOTALS + ROW * side
            counts = lanes.load(user.cells, block + ITEMS + ROW * item)
            lanes.store(user.cells, totals, lanes.load(user.cells, totals) + counts)
            block += user.block
    return columns
