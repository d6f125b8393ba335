// The load through the day: a map with the main flows, and a ranked list that can stand in for it.

const PLAY_STEP_MS = 700, LARGEST_AREA_PX = 1600;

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
  const showLocation = locationPanel(parts, data, unit);
  const slotsOfType = Map.groupBy(data.slots, (slot) => (slot < 24 ? "Weekdays" : "Weekends"));
  let chosen = locations[0], timer = null;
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
    data.allLocations > locations.length && `Of ${counted(data.allLocations, "location")}, the page holds the ${locations.length.toLocaleString("en")} with the most load or the largest anomalies.`,
  ].filter(Boolean).join(" ");
  parts.flowBox.hidden = !flows.size;
  parts.hours.hidden = parts.clock.hidden = parts.play.hidden = parts.typicalBox.hidden = data.binMinutes === MINUTES_PER_DAY;

  const slots = () => slotsOfType.get(parts.dayType.value);
  const slot = () => slots()[parts.hour.valueAsNumber];

  function drawList() {
    const now = slot();
    const found = locations.filter((location) => matches(location.id, parts.find));
    found.sort((a, b) => b.typical[now] - a.typical[now]);
    const items = found.slice(0, map ? 10 : 15).map((location) =>
      rankedItem({
        key: location.number,
        name: location.id,
        value: amountText(location.typical[now]),
        share: location.typical[now] / peak,
        isChosen: location === chosen,
        choose: () => choose(location),
      }),
    );
    refill(parts.ranked, items.length ? items : [element("li", { class: "note" }, "No location has that in its id.")]);
  }

  function drawHour() {
    const now = slot(), current = flows.get(now) ?? [];
    const flowText = (flow) => `${locations[flow.origin].id} → ${locations[flow.destination].id}: ${counted(flow.moves, "move")} by ${data.binMinutes > 60 ? "at least " : ""}${counted(flow.users, "user")}`;
    parts.clock.textContent = parts.hour.ariaValueText = clockText(data.binMinutes > 60 ? Math.ceil((60 * now) / data.binMinutes) * data.binMinutes : 60 * now);
    drawList();
    const texts = current.length ? current.slice(0, 5).map(flowText) : ["Nobody moved."];
    parts.flows.replaceChildren(...texts.map((text) => element("li", {}, text)));
    if (!map) return;
    const areaAtPeak = Math.max(50, Math.min(900, 150000 / placed.length));
    const points = placed.map(({ latitude, longitude, id, number, typical }) => ({
      latitude, longitude, number,
      size: Math.min(LARGEST_AREA_PX, 3 + (areaAtPeak * typical[now]) / usualPeak),
      strokeWidth: placed.length > 1000 ? 0 : 0.5,
      tooltip: `${id}: ${amountText(typical[now])} ${unit}`,
      ...(number === chosen.number && { label: id, stroke: INK, strokeWidth: 2.5 }),
    }));
    const lines = current.map((flow) => ({
      points: [locations[flow.origin], locations[flow.destination]],
      isFlow: true,
      stroke: "#d55e00",
      strokeWidth: 0.8 + (4 * flow.moves) / mostMoves,
      tooltip: flowText(flow),
    }));
    map.show(points, lines.filter((line) => line.points.every(hasPosition)));
  }

  function choose(location) {
    chosen = location;
    drawHour();
    showLocation(location);
    bringIntoView(parts.panel);
  }

  function setDayType() {
    parts.hour.max = slots().length - 1;
    drawHour();
  }

  parts.dayType.append(...[...slotsOfType.keys()].map((name) => element("option", {}, name)));
  parts.dayType.addEventListener("change", setDayType);
  parts.hour.addEventListener("input", drawHour);
  parts.find.addEventListener("input", drawList);
  parts.play.addEventListener("click", () => {
    const advance = () => {
      parts.hour.value = (parts.hour.valueAsNumber + 1) % slots().length;
      drawHour();
    };
    timer = timer ? clearInterval(timer) : setInterval(advance, PLAY_STEP_MS);
    parts.play.ariaPressed = Boolean(timer);
    parts.play.textContent = timer ? "Pause" : "Play";
  });

  const totals = slots().map((slot) => locations.reduce((sum, { typical }) => sum + typical[slot], 0));
  parts.hour.max = totals.length - 1;
  parts.hour.value = totals.indexOf(highest(totals));
  drawHour();
  map?.focus(core(placed, (location) => highest(location.typical), 0.9));
  showLocation(chosen);
}
