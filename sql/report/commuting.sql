-- The measures of commuting, with the log and both kinds of traces side by side.
select
    replace(metric, '_', ' ') as measure,
    max(real_value) filter (traces = 'synthetic_traces') as real,
    max(value) filter (traces = 'synthetic_traces') as private,
    max(value) filter (traces = 'personal_synthetic_traces') as personal
from fidelity_metrics
where starts_with(metric, 'commut') or starts_with(metric, 'timed_moves')
group by metric
having count(value) > 0
order by metric
