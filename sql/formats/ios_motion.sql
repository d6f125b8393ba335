-- One activity from the motions that iOS reports together. A phone is `stationary` in a moving car too.
create macro motion(motions) as coalesce(
    list_filter(motions, lambda word: word not in ('stationary', 'unknown'))[1],
    case when list_contains(motions, 'stationary') then 'still' end
);
