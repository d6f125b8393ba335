-- The Bhattacharyya coefficients, with both kinds of traces side by side.
select
    replace(replace(metric, '_bc', ''), '_', ' ') as distribution,
    max(value) filter (traces = 'synthetic_traces') as private,
    max(value) filter (traces = 'personal_synthetic_traces') as personal
from fidelity_metrics
where contains(metric, '_bc')
group by metric
order by length(metric), metric
