-- The attacks and gaps, with both kinds of traces side by side.
select
    replace(metric, '_', ' ') as measure,
    max(value) filter (traces = 'synthetic_traces') as private,
    max(chance_value) filter (traces = 'synthetic_traces') as chance_for_private,
    max(value) filter (traces = 'personal_synthetic_traces') as personal,
    max(chance_value) filter (traces = 'personal_synthetic_traces') as chance_for_personal
from privacy_metrics
where metric != 'audited_users'
group by metric
order by metric not like '%auc', metric not like 'link%', metric not like 'home%', metric
