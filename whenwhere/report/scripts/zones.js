// People by zone through the day: shaded outlines, the largest trips, and one zone's day.

const DENSITY_COLOURS = ["#eff6fb", "#c6dff0", "#8bbfe0", "#4a9acb", "#0a64a0"];
const CHANGE_COLOURS = ["#d98f00", "#f6d896", "#f1f1f1", "#9cc9e5", "#1f7ab8"];
const CHANGE_BREAKS = [0.75, 0.95, 1.05, 1.25];

function showZones(root, data) {
  const parts = partsOf(root);
  const zones = rowsOf(data.zones).map((row, number) => ({ ...row, number }));
  const trips = Map.groupBy(rowsOf(data.trips), (trip) => trip.slot);
  const placed = zones.filter(hasPosition), outlined = zones.filter((zone) => zone.rings);
  const mostPeople = highest(zones.map((zone) => highest(zone.people))) || 1;
  const mostTrips = highest([...trips.values()].map(([largest]) => largest.trips));
  const hours = hourControls(parts, data.slots, (slot) => clockText(60 * slot + 30), drawHour);
  let chosen = zones[0];

  showMapIf(parts.map, placed.length > 0);
  const pick = ({ number }) => number !== undefined && choose(zones[number]);
  const map = placed.length ? new PlainMap(parts.map, { renderer: placed.length > 300 ? "canvas" : "svg", choose: pick }) : null;
  parts.shadeBox.hidden = !outlined.length;
  parts.tripBox.hidden = !trips.size;
  parts.note.textContent = [
    `Each number is the mean at that time, over the days from ${dateText(data.firstDay)} to ${dateText(data.lastDay)}.`,
    data.isScaled ? "Users are scaled to the populations of their home zones." : "Each user counts as one person, since the zones have no populations.",
    map && `Choose a zone${outlined.length ? "" : "'s circle"}, or a row of the list, to see its day.`,
    map && trips.size && "Arrows are the most trips between zones that end in that hour.",
    map && placed.length < zones.length && `${counted(zones.length - placed.length, "zone")} with no position can be found in the list only.`,
    data.allZones > zones.length && `Of ${counted(data.allZones, "zone")}, the page holds the ${zones.length.toLocaleString("en")} with the most people.`,
  ].filter(Boolean).join(" ");

  const slotsLike = (slot) => data.slots.filter((each) => each < 24 === slot < 24);
  const density = (zone, slot) => zone.people[slot] / zone.km2;
  // The classes are the same at all hours, so that a change of shade is a change of people.
  const densities = Float64Array.from(outlined.flatMap((zone) => data.slots.map((slot) => density(zone, slot))).filter(Boolean)).sort();
  const densityBreaks = [...new Set([0.3, 0.55, 0.75, 0.9].map((share) => Number((densities[Math.floor(share * densities.length)] ?? 1).toPrecision(2))))];

  function shading(now) {
    if (parts.shade.value === "density") return { colours: DENSITY_COLOURS, breaks: densityBreaks, text: amountText, value: (zone) => density(zone, now) };
    const day = slotsLike(now), mean = (zone) => day.reduce((sum, slot) => sum + zone.people[slot], 0) / day.length;
    return { colours: CHANGE_COLOURS, breaks: CHANGE_BREAKS, text: percentText, value: (zone) => (mean(zone) ? zone.people[now] / mean(zone) : 1) };
  }

  function drawKey({ colours, breaks, text }) {
    const words = [`under ${text(breaks[0])}`, ...breaks.map((low, n) => (n + 1 < breaks.length ? `${text(low)} to ${text(breaks[n + 1])}` : `${text(low)} or more`))];
    parts.key.replaceChildren(...words.flatMap((word, n) => [element("span", { class: "key shade", style: `--shade: ${colours[n]}` }, word), " "]));
  }

  function drawList() {
    const now = hours.slot();
    fillRanked(parts, zones, { noun: "zone", most: 10, amountOf: ({ people }) => people[now], peak: mostPeople, chosen, choose });
    remember();
  }

  function drawHour() {
    const now = hours.slot(), current = trips.get(now) ?? [], scale = shading(now);
    const ends = (trip) => [zones[trip.origin], zones[trip.destination]];
    const amount = (trip) => `${amountText(trip.trips)} ${trip.trips === 1 ? "trip" : "trips"}`;
    drawList();
    drawKey(scale);
    fillFlows(parts.trips, current, ends, amount);
    parts.now.textContent = `${parts.dayType.value} at ${parts.clock.textContent}: ${amountText(chosen.people[now])} people.`;
    if (!map) return;
    const common = (zone) => ({ number: zone.number, tooltip: `${labelOfNamed(zone)}: ${amountText(zone.people[now])} people` });
    const areas = outlined.map((zone) => {
      const value = scale.value(zone);
      return { ...common(zone), rings: zone.rings, fill: scale.colours[scale.breaks.filter((low) => value >= low).length], isChosen: zone === chosen };
    });
    const points = placed.filter((zone) => !zone.rings || zone === chosen).map((zone) => ({
      ...common(zone), latitude: zone.latitude, longitude: zone.longitude,
      size: zone.rings ? 1 : 3 + (900 * zone.people[now]) / mostPeople,
      ...(zone === chosen && { label: mapLabel(zone.name), stroke: INK, strokeWidth: 2.5 }),
    }));
    map.show(points, flowLines(current, ends, amount, (trip) => trip.trips / mostTrips));
    map.shade(areas);
  }

  function drawZone() {
    parts.name.textContent = chosen.name === chosen.id ? `Zone ${labelOfNamed(chosen)}` : labelOfNamed(chosen);
    parts.population.textContent = chosen.population === null ? "" : `Its population is ${amountText(chosen.population)}.`;
    drawTypicalDay(parts.typical, data.slots, chosen.people, "people", 0.5);
  }

  function choose(zone) {
    chosen = zone;
    drawHour();
    drawZone();
    bringIntoView(parts.panel);
  }

  function remember() {
    keepInHistory("zones", { slot: hours.slot(), find: parts.find.value, shade: parts.shade.value, id: chosen.id });
  }

  function restore({ slot, find, shade, id }) {
    hours.set(slot);
    [parts.find.value, parts.shade.value] = [find, shade];
    chosen = zones.find((zone) => zone.id === id) ?? zones[0];
    drawHour();
    drawZone();
  }

  parts.find.addEventListener("input", drawList);
  parts.shade.addEventListener("change", drawHour);
  onHistoryStep("zones", restore, remember);
  restore(history.state?.zones ?? { slot: 14, find: "", shade: "density" });
  const framed = core(placed, (zone) => highest(zone.people), 0.9);
  map?.focus(framed.flatMap((zone) => zone.rings?.flatMap(ringPositions) ?? [zone]));
}
