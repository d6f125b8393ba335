-- The first 60 bits of each id's MD5. The engines' own hash() changes between releases.
select user_id, ('0x' || left(md5(user_id), 15))::bigint as user_key
from users
