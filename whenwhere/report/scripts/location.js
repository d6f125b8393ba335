// One location's past, forecast, anomalies and capacity.

/** `onMove` is called when the reader has chosen another time. */
function locationPanel(parts, data, unit, onMove) {
  const details = new Map(rowsOf(data.detail).map((detail) => [detail.location, detail]));
  const anomalies = Map.groupBy(rowsOf(data.anomalies), (span) => (span.kind === "feed" ? "feed" : span.location));
  const overCapacity = new Map(rowsOf(data.overCapacity).map((row) => [row.location, row]));
  const timeline = loadTimeline(parts, data, onMove);

  function drawDays(detail) {
    const values = data.dates.map((day, n) => ({ time: day * 864e5, end: (day + 0.9) * 864e5, date: dateText(day), amount: detail.days[n] }));
    const title = data.measure === "users" ? `most users in ${durationText(data.binMinutes)}` : data.measure;
    const tooltip = [{ field: "date" }, { field: "amount", title, format: "," }];
    const encoding = { x: timeAxis("time"), x2: { field: "end" }, y: amountAxis("amount", title), y2: { datum: 0 }, tooltip };
    drawChart(parts.daily, { height: 130, data: { values }, mark: "rect", encoding });
  }

  function anomalyItem({ kind, start, minutes, observed, expected }, minute) {
    const when = `${dateText(dayOf(start))} at ${clockText(start)}, for ${durationText(minutes)}`;
    const text = `A ${ANOMALY_KINDS[kind]} on ${when}: ${amountText(observed)} ${data.measure}, where ${amountText(expected)} are usual.`;
    return element("li", {}, minute !== null && start <= minute && minute < start + minutes ? element("mark", {}, text) : text);
  }

  function capacityText(row) {
    const [peak, bound, capacity] = capacityTexts(row);
    const own = `${row.isBytes ? "megabytes" : data.measure} in ${durationText(data.binMinutes)}`;
    return `It may pass its capacity of ${capacity} ${own} in the week of ${dateText(row.day)}, when its peak should be about ${peak} and may reach ${bound}.`;
  }

  /** A `minute` that is not null gets the cursor, and marks the anomaly that holds it. */
  function show(location, minute) {
    const detail = details.get(location.number), own = anomalies.get(location.number) ?? [];
    const over = overCapacity.get(location.number);
    parts.name.textContent = location.name === location.id ? `Location ${labelOfNamed(location)}` : labelOfNamed(location);
    parts.capacity.textContent = over ? capacityText(over) : "";
    parts.capacity.hidden = !over;
    parts.dailyBox.hidden = !detail;
    parts.about.textContent = detail
      ? `Its last two weeks are the thin dark line, and its anomalies and the faults of the whole feed are shaded. ${detail.forecast ? "The forecast follows, with a band of likely loads that should hold four bins in five." : "It has no forecast."} Choose a time on the chart, or under it.`
      : `To stay small, this page has the past and the forecast of only the ${counted(details.size, "location")} with the most load or trouble. The tables location_load and load_forecast have them all.`;
    const items = own.toSorted((a, b) => b.start - a.start).map((span) => anomalyItem(span, minute));
    const none = data.hasAllAnomalies ? "None was found." : "None is among the latest and the largest, which are all that this page holds.";
    parts.anomalies.replaceChildren(...(items.length ? items : [element("li", {}, none)]));
    timeline.show(detail, [...own, ...(anomalies.get("feed") ?? [])], minute);
    drawTypicalDay(parts.typical, data.slots, location.typical, unit);
    if (detail) drawDays(detail);
  }

  return { show, minute: timeline.minute };
}
