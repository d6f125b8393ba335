-- How often the likeliest answer was right, a day ahead and on each user's latest records. `simple` is the
-- better of two plain counts. The first row is the one to act on. On the latest records, a guess of the location
-- is `given` the app if the log has apps, and the reverse.
select
    target,
    split,
    if(split = 'forward' and count(*) over (partition by split) > 1, if(target = 'app', 'location', 'app'), null) as given,
    max(top1) filter (model = 'best') as best,
    max(top1_low) filter (model = 'best') as best_low,
    max(top1_high) filter (model = 'best') as best_high,
    max(top1) filter (model = 'paper') as paper,
    max(top1) filter (model in ('own_frequencies', 'habits')) as simple
from prediction_scores
where split in ('forward', 'day_ahead') and top1 is not null
group by target, split
order by split, target desc
