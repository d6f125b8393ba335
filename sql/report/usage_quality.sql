-- Figure 3 of Wang et al.: the quantiles of each measure over people, without the top hundredth.
with measures as (
    unpivot (
        select
            records::double as "Records", locations::double as "Locations", apps::double as "Apps",
            missing_ratio as "Share of empty bins", median_gap_s / 60 as "Median minutes between rows",
            radius_of_gyration_km as "Radius of gyration, km"
        from usage_quality
    ) on columns(*) into name measure value value
)
select measure, unnest([step * 0.99 / 40 for step in range(41)])::double as share,
    unnest(quantile_disc(value, [step * 0.99 / 40 for step in range(41)])) as value
from measures
group by measure
order by measure, share
