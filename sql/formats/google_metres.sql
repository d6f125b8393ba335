-- A stated distance. Google writes 0 or NaN for one that it does not know.
create macro metres(text) as case when try_cast(text as double) between 1e-3 and 1e8 then text end;
