-- The text of the first of these properties that a feature has, whatever the case of its key.
create macro property(keys, texts, names) as list_filter(
    list_transform(names, lambda name: texts[list_position(keys, name)]), lambda text: text <> ''
)[1];
