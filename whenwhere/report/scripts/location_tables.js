// The names of locations, and the tables of those that have anomalies or will pass their capacity.

const ANOMALY_KINDS = { drop: "drop", surge: "surge", feed: "fault of the feed" };
const ROWS_AT_FIRST = 10, ROWS_AT_ONCE = 200, EARLIER_ANOMALIES = 10;

/** A location or a zone has the `name` and the `aside` of location_names.py. */
const labelOfNamed = ({ name, aside }) => (aside ? `${name} (${aside})` : name);
const nameWithAside = ({ name, aside }) => element("span", {}, name, aside && " ", aside && element("small", { class: "aside" }, aside));
// Whereabouts are too long for a map, which shows them anyway.
const mapLabel = (name) => (name.length > 18 ? "" : name);

/** Enough digits to tell a bound from the capacity that it passes. */
function capacityTexts({ peak, peak_high, capacity }) {
  const written = (amount, digits) => amount.toLocaleString("en", amount >= 10 ** digits ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: digits });
  const digits = [3, 4].find((n) => written(peak_high, n) !== written(capacity, n)) ?? 5;
  return [peak, peak_high, capacity].map((amount) => written(amount, digits));
}

/** Fills the body of a table with its first rows, and with more when its button is pressed. */
function fillPagedTable(box, rows, cellsOf) {
  const body = box.querySelector("tbody"), more = box.querySelector("[data-more]");
  const headings = box.querySelectorAll("th");
  const add = (count) => {
    const cell = (content, n) => element("td", { class: headings[n].className || null }, content);
    const added = rows.slice(body.rows.length, body.rows.length + count).map((row) => element("tr", {}, cellsOf(row).map(cell)));
    body.append(...added);
    more.hidden = body.rows.length === rows.length;
    more.textContent = `More (${body.rows.length.toLocaleString("en")} of ${rows.length.toLocaleString("en")} are shown)`;
    return added;
  };
  more.addEventListener("click", () => add(ROWS_AT_ONCE)[0].querySelector("a")?.focus());
  box.hidden = !rows.length;
  add(ROWS_AT_FIRST);
}

function showLocationTables(parts, data, locations) {
  const place = ({ location, id, start }) => {
    if (location === null) return id ?? "The whole network";
    const time = start === undefined ? "" : `&time=${new Date(start * 6e4).toISOString().slice(0, 16)}`;
    const { id: own, name, aside } = locations[location];
    return nameWithAside({ name: element("a", { href: `#location=${encodeURIComponent(own)}${time}` }, name), aside });
  };
  const anomalyCells = (span) => [
    place(span), ANOMALY_KINDS[span.kind], `${dateText(dayOf(span.start))} ${clockText(span.start)}`,
    durationText(span.minutes), amountText(span.observed), amountText(span.expected),
  ];
  const spans = Map.groupBy(rowsOf(data.anomalies), (span) => span.is_recent), recent = spans.get(true) ?? [];
  fillPagedTable(parts.recentAnomalies, recent, anomalyCells);
  fillPagedTable(parts.earlierAnomalies, (spans.get(false) ?? []).slice(0, EARLIER_ANOMALIES), anomalyCells);
  parts.anomalyBox.hidden = !data.seeksAnomalies;
  parts.anomalyCount.textContent = !recent.length ? "None was found."
    : `${data.hasAllAnomalies || spans.has(false) ? "All" : "The largest"} that reach into these days are listed, the largest first.`;

  const over = rowsOf(data.overCapacity);
  fillPagedTable(parts.overCapacity, over, (row) => [
    place(row), dateText(row.day), ...capacityTexts(row), `${row.isBytes ? "megabytes" : data.measure} in ${durationText(data.binMinutes)}`,
  ]);
  parts.capacityBox.hidden = !data.withCapacity;
  parts.capacityCount.textContent = [
    `Of ${counted(data.withCapacity, "location")} with a capacity, ${data.allOverCapacity.toLocaleString("en").replace(/^0$/, "none")} may pass it.`,
    over.length < data.allOverCapacity && `The first ${over.length.toLocaleString("en")} are listed, and the table load_outlook has them all.`,
  ].filter(Boolean).join(" ");
}
