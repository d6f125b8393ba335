-- How often the likeliest answer was right: on each user's latest records, and a day ahead.
select
    target,
    split,
    max(top1) filter (model = 'best') as best,
    max(top1) filter (model = 'paper') as paper,
    max(top1) filter (model = 'own_frequencies') as own_frequencies,
    max(top1) filter (model = 'habits') as habits
from prediction_scores
where split in ('forward', 'day_ahead') and top1 is not null
group by target, split
order by split desc, target desc
