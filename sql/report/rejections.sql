-- The commonest reasons for rejecting a row, each with its first case.
select reason, count(*) as rows, arg_min(file || ', line ' || line, (file, line)) as first_in
from rejected_rows
group by reason
order by rows desc, reason
limit 10
