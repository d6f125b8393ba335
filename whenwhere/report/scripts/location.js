// One location's past, forecast and anomalies.

const ANOMALY_NAMES = { drop: "A drop", surge: "A surge", feed: "A fault of the whole feed" };

/** Returns the function that fills the panel. */
function locationPanel(parts, data, unit) {
  const details = new Map(rowsOf(data.detail).map((detail) => [detail.location, detail]));
  const anomalies = Map.groupBy(rowsOf(data.anomalies), (anomaly) => anomaly.location);
  const bins = rowsOf(data.bins);
  // The format that writes 2000 as 2k would write a half as 500m.
  const axis = { labelExpr: "format(datum.value, datum.value < 1 ? '~r' : '~s')", tickCount: 4 };
  const quantity = (field, title) => ({ field, type: "quantitative", title, axis });

  /** A bin with no row is zero, but a whole day with none anywhere is a gap. */
  function pastRows(detail) {
    return bins.flatMap(({ minute, minutesToNext }, n) => {
      const row = { time: minute * 6e4, past: detail.past[n] };
      // A long bin may last an hour more when the clocks go back.
      if (!(minutesToNext >= 2 * data.binMinutes)) return [row];
      const between = minutesToNext > MINUTES_PER_DAY ? null : 0;
      return [row, { time: (minute + data.binMinutes) * 6e4, past: between }];
    });
  }

  function drawWeeks(detail, spans) {
    const past = pastRows(detail), x = timeAxis("time");
    const title = `${data.measure} in ${durationText(data.binMinutes)}`;
    const coming = (detail.forecast ?? []).map((forecast, n) => ({
      time: data.comingMinutes[n] * 6e4, forecast, low: detail.low[n], high: detail.high[n],
    }));
    const shaded = spans
      .map(({ start, minutes, kind }) => ({ time: Math.max(start * 6e4, past[0].time), end: (start + minutes) * 6e4, kind }))
      .filter((span) => span.end > span.time);
    const layer = (values, mark, encoding) => ({ data: { values }, mark, encoding: { x, ...encoding } });
    const layers = [
      layer(shaded, { type: "rect", color: ORANGE, opacity: 0.4, stroke: ORANGE }, { x2: { field: "end" }, tooltip: { field: "kind" } }),
      layer(past, { type: "line", interpolate: "step-after", strokeWidth: 1, color: INK }, { y: quantity("past", title) }),
      layer(coming, { type: "area", color: BLUE, opacity: 0.2 }, { y: quantity("low", title), y2: { field: "high" } }),
      layer(coming, { type: "line", strokeWidth: 1.5, color: BLUE }, { y: quantity("forecast", title) }),
    ];
    drawChart(parts.weeks, { height: 170, layer: layers.filter((each) => each.data.values.length) });
  }

  function drawDays(detail) {
    const values = data.dates.map((day, n) => ({ time: day * 864e5, end: (day + 0.9) * 864e5, date: dateText(day), amount: detail.days[n] }));
    const title = data.measure === "users" ? `most users in ${durationText(data.binMinutes)}` : data.measure;
    const tooltip = [{ field: "date" }, { field: "amount", title, format: "," }];
    const encoding = { x: timeAxis("time"), x2: { field: "end" }, y: quantity("amount", title), y2: { datum: 0 }, tooltip };
    drawChart(parts.daily, { height: 130, data: { values }, mark: "rect", encoding });
  }

  function drawTypical(location) {
    const values = data.slots.map((slot) => ({ hour: slot % 24, days: slot < 24 ? "Weekdays" : "Weekends", amount: location.typical[slot] }));
    const days = { field: "days", title: null, legend: { orient: "top" } };
    const encoding = {
      x: { field: "hour", ...HOUR_AXIS }, y: quantity("amount", unit),
      color: { ...days, scale: { range: [BLUE, ORANGE] } }, strokeDash: days,
    };
    drawChart(parts.typical, { height: 110, data: { values }, mark: { type: "line", point: data.slots.length < 8 }, encoding });
  }

  function anomalyText({ kind, start, minutes, observed, expected }) {
    const when = `${dateText(dayOf(start))} at ${clockText(start)}, for ${durationText(minutes)}`;
    return `${ANOMALY_NAMES[kind]} on ${when}: ${amountText(observed)} ${data.measure}, where ${amountText(expected)} are usual.`;
  }

  return (location) => {
    const detail = details.get(location.number), own = anomalies.get(location.number) ?? [];
    parts.name.textContent = `Location ${location.id}`;
    parts.weeks.hidden = parts.dailyBox.hidden = !detail;
    parts.about.textContent = detail
      ? `Its last two weeks are the thin dark line, and anomalies are shaded. ${detail.forecast ? "The forecast follows, with a band that should hold four bins in five." : "It has no forecast."}`
      : `To stay small, this page has the past and the forecast of only the ${counted(details.size, "location")} with the most load or the largest anomalies. The tables location_load and load_forecast have them all.`;
    const texts = own.toSorted((a, b) => b.start - a.start).map(anomalyText);
    const none = data.hasAllAnomalies ? "None was found." : "None is among the largest, which are all that this page holds.";
    parts.anomalies.replaceChildren(...(texts.length ? texts : [none]).map((text) => element("li", {}, text)));
    if (detail) drawWeeks(detail, [...own, ...(anomalies.get(null) ?? [])]);
    drawTypical(location);
    if (detail) drawDays(detail);
  };
}
