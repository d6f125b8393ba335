// The load through the day: a map with the main flows, and a ranked list that can stand in for it.

const LARGEST_AREA_PX = 1600;

function showLoad(root, data) {
  const parts = partsOf(root);
  const locations = rowsOf(data.locations).map((row, number) => ({ ...row, number }));
  const placed = locations.filter(hasPosition);
  const flows = Map.groupBy(rowsOf(data.flows), (flow) => flow.slot);
  const peaks = locations.map((location) => highest(location.typical)).sort((a, b) => b - a);
  // Among thousands, the few largest would shrink all others to specks.
  const peak = peaks[0] || 1, usualPeak = peaks[Math.floor(peaks.length / 200)] || peak;
  const mostMoves = highest([...flows.values()].map(([largest]) => largest.moves));
  const unit = `${data.measure} in ${durationText(data.typicalMinutes)}`;
  const panel = locationPanel(parts, data, unit, remember);
  const binStart = (slot) => (data.binMinutes > 60 ? Math.ceil((60 * slot) / data.binMinutes) * data.binMinutes : 60 * slot);
  const hours = hourControls(parts, data.slots, (slot) => clockText(binStart(slot)), drawHour);
  let chosen = locations[0];
  if (!chosen) return void (root.hidden = true);

  showMapIf(parts.map, placed.length > 0);
  const renderer = placed.length > 1000 ? "canvas" : "svg";
  const pick = ({ number }) => number !== undefined && choose(locations[number]);
  const map = placed.length ? new PlainMap(parts.map, { renderer, choose: pick }) : null;
  parts.note.textContent = [
    `Each number is the mean of ${unit}, over the days of the log.`,
    map && "A circle's area is its load. Choose one, or a row of the list, to see more of it.",
    map && flows.size && "Arrows are the largest flows of people at that hour, added up over those days.",
    !map && "The log gives no positions, so the locations are listed. Choose one to see more of it.",
    map && placed.length < locations.length && `${counted(locations.length - placed.length, "location")} with no position can be found in the list only.`,
    data.allLocations > locations.length && `Of ${counted(data.allLocations, "location")}, the page holds the ${locations.length.toLocaleString("en")} with the most load or trouble.`,
  ].filter(Boolean).join(" ");
  parts.flowBox.hidden = !flows.size;
  parts.hours.hidden = parts.clock.hidden = parts.play.hidden = parts.typicalBox.hidden = data.binMinutes === MINUTES_PER_DAY;

  function drawList() {
    const now = hours.slot();
    fillRanked(parts, locations, { noun: "location", most: map ? 10 : 15, amountOf: ({ typical }) => typical[now], peak, chosen, choose });
    remember();
  }

  function drawHour() {
    const now = hours.slot(), current = flows.get(now) ?? [];
    const ends = (flow) => [locations[flow.origin], locations[flow.destination]];
    const amount = (flow) => `${counted(flow.moves, "move")} by ${data.binMinutes > 60 ? "at least " : ""}${counted(flow.users, "user")}`;
    drawList();
    fillFlows(parts.flows, current, ends, amount);
    if (!map) return;
    const areaAtPeak = Math.max(50, Math.min(900, 150000 / placed.length));
    const points = placed.map(({ latitude, longitude, name, aside, number, typical }) => ({
      latitude, longitude, number,
      size: Math.min(LARGEST_AREA_PX, 3 + (areaAtPeak * typical[now]) / usualPeak),
      strokeWidth: placed.length > 1000 ? 0 : 0.5,
      tooltip: `${labelOfNamed({ name, aside })}: ${amountText(typical[now])} ${unit}`,
      ...(number === chosen.number && { label: mapLabel(name), stroke: INK, strokeWidth: 2.5 }),
    }));
    // The small go on top, where they can be chosen.
    map.show(points.sort((a, b) => b.size - a.size), flowLines(current, ends, amount, (flow) => flow.moves / mostMoves));
  }

  function choose(location) {
    chosen = location;
    drawLocation(panel.minute());
    bringIntoView(parts.panel);
  }

  function drawLocation(minute) {
    parts.missing.hidden = true;
    panel.show(chosen, minute);
    drawHour();
  }

  function remember() {
    keepInHistory("load", { slot: hours.slot(), find: parts.find.value, id: chosen.id, minute: panel.minute() });
  }

  function restore({ slot, find, id, minute }) {
    hours.set(slot);
    parts.find.value = find;
    chosen = locations.find((location) => location.id === id) ?? locations[0];
    drawLocation(minute);
  }

  /** Opens the location, and any local time, that the address names after its `#`. */
  function followLink() {
    const link = new URLSearchParams(window.location.hash.slice(1)), id = link.get("location");
    if (id === null) return remember();
    const location = locations.find((each) => each.id === id);
    if (!location) {
      parts.missing.textContent = `This page holds no location “${id}”.`;
      parts.missing.hidden = false;
      remember();
      return inTurn(() => parts.missing.focus());
    }
    const time = Date.parse(`${link.get("time")?.slice(0, 16).replace(" ", "T")}Z`);
    const minute = Number.isNaN(time) ? null : time / 6e4;
    if (minute !== null) hours.set(24 * [0, 6].includes(new Date(time).getUTCDay()) + new Date(time).getUTCHours());
    chosen = location;
    drawLocation(minute);
    if (hasPosition(location)) map.reveal(location);
    // The charts above move the panel until they are drawn.
    inTurn(() => {
      parts.panel.scrollIntoView({ block: "start" });
      (parts.anomalies.querySelector("mark") ?? parts.anomalies.firstChild).scrollIntoView({ block: "nearest" });
      parts.name.focus({ preventScroll: true });
    });
  }

  parts.find.addEventListener("input", drawList);
  onHistoryStep("load", restore, followLink);

  const kept = history.state?.load;
  const busiest = hours.largest((slot) => locations.reduce((sum, { typical }) => sum + typical[slot], 0));
  showLocationTables(parts, data, locations);
  restore(kept ?? { slot: busiest, find: "", minute: null });
  map?.focus(core(placed, (location) => highest(location.typical), 0.9));
  if (!kept) followLink();
  else if (hasPosition(chosen)) map.reveal(chosen);
}
