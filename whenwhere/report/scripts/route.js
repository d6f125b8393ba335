// The map of one day: its readings, its places, and its trips with their letters and directions.

const UNRECORDED = { text: "way not recorded", stroke: GREY, strokeDash: [2, 5], strokeWidth: 2 };
// Under each line lies a wider one, which is easy to hit, and which shows the chosen trip.
const CASING = { strokeWidth: 14, strokeDash: [1, 0] }, CHOSEN = "#f0e442";
const ARROWS_ACROSS = 3;

/** A to Z, then AA. Places have numbers. */
const tripLetter = (n) => (n >= 26 ? tripLetter(Math.floor(n / 26) - 1) : "") + String.fromCharCode(65 + (n % 26));

/** The legs' routes, each with its `trip`. Where a gap or a trip has none, a dotted line joins the known positions. */
function dayLines(events) {
  const lines = [];
  let last = null, brokenBy = null;
  const reach = (position) => {
    const isMoved = last && (position.latitude !== last.latitude || position.longitude !== last.longitude);
    if (brokenBy && isMoved) lines.push({ ...UNRECORDED, trip: brokenBy.number, tooltip: UNRECORDED.text, points: [last, position] });
    brokenBy = null;
  };
  // Of several events with no route, the one that went farthest owns the line.
  const breakAt = (event) => (brokenBy = brokenBy?.distance_m >= event.distance_m ? brokenBy : event);
  for (const event of events) {
    if (hasPosition(event.place)) reach(event.place), (last = event.place);
    if (event.kind === "gap") breakAt(event);
    for (const leg of diary.legsOf(event)) {
      const points = diary.routes.get(leg.number)?.map(inDegrees);
      if (!points) {
        breakAt(event);
        continue;
      }
      reach(points[0]);
      last = points.at(-1);
      const tooltip = `${clockText(event.start)}, ${MODES[leg.mode].text}, ${durationText(leg.minutes)}`;
      lines.push({ strokeWidth: 3, ...MODES[leg.mode], trip: event.number, tooltip, points });
    }
  }
  return lines;
}

/** A line's steps on the map, each with the length of the line up to its end. */
function stepsOf({ points }) {
  const nearX = projected(points[0]).x, at = points.map((point) => projected(point, nearX));
  let until = 0;
  return at.slice(1).map((to, n) => {
    const [dx, dy] = [to.x - at[n].x, to.y - at[n].y], length = Math.hypot(dx, dy);
    return { to, dx, dy, length, until: (until += length) };
  });
}

/** Arrows along the lines. The first of each trip's longest line bears the trip's letter. */
function dayArrows(lines, letters) {
  const measured = lines.map((line) => ({ line, steps: stepsOf(line) })).map((row) => ({ ...row, length: row.steps.at(-1)?.until ?? 0 }));
  const apart = highest(measured.map(({ length }) => length)) / ARROWS_ACROSS, lettered = new Set();
  return measured.filter(({ length }) => length > 0).sort((a, b) => b.length - a.length).flatMap(({ line, steps, length }) => {
    const count = Math.ceil(length / apart), isFirst = !lettered.has(line.trip);
    lettered.add(line.trip);
    // A short leg of a longer trip would be all arrow.
    if (!isFirst && length < apart / 4) return [];
    return range(0, count).map((n) => {
      // Off the middle, so that the arrows of the way there miss those of the way back.
      const along = ((n + 0.7) / count) * length, { to, dx, dy, length: stepLength, until } = steps.find((step) => step.until >= along);
      const back = (until - along) / stepLength, [x, y] = [to.x - back * dx, to.y - back * dy];
      return {
        longitude: (x - 0.5) * 360, latitude: (Math.atan(Math.sinh((0.5 - y) * 2 * Math.PI)) * 180) / Math.PI,
        shape: "M0,-1.2L0.9,1L0,0.4L-0.9,1Z", angle: (Math.atan2(dx, -dy) * 180) / Math.PI,
        size: 280, fill: line.stroke, fillOpacity: 1, strokeWidth: 1, trip: line.trip, tooltip: line.tooltip,
        label: isFirst && n === Math.floor((count - 1) / 2) ? letters.get(line.trip) : "",
      };
    });
  });
}

/** Draws a day's map, and returns the function that draws it again with one trip marked, or with none. */
function drawDayMap(map, parts, { day, places, lines, letters }) {
  const fixes = (diary.fixes.get(day) ?? []).map((fix) => (
    { ...inDegrees(fix), size: 40, fill: "#4a5568", fillOpacity: 0.35, strokeWidth: 0, tooltip: `A reading at ${clockText(fix.minute)}` }
  ));
  const stays = places.map((place, n) => (
    { latitude: place.latitude, longitude: place.longitude, size: 150, fill: "white", fillOpacity: 0.9, stroke: INK, strokeWidth: 2.5, label: `${n + 1} · ${nameOnMap(place)}`, tooltip: place.name }
  ));
  const named = lines.map((line) => ({ ...line, tooltip: `${letters.get(line.trip)} · ${line.tooltip}` }));
  const arrows = dayArrows(named, letters);
  const mark = (chosen) => {
    const isFaint = ({ trip }) => chosen !== null && trip !== chosen;
    // The chosen trip comes last, so that it lies over a way back on the same road.
    const ordered = named.toSorted((a, b) => isFaint(b) - isFaint(a));
    const casing = (line) => ({ ...line, ...CASING, stroke: line.trip === chosen ? CHOSEN : "transparent" });
    const faded = (row, key) => (isFaint(row) ? { ...row, [key]: `${row[key]}55` } : row);
    map.show([...fixes, ...stays, ...arrows.map((arrow) => faded(arrow, "fill"))], [...ordered.map(casing), ...ordered.map((line) => faded(line, "stroke"))]);
  };
  // Each day has its own side of the world, so that no flight over the Pacific is torn in two.
  map.nearX = undefined;
  mark(null);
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
  return mark;
}
