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
const LOCATING_SENSORS = ["location", "cell", "wifi", "place"];
const KINDS = { stay: "Stay", trip: "Trip", gap: "Not recorded" };

/** Returns the function that fills the panel. */
function dayPanel(parts) {
  const hasPositions = diary.fixes.size > 0 || diary.places.some(hasPosition);
  showMapIf(parts.map, hasPositions);
  const map = hasPositions ? new PlainMap(parts.map, { choose: ({ trip = null }) => chooseOnMap(trip) }) : null;
  const correctorOf = corrector(parts);
  // A trip is known by its event's number. One stays `chosen`, and another may be pointed at for a while.
  let items = new Map(), chosen = null, marked = null, markOnMap = () => {};

  function mark(trip) {
    if (trip !== marked) markOnMap((marked = trip));
    markInList(trip);
  }

  function markInList(trip) {
    items.forEach((item, number) => item.classList.toggle("marked", number === trip));
  }

  function choose(trip) {
    mark((chosen = trip));
    for (const button of parts.panel.querySelectorAll("[data-trip]")) button.ariaPressed = button.dataset.trip === `${trip}`;
  }

  function chooseOnMap(trip) {
    choose(trip);
    items.get(trip)?.querySelector("[data-trip]").focus({ preventScroll: true });
    items.get(trip)?.scrollIntoView({ block: "nearest" });
  }

  function chooseInList(trip, lines) {
    choose(trip === chosen ? null : trip);
    map.focus(lines.filter((line) => chosen === null || line.trip === chosen).flatMap((line) => line.points));
    parts.map.scrollIntoView({ block: "nearest" });
  }

  const pointing = (trip) => ({ onpointerenter: () => mark(trip), onpointerleave: () => mark(chosen), onfocusin: () => mark(trip), onfocusout: () => mark(chosen) });
  const letterButton = (trip, letter, label, onclick) =>
    element("button", { class: "letter", "data-trip": trip, "aria-pressed": false, "aria-label": label, title: label, onclick }, letter);
  // The map is not drawn again under the pointer, which would lose the click.
  if (map) inTurn(() => map.view.addEventListener("pointermove", (_, item) => markInList(item?.datum?.trip ?? marked)));
  parts.map.addEventListener("pointerleave", () => markInList(marked));

  return (day) => {
    const events = diary.eventsOn(day), travel = diary.travelOn(day), isRecorded = diary.recordedDays.includes(day);
    const places = [...new Set(events.map((event) => event.place).filter(hasPosition))];
    const lines = dayLines(events), drawn = events.filter(({ number }) => lines.some((line) => line.trip === number));
    const letters = new Map(drawn.map(({ number }, n) => [number, tripLetter(n)]));
    parts.date.textContent = `${fullDateText(day)} · ${isRecorded ? travel.text : "nothing recorded"}`;
    parts.thin.hidden = !travel.isThin || events.every((event) => event.kind === "gap");
    parts.thin.textContent = `Readings say where the phone was for ${travel.percent ? `only ${travel.percent}%` : "next to none"} of this day. Stays may be inferred across the rest, and trips may be missing.`;
    const item = (event) => {
      const { number } = event, letter = letters.get(number);
      const sign = letter ? letterButton(number, letter, `Show ${letter} on the map`, () => chooseInList(number, lines)) : places.indexOf(event.place) + 1;
      return element("li", { class: `${event.kind}${event.journey ? " joined" : ""}`, ...(letter && pointing(number)) }, eventParts(event, day, sign, correctorOf(event)));
    };
    [items, chosen, marked] = [new Map(events.map((event) => [event.number, item(event)])), null, null];
    const opensJourney = (event, n) => event.journey && event.journey !== events[n - 1]?.journey;
    parts.events.replaceChildren(...events.flatMap((event, n) => [...(opensJourney(event, n) ? [journeyItem(event.journey)] : []), items.get(event.number)]));
    parts.lines.replaceChildren(...(letters.size ? ["Find in the list:"] : []), ...[...letters].map(([trip, letter]) =>
      element("span", pointing(trip), letterButton(trip, letter, `Find ${letter} in the list`, () => chooseOnMap(trip))),
    ));
    drawChart(parts.strip, stripSpec(events, day, travel.isThin));
    if (map) markOnMap = drawDayMap(map, parts, { day, places, lines, letters });
  };
}

/** The heading over a journey's trips and waits. */
function journeyItem({ events, main_mode, transfers, wait_minutes, distance_m }) {
  const [first, last] = [events[0], events.at(-1)];
  const end = (word, stay) => (stay?.place ? ` ${word} ${stay.place.name}` : "");
  const facts = [
    durationText(Math.round((last.end_s - first.start_s) / 60)),
    distance_m !== null && distanceText(distance_m),
    main_mode !== "unknown" && `mostly ${MODES[main_mode].text}`,
    transfers && counted(transfers, "change"),
    wait_minutes && `${durationText(wait_minutes)} of waiting`,
  ];
  return element("li", { class: "journey" },
    element("p", {}, element("strong", {}, "Journey"), end("from", diary.events[first.number - 1]), end("to", diary.events[last.number + 1])),
    element("p", { class: "note" }, facts.filter(Boolean).join(" · ")),
  );
}

/** An event's time and text. Its `sign` on the map is a place's number, or the button with a line's letter. */
function eventParts(event, day, sign, correcting) {
  const at = (minute) => clockText(minute) + (dayOf(minute) === day ? "" : ` on ${shortDateText(dayOf(minute))}`);
  const isFromBefore = dayOf(event.start) < day;
  const legs = diary.legsOf(event);
  const legText = (leg) => [MODES[leg.mode].text, legs.length > 1 && durationText(leg.minutes), leg.distance_m !== null && distanceText(leg.distance_m)];
  const title = {
    stay: () => `${sign ? `${sign} · ` : ""}${event.journey ? "Wait at " : ""}${placeName(event)}`,
    trip: () => `Trip ${legs.map((leg) => legText(leg).filter(Boolean).join(", ").replace(/^mode unknown/, "by an unknown mode")).join("; then ")}`,
    gap: () => `Not recorded${event.distance_m >= 500 ? `, at least ${distanceText(event.distance_m)} travelled` : ""}`,
  }[event.kind]();
  const when = [
    townBeside(event.place),
    `${isFromBefore ? `From ${at(event.start)} until` : "Until"} ${at(event.end)}`,
    durationText(event.minutes),
    event.hasClockChange && "the clock changed",
    event.kind !== "gap" && event.minutes >= 60 && event.observed_percent < 50 && `readings cover ${event.observed_percent ? `only ${event.observed_percent}` : "under 1"}% of it`,
  ];
  const actions = (diary.actions.get(day) ?? []).filter((row) => row.event_id === event.event_id);
  const done = actions.map(({ action, times }) => `${diary.data.actionNames[action]} ×${times}`).join(", ");
  const heading = element(event.kind === "stay" && !event.journey ? "strong" : "span", { class: "what", title: event.place ? `id ${event.place.id}` : null }, title);
  return [
    element("time", {}, isFromBefore ? "…" : clockText(event.start)),
    element("div", {},
      element("p", {}, sign instanceof Node && sign, heading),
      element("p", { class: "note" }, when.filter(Boolean).join(" · "), correcting.button),
      done && element("p", { class: "note" }, done),
      event.reason && element("p", { class: "unusual" }, `Unusual: ${event.reason}`),
      correcting.box,
    ),
  ];
}

/** The diary over the hours, and below it the half-hours in which each sensor has a reading. */
function stripSpec(events, day, isThin) {
  const hour = (minute) => Math.max(0, Math.min(24, (minute - day * MINUTES_PER_DAY) / 60));
  const sensed = (diary.sensors.get(day) ?? []).filter(({ sensor }) => LOCATING_SENSORS.includes(sensor));
  const hasReading = (halfHours, n) => Math.floor(halfHours / 2 ** n) % 2;
  const spans = events.flatMap((event) => {
    const whole = {
      row: "Diary", from: hour(event.start), to: hour(event.end), kind: KINDS[event.kind],
      tip: event.kind === "stay" ? placeName(event) : KINDS[event.kind],
    };
    if (!isThin || event.kind !== "stay" || (event.observed_percent >= 90 && event.minutes < MINUTES_PER_DAY)) return [whole];
    // On a thin day, a stay is filled in only where there are readings.
    const seen = range(Math.floor(2 * whole.from), 2 * whole.to).filter((n) => sensed.some((row) => hasReading(row.half_hours, n)));
    const filled = seen.map((n) => ({ ...whole, from: Math.max(whole.from, n / 2), to: Math.min(whole.to, (n + 1) / 2) }));
    return [{ ...whole, kind: KINDS.gap, tip: `Not recorded, and inferred to be at ${whole.tip}` }, ...filled];
  });
  const readings = (diary.sensors.get(day) ?? []).flatMap(({ sensor, readings, half_hours }) =>
    range(0, 48).filter((n) => hasReading(half_hours, n)).map((n) => (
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
