-- The headline measures of each kind of synthetic traces.
select
    traces,
    max(value) filter (metric = 'location_bc') as locations,
    max(value) filter (metric = 'hour_bc') as hours,
    max(value) filter (metric = 'membership_auc') as auc
from (
    select traces, metric, value from fidelity_metrics
    union all
    select traces, metric, value from privacy_metrics
)
group by traces
having auc is not null and locations is not null
order by traces
