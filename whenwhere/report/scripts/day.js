// One day: its stays, trips and gaps in order, its readings by hour, and its map.

// Each mode also has its own dashes, so that none depends on colour.
const MODES = {
  walk: { text: "on foot", stroke: "#009e73", strokeDash: [2, 3] },
  cycle: { text: "by bicycle", stroke: "#e69f00", strokeDash: [7, 3] },
  road: { text: "by road", stroke: "#0072b2", strokeDash: [1, 0] },
  rail: { text: "by rail", stroke: "#cc79a7", strokeDash: [12, 3, 3, 3] },
  air: { text: "by air", stroke: "#56b4e9", strokeDash: [16, 8] },
  unknown: { text: "mode unknown", stroke: "#3d4654", strokeDash: [1, 0], strokeWidth: 1.5 },
};
const UNRECORDED = { text: "way not recorded", stroke: GREY, strokeDash: [1, 5], strokeWidth: 1.5 };
const KINDS = { stay: "Stay", trip: "Trip", gap: "Not recorded" };

/** Returns the function that fills the panel. */
function dayPanel(parts) {
  const hasPositions = diary.fixes.size > 0 || diary.places.some(hasPosition);
  showMapIf(parts.map, hasPositions);
  const map = hasPositions ? new PlainMap(parts.map) : null;

  return (day) => {
    const events = diary.eventsOn(day);
    const places = [...new Set(events.map((event) => event.place).filter(hasPosition))];
    const km = diary.days.get(day)?.km ?? null;
    parts.date.textContent = fullDateText(day) + (km === null ? "" : ` · ${amountText(km)} km`);
    parts.events.replaceChildren(...events.map((event) => eventItem(event, day, places.indexOf(event.place) + 1)));
    drawChart(parts.strip, stripSpec(events, day));
    if (map) drawDayMap(map, parts, events, places, day);
  };
}

function eventItem(event, day, mark) {
  const at = (minute) => clockText(minute) + (dayOf(minute) === day ? "" : ` on ${shortDateText(dayOf(minute))}`);
  const isFromBefore = dayOf(event.start) < day;
  const legs = diary.legs.get(event.event_id) ?? [];
  const legText = (leg) => [MODES[leg.mode].text, legs.length > 1 && durationText(leg.minutes), leg.distance_m !== null && distanceText(leg.distance_m)];
  const title = {
    stay: () => `${mark ? `${mark} · ` : ""}${placeName(event)}`,
    trip: () => `Trip ${legs.map((leg) => legText(leg).filter(Boolean).join(", ").replace(/^mode unknown/, "by an unknown mode")).join("; then ")}`,
    gap: () => `Not recorded${event.distance_m >= 500 ? `, at least ${distanceText(event.distance_m)} travelled` : ""}`,
  }[event.kind]();
  const when = [
    `${isFromBefore ? `From ${at(event.start)} until` : "Until"} ${at(event.end)}`,
    durationText(event.minutes),
    event.hasClockChange && "the clock changed",
    event.kind !== "gap" && event.minutes >= 60 && event.observed_percent < 50 && `readings cover ${event.observed_percent ? `only ${event.observed_percent}` : "under 1"}% of it`,
  ];
  const actions = (diary.actions.get(day) ?? []).filter((row) => row.event_id === event.event_id);
  const done = actions.map(({ action, times }) => `${diary.data.actionNames[action]} ×${times}`).join(", ");
  return element("li", { class: event.kind },
    element("time", {}, isFromBefore ? "…" : clockText(event.start)),
    element("div", {},
      element("p", {}, element(event.kind === "stay" ? "strong" : "span", {}, title)),
      element("p", { class: "note" }, when.filter(Boolean).join(" · ")),
      done && element("p", { class: "note" }, done),
      event.reason && element("p", { class: "unusual" }, `Unusual: ${event.reason}`),
    ),
  );
}

/** The diary over the hours, and below it the half-hours in which each sensor has a reading. */
function stripSpec(events, day) {
  const hour = (minute) => Math.max(0, Math.min(24, (minute - day * MINUTES_PER_DAY) / 60));
  const spans = events.map((event) => ({
    row: "Diary", from: hour(event.start), to: hour(event.end), kind: KINDS[event.kind],
    tip: event.kind === "stay" ? placeName(event) : KINDS[event.kind],
  }));
  const readings = (diary.sensors.get(day) ?? []).flatMap(({ sensor, readings, half_hours }) =>
    range(0, 48).filter((n) => Math.floor(half_hours / 2 ** n) % 2).map((n) => (
      { row: `${sensor} (${readings.toLocaleString("en")})`, from: n / 2, to: (n + 1) / 2, kind: "Readings", tip: counted(readings, "reading") }
    )),
  );
  const domain = [...Object.values(KINDS), "Readings"];
  const kind = (range) => ({ field: "kind", title: null, scale: { domain, range }, legend: { orient: "bottom", columns: 4 } });
  const encoding = {
    x: { field: "from", ...HOUR_AXIS }, x2: { field: "to" },
    y: { field: "row", type: "nominal", sort: null, title: null },
    fill: kind(["#8fc1df", INK, "white", "#b9c1cc"]), stroke: kind(["white", INK, GREY, "transparent"]),
    strokeDash: { condition: { test: `datum.kind === "${KINDS.gap}"`, value: [2, 2] }, value: [1, 0] },
    tooltip: { field: "tip" },
  };
  return { height: { step: 17 }, data: { values: [...spans, ...readings] }, mark: "bar", encoding };
}

function drawDayMap(map, parts, events, places, day) {
  const fixes = (diary.fixes.get(day) ?? []).map((fix) => (
    { ...inDegrees(fix), size: 40, fill: "#4a5568", fillOpacity: 0.35, strokeWidth: 0, tooltip: `A reading at ${clockText(fix.minute)}` }
  ));
  const stays = places.map(({ latitude, longitude, name }, n) => (
    { latitude, longitude, size: 150, fill: "white", fillOpacity: 0.9, stroke: INK, strokeWidth: 2.5, label: `${n + 1} · ${name}`, tooltip: name }
  ));
  const lines = dayLines(events);
  // Each day has its own side of the world, so that no flight over the Pacific is torn in two.
  map.nearX = undefined;
  map.show([...fixes, ...stays], lines);
  const shown = [...stays, ...lines.flatMap((line) => line.points)];
  // One stray fix should not set the scale. `All` shows it.
  map.focus(shown.length ? shown : fixes);
  const total = diary.sensors.get(day)?.find((row) => row.sensor === "location")?.readings ?? 0;
  const key = ({ text, stroke, strokeDash, strokeWidth }) =>
    element("span", { class: "key" },
      element("svg", { width: 32, height: 6 }, element("line", { x2: 32, y1: 3, y2: 3, stroke, "stroke-width": strokeWidth, "stroke-dasharray": strokeDash })),
      text,
    );
  parts.legend.replaceChildren(
    ...[...new Map(lines.map((line) => [line.text, line])).values()].flatMap((line) => [key(line), " "]),
    !total ? "No position was read on this day." : `Dots are ${fixes.length < total ? `${fixes.length} of ` : ""}the day's ${counted(total, "reading")} of position.`,
    lines.length ? ` Routes are simplified to within ${distanceText(diary.data.toleranceM)}.` : "",
  );
}

/** The legs' routes. Where a gap or a trip has none, a dotted line joins the known positions. */
function dayLines(events) {
  const lines = [];
  let last = null, isBroken = false;
  const reach = (position) => {
    if (isBroken && last && position !== last) lines.push({ ...UNRECORDED, tooltip: UNRECORDED.text, points: [last, position] });
    isBroken = false;
  };
  for (const event of events) {
    if (hasPosition(event.place)) reach(event.place), (last = event.place);
    if (event.kind === "gap") isBroken = true;
    for (const leg of diary.legs.get(event.event_id) ?? []) {
      const points = diary.routes.get(leg.number)?.map(inDegrees);
      if (!points) {
        isBroken = true;
        continue;
      }
      reach(points[0]);
      last = points.at(-1);
      lines.push({ strokeWidth: 3, ...MODES[leg.mode], tooltip: `${MODES[leg.mode].text}, ${durationText(leg.minutes)}`, points });
    }
  }
  return lines;
}
