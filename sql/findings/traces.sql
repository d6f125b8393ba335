-- The headline measures of the synthetic traces.
select
    max(value) filter (metric = 'hourly_visits_bc_busiest') as hourly,
    max(value) filter (metric = 'top_apps_bc') as apps,
    max(value) filter (metric = 'location_entropy_mean') as entropy,
    max(real_value) filter (metric = 'location_entropy_mean') as real_entropy
from fidelity_metrics
