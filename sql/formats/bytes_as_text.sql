-- Some writers of Parquet store text as bytes. Other bytes, such as hashes, become their digits.
select coalesce(try(decode(bytes)), lower(hex(bytes))) as text from cells
