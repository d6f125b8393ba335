// Choose a pattern, and see when, where and with which apps it happens.

function showPatterns(root, data) {
  const parts = partsOf(root), patterns = rowsOf(data.patterns);
  const byPattern = (columns) => Map.groupBy(rowsOf(columns), (row) => row.pattern_id);
  const [hours, categories, locations, apps] = [data.hours, data.categories, data.locations, data.apps].map(byPattern);
  const placed = [...locations.values()].flat().filter(hasPosition);
  if (!patterns.length) return void (root.hidden = true);
  parts.map.hidden = parts.where.hidden = !placed.length;
  const map = placed.length ? new PlainMap(parts.map, { aspect: 0.5 }) : null;
  const cut = data.allPatterns > patterns.length ? `The ${patterns.length} largest of ${data.allPatterns}, with` : "With";
  parts.note.textContent = `${cut} their shares of all records. Choose one.`;

  function shareList(title, rows) {
    const most = highest(rows.flatMap((row) => [row.share, row.overall])) * 1.02;
    const item = ({ item, aside, share, overall }) =>
      element(
        "li",
        { class: "share", style: `--share: ${(100 * share) / most}%; --overall: ${(100 * overall) / most}%`, title: `${percentText(overall)} in all patterns` },
        element("span", {}, nameWithAside({ name: item, aside })),
        element("span", { class: "number" }, percentText(share)),
      );
    return rows.length ? [element("div", {}, element("h4", {}, title), element("ol", { class: "plain" }, rows.slice(0, 8).map(item)))] : [];
  }

  /** Patterns that only a number tells apart get the app, or else the location, that stands out most. */
  function distinction({ name, pattern_id }) {
    const own = apps.get(pattern_id), rows = own?.length > 1 ? own : locations.get(pattern_id);
    if (!rows || !name.endsWith(` #${pattern_id}`)) return null;
    const { item } = rows.reduce((a, b) => (b.share - b.overall > a.share - a.overall ? b : a));
    return `${rows === own ? "more of" : "more at"} ${item}`;
  }

  function show(chosen) {
    const items = patterns.map((pattern) =>
      rankedItem({
        key: pattern.pattern_id,
        name: nameWithAside({ name: pattern.name, aside: distinction(pattern) }),
        value: percentText(pattern.share),
        share: pattern.share / patterns[0].share,
        isChosen: pattern === chosen,
        choose: () => (show(pattern), bringIntoView(parts.panel)),
      }),
    );
    refill(parts.list, items);
    const own = (rows) => rows.get(chosen.pattern_id) ?? [];
    const facet = (name) => own(categories).filter((row) => row.facet === name);
    parts.name.textContent = `Pattern ${chosen.pattern_id}: ${chosen.name}`;
    const values = own(hours).map(({ hour, weight }) => ({ hour: Number(hour), end: Number(hour) + 0.9, weight }));
    const y = { field: "weight", type: "quantitative", title: "of its records", axis: { format: ".0%", tickCount: 3 } };
    const encoding = { x: { field: "hour", ...HOUR_AXIS }, x2: { field: "end" }, y, y2: { datum: 0 } };
    drawChart(parts.when, { height: 80, data: { values }, mark: "rect", encoding });
    parts.shares.replaceChildren(
      ...shareList("Locations", own(locations)),
      ...shareList("Kinds of places nearby", facet("poi_category")),
      ...shareList("Apps", own(apps)),
      ...shareList("Kinds of apps", facet("app_category")),
    );
    const most = highest(own(locations).map((row) => row.share));
    map?.show(own(locations).filter(hasPosition).map((row) => ({
      ...row, size: 8 + (500 * row.share) / most, tooltip: `${labelOfNamed({ name: row.item, aside: row.aside })}: ${percentText(row.share)} of its uses`,
    })));
  }

  show(patterns[0]);
  map?.focus(core(placed, (row) => row.share, 0.9));
}
