-- The likeliest of a detection's activities. Android ranks `on_foot` above the kind of it that it saw.
create macro likeliest(activities) as list_transform(
    [list_sort(list_transform(
        activities, lambda guess, rank: {'doubt': -guess.confidence, 'rank': rank, 'type': code(guess.type)}
    ))],
    lambda ranked: coalesce(
        list_filter(
            ranked, lambda guess: ranked[1].type = 'on_foot' and guess.type in ('walking', 'running')
        )[1].type,
        ranked[1].type
    )
)[1];
