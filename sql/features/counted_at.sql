-- The moment at which a reading counts: the last of it, so that a night is on the date of waking.
-- A day's total counts at its middle, since a tracker's midnight may not be that of the person's clock.
create macro is_days_total(began, ended) as epoch(ended) - epoch(began) between 23 * 3600 and 26 * 3600;

create macro counted_at(began, ended) as make_timestamptz(if(
    is_days_total(began, ended),
    (epoch_us(began) + epoch_us(ended)) // 2,
    greatest(epoch_us(began), epoch_us(ended) - 1)
))
