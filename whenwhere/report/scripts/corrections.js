// Correcting a stay, a trip or a gap, and the rows of corrections that this gives.

const CORRECTION_COLUMNS = ["start_time", "end_time", "state", "place_id", "mode", "merge_into"];
const STATES = { stay: "stationary", trip: "moving", gap: "unknown" };
const PLACES_OFFERED = 200;

/** The Unix second at which a zone's clocks show a minute. Of two such, it is the one nearer to `nearS`. */
function secondOnClock(minute, timeZone, nearS) {
  const format = new Intl.DateTimeFormat("en", { timeZone, timeZoneName: "longOffset" });
  const offsetS = (second) => {
    const [, sign, hours = 0, minutes = 0] = format.format(second * 1e3).match(/GMT(?:([+-])(\d\d):(\d\d))?/);
    return (sign === "-" ? -60 : 60) * (60 * hours + Number(minutes));
  };
  const candidates = [-864e2, 864e2].map((away) => 60 * minute - offsetS(60 * minute + away));
  const possible = candidates.filter((second) => second + offsetS(second) === 60 * minute);
  // In the hour that the clocks skip, neither is.
  return possible.sort((a, b) => Math.abs(a - nearS) - Math.abs(b - nearS))[0] ?? candidates[0];
}

/** Times are saved in UTC, which no border and no change of the clock makes doubtful. */
function correctedSpan(startS, endS, truth) {
  const [start_time, end_time] = [startS, endS].map((second) => new Date(second * 1e3).toISOString().replace(".000", ""));
  return { start_time, end_time, ...truth };
}

/** The rows for what a form says of an event. */
function correctionRows(event, { kind, place, isEveryVisit, modes, startS, endS }) {
  const isRetimed = startS !== event.start_s || endS !== event.end_s, isSameKind = kind === event.kind;
  const legs = isSameKind ? diary.legsOf(event) : [];
  const isElsewhere = kind === "stay" && place !== event.place;
  const rows = isEveryVisit ? [{ place_id: event.place.id, merge_into: place.id }] : [];
  // The time that an event gives up goes to its neighbour.
  const asNeighbour = (step) => {
    const other = diary.events[event.number + step];
    return { state: STATES[other?.kind ?? "gap"], place_id: other?.place?.id };
  };
  if (isSameKind && !isElsewhere && startS < event.end_s && endS > event.start_s) {
    if (startS > event.start_s) rows.push(correctedSpan(event.start_s, startS, asNeighbour(-1)));
    if (endS < event.end_s) rows.push(correctedSpan(endS, event.end_s, asNeighbour(1)));
  }
  if (!isSameKind || isRetimed || (isElsewhere && !isEveryVisit)) {
    const truth = { stay: { place_id: place?.id }, trip: { mode: legs.length ? "" : modes[0] } }[kind];
    rows.push(correctedSpan(startS, endS, { state: STATES[kind], ...truth }));
  }
  legs.forEach((leg, n) => {
    const from = n ? Math.max(startS, leg.start_s) : startS;
    const until = Math.min(endS, legs[n + 1]?.start_s ?? endS);
    if (modes[n] && modes[n] !== leg.mode && from < until) rows.push(correctedSpan(from, until, { mode: modes[n] }));
  });
  return rows;
}

/** The places that a stay may be moved to: the nearest to the event first. */
function placesNear(event) {
  const here = [0, -1, 1].map((step) => diary.events[event.number + step]?.place).find(hasPosition);
  if (!here) return diary.places.slice(0, PLACES_OFFERED).map((place) => ({ place, text: place.name }));
  const centre = projected(here);
  const metres = (place) => {
    const { x, y } = projected(place, centre.x);
    return Math.hypot(x - centre.x, y - centre.y) * metresPerWidth((y + centre.y) / 2);
  };
  const rows = diary.places.map((place) => ({ place, away: hasPosition(place) ? metres(place) : Infinity }));
  return rows.sort((a, b) => a.away - b.away || 0)
    .filter(({ place }, n) => n < PLACES_OFFERED || diary.places.indexOf(place) < PLACES_AT_ONCE)
    .map(({ place, away }) => ({ place, text: place.name + (here === event.place && away && away < Infinity ? ` (${distanceText(away)} away)` : "") }));
}

/** The form under an event, with any `entered` values. `close` gets the correction, or nothing if the reader cancels. */
function correctionForm(event, entered, close) {
  const select = (options, value) => Object.assign(element("select", {}, options.map(([value, text]) => element("option", { value }, text))), { value });
  const field = (text, control) => element("label", {}, element("span", {}, text), control);
  const clock = (minute) => element("input", { type: "datetime-local", value: new Date(minute * 6e4).toISOString().slice(0, 16) });
  const kind = select([["stay", "A stay"], ["trip", "A trip"], ["gap", "Not known"]], event.kind);
  const found = event.place ? [] : [["", "Where the readings say"]];
  const place = select([...found, ...placesNear(event).map((row) => [row.place.id, row.text])], event.place?.id ?? "");
  const everyVisit = element("input", { type: "checkbox" });
  const legs = diary.legsOf(event), known = Object.entries(MODES).filter(([mode]) => mode !== "unknown").map(([mode, { text }]) => [mode, text]);
  const modes = (legs.length ? legs : [{ mode: "unknown" }]).map(({ mode }) =>
    mode === "unknown" ? select([["", "as the readings say"], ...known], "") : select(known, mode),
  );
  const [from, until] = [event.start, event.end].map(clock);
  const controls = [kind, place, everyVisit, ...modes, from, until];
  entered?.forEach((values, n) => Object.assign(controls[n], values));
  const fields = {
    place: field("At", place),
    everyVisit: element("label", { class: "tick" }, everyVisit, `So was every stay at ${event.place?.name}: the two are one place`),
    modes: modes.map((mode, n) => field(legs.length > 1 ? `${n ? "Then" : "First"} ${durationText(legs[n].minutes)}` : "Made", mode)),
  };
  const problem = element("p", { class: "unusual", role: "alert" });
  const chosenPlace = () => diary.places.find(({ id }) => id === place.value);

  function showFields() {
    fields.place.hidden = kind.value !== "stay";
    fields.everyVisit.hidden = fields.place.hidden || !event.place || chosenPlace() === event.place;
    fields.modes.forEach((label) => (label.hidden = kind.value !== "trip"));
  }

  function keep() {
    if (!from.value || !until.value) return (problem.textContent = "Give both times.");
    const second = (input, wasS, zone) => (input.value === input.defaultValue ? wasS : secondOnClock(input.valueAsNumber / 6e4, zone, wasS));
    const said = {
      kind: kind.value, place: chosenPlace(), modes: modes.map((mode) => mode.value),
      isEveryVisit: everyVisit.checked && !fields.everyVisit.hidden,
      startS: second(from, event.start_s, event.timezone),
      endS: second(until, event.end_s, (diary.events[event.number + 1] ?? event).timezone),
    };
    if (!(said.startS < said.endS)) return (problem.textContent = "The end must come after the start.");
    const movesS = [said.startS - event.start_s, said.endS - event.end_s].map(Math.abs);
    if (movesS.some((moveS) => moveS && moveS <= 300)) return (problem.textContent = "A time can only be moved by more than five minutes.");
    const rows = correctionRows(event, said);
    if (!rows.length) return (problem.textContent = "Nothing is changed yet.");
    const what = {
      stay: `a stay${said.place ? ` at ${said.place.name}` : ""}${said.isEveryVisit ? `, as is every stay at ${event.place.name}` : ""}`,
      trip: `a trip ${said.modes.filter((mode, n) => mode && mode !== said.modes[n - 1]).map((mode) => MODES[mode].text).join(", then ")}`.trim(),
      gap: "not known",
    }[said.kind];
    close({ rows, entered: controls.map(({ value, checked }) => ({ value, checked })), text: what + (movesS.some(Boolean) ? `, from ${from.value.slice(11)} until ${until.value.slice(11)}` : "") });
  }

  // The page's policy forbids sending a form, so this is a plain group.
  function onkeydown(pressed) {
    if (pressed.key === "Escape") close();
    if (pressed.key === "Enter" && pressed.target.matches("input")) pressed.preventDefault(), keep();
  }

  showFields();
  return element("div", { class: "correcting screen-only", role: "group", "aria-label": "What really happened", onchange: showFields, onkeydown },
    field("This was", kind), fields.place, fields.everyVisit, fields.modes, field("From", from), field("Until", until), problem,
    element("p", { class: "controls" }, element("button", { onclick: keep }, "Keep"), element("button", { onclick: () => close() }, "Cancel")),
  );
}

/** Returns the function that gives an event its button "Correct", and the place for what follows from it. */
function corrector(parts) {
  const unsaved = new Map(), saved = new Map();

  function drawUnsaved(file) {
    parts.saving.hidden = !unsaved.size && !saved.size;
    parts.corrected.textContent = file ? `Saved as ${file}` : unsaved.size ? `${counted(unsaved.size, "correction")} to save` : "";
  }

  parts.saveCorrections.addEventListener("click", () => {
    // Earlier ones are saved again, in case their file was lost.
    for (const [event, correction] of unsaved) saved.set(event, correction);
    unsaved.clear();
    drawUnsaved(saveRows("corrections", CORRECTION_COLUMNS, [...saved.values()].flatMap(({ rows }) => rows)));
    parts.saving.querySelector("details").open = true;
    diary.dispatchEvent(new Event("change"));
  });
  addEventListener("beforeunload", (event) => unsaved.size && event.preventDefault());
  drawUnsaved();

  return (event) => {
    const box = element("div"), button = linkButton("Correct", open);
    Object.assign(button, { className: "link correct screen-only", ariaLabel: `Correct the ${event.kind} from ${clockText(event.start)}` });

    function draw() {
      const correction = unsaved.get(event) ?? saved.get(event);
      const undo = linkButton("Undo", () => (unsaved.delete(event), close()));
      const state = unsaved.has(event) ? ["Not saved yet. ", undo] : ["Saved for the next run. To take it back, delete its rows from the file."];
      box.replaceChildren(...(correction ? [element("p", { class: "corrected" }, `Corrected to ${correction.text}. `, state)] : []));
      // A second correction could not undo what the first did to the neighbours, or to a place.
      Object.assign(button, { ariaExpanded: false, hidden: saved.has(event) });
    }

    function close(correction) {
      if (correction) unsaved.delete(event), unsaved.set(event, correction);
      draw();
      drawUnsaved();
      button.focus();
    }

    function open() {
      if (button.ariaExpanded === "true") return close();
      box.replaceChildren(correctionForm(event, unsaved.get(event)?.entered, close));
      button.ariaExpanded = true;
      box.querySelector("select").focus();
    }

    draw();
    return { button, box };
  };
}
