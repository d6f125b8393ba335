// A person's places, their map, and the labels file that naming them gives.

const PLACES_AT_ONCE = 10, NAMED_ON_THE_MAP = 15, LATEST_VISITS = 6;

/** As `whenwhere sql --csv` does, it puts an apostrophe before text that a spreadsheet would run. */
function csvCell(text) {
  const isFormula = /^([\t\r]|\s*[=@+\-＝＠＋－])/.test(text);
  return `"${isFormula ? "'" : ""}${text.replaceAll('"', '""')}"`;
}

function showPlaces(root, { user }) {
  const parts = partsOf(root), { places } = diary, placed = places.filter(hasPosition);
  const stays = Map.groupBy(diary.events.filter((event) => event.place), (event) => event.place);
  const givenNames = () => new Map(places.map((place) => [place, place.given]));
  const firstNames = new Map(places.map((place) => [place, place.name])), edited = new Set();
  const unsaved = () => places.filter((place) => place.given !== savedNames.get(place)).length;
  let shown = PLACES_AT_ONCE, chosen = null, savedNames = givenNames();
  if (!places.length) return root.replaceChildren("No stay was found.");
  showMapIf(parts.map, placed.length > 0);
  const renderer = placed.length > 1000 ? "canvas" : "svg";
  const pick = ({ id }) => id && choose(places.find((place) => place.id === id), true);
  const map = placed.length ? new PlainMap(parts.map, { renderer, choose: pick, aspect: 0.8 }) : null;

  function row(place) {
    // On each key, so that Save is ready, and a closing page warns, while the field has the focus.
    const oninput = ({ target }) => {
      place.given = target.value.trim();
      diary.rename(place, place.given || place.unnamed);
      drawUnsaved();
      drawMap();
    };
    const onchange = ({ target }) => (target.value = place.name);
    const name = { type: "text", value: place.name, "aria-label": `Name of ${firstNames.get(place)}`, oninput, onchange };
    const show = linkButton("Show", () => choose(place, false));
    show.ariaLabel = `Show ${firstNames.get(place)}`;
    return element("tr", {},
      element("td", {}, element("input", name)),
      [place.visits, place.hours, place.nights].map((value) => element("td", { class: "number" }, amountText(value))),
      element("td", {}, show),
    );
  }

  /** A place that is chosen on the map comes first, so that it can be named. */
  function drawRows(first) {
    const found = places.filter((place) => place !== first && matches(place.name, parts.find));
    parts.rows.replaceChildren(...[...(first ? [first] : []), ...found.slice(0, shown)].map(row));
    parts.more.hidden = found.length <= shown;
  }

  function drawMap() {
    const most = highest(placed.map((place) => place.hours)) || 1;
    map?.show(placed.map((place, n) => ({
      id: place.id, latitude: place.latitude, longitude: place.longitude,
      size: 30 + 700 * Math.sqrt(place.hours / most),
      tooltip: `${place.name}: ${counted(place.visits, "visit")}, ${amountText(place.hours)} hour${amountText(place.hours) === "1" ? "" : "s"}`,
      ...((n < NAMED_ON_THE_MAP || place === chosen) && { label: place.name }),
      ...(place === chosen && { fill: ORANGE, stroke: INK, strokeWidth: 2.5 }),
    })));
  }

  function choose(place, isFromMap) {
    chosen = place;
    const days = [...new Set(stays.get(place).map((stay) => dayOf(stay.start)))].reverse().slice(0, LATEST_VISITS);
    parts.visits.replaceChildren(
      element("strong", {}, place.name),
      place.guessed_kind && !place.given ? `, mapped in OpenStreetMap as “${place.guessed_kind}”` : "",
      `, first visited on ${dateText(Date.parse(place.first_date) / 864e5)}${hasPosition(place) ? `, at ${place.latitude}, ${place.longitude}` : ""}. The latest visits: `,
      ...days.flatMap((day, n) => [n ? ", " : "", linkButton(dateText(day), () => diary.open(day))]),
    );
    drawMap();
    if (isFromMap) drawRows(place);
    else if (hasPosition(place)) map.focus([place]);
    bringIntoView(parts.visits.parentElement);
  }

  function drawUnsaved() {
    parts.save.disabled = !unsaved() && !edited.size;
    parts.unsaved.textContent = unsaved() ? `${counted(unsaved(), "changed name")} to save` : "";
  }

  // Only changed names are saved, since the others may have changed after this page was drawn.
  // A row with no label removes a name. The time in the file's name keeps it from replacing another.
  function save() {
    for (const place of places) if (place.given !== savedNames.get(place)) edited.add(place);
    const now = new Date().toISOString(), file = `labels_${now.slice(0, 19).replaceAll(":", "")}Z.csv`;
    const named = places.filter((place) => edited.has(place));
    const lines = named.map((place) => [csvCell(user), place.id, csvCell(place.given), now].join(","));
    const text = `\ufeff${["user_id,place_id,label,saved_at", ...lines].join("\r\n")}\r\n`;
    element("a", { href: URL.createObjectURL(new Blob([text], { type: "text/csv" })), download: file }).click();
    savedNames = givenNames();
    drawUnsaved();
  }

  parts.visits.textContent = map ? "A larger circle has more hours. Choose one to name it and to see its visits." : "";
  parts.find.addEventListener("input", () => drawRows());
  onMore(parts.more, parts.rows, () => ((shown *= 3), drawRows()));
  parts.save.addEventListener("click", save);
  addEventListener("beforeunload", (event) => unsaved() && event.preventDefault());
  drawRows();
  drawUnsaved();
  drawMap();
  map?.focus(core(placed, (place) => place.visits, 0.8));
}
