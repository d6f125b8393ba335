-- How often the likeliest answer was right, on each user's latest records.
select
    target,
    max(top1) filter (model = 'best') as best,
    max(top1) filter (model = 'paper') as paper,
    max(top1) filter (model = 'own_frequencies') as own_frequencies
from prediction_scores
where split = 'forward' and top1 is not null
group by target
order by target desc
