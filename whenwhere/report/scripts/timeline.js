// A location's past and forecast, bin by bin, with a cursor that reads out one bin.

const CURSOR_COLOUR = "#d55e00";
const WEEKS_AXIS = {
  tickCount: { expr: "width / 45" },
  labelOverlap: true,
  labelExpr: "[utcFormat(datum.value, '%a'), utcFormat(datum.value, '%-d %b')]",
};
const DAY_AXIS = { format: "%H:%M", tickCount: { expr: "width / 60" }, labelOverlap: true, labelFlush: false };

/** `onMove` is called when the reader has chosen another bin. */
function loadTimeline(parts, data, onMove) {
  const bins = rowsOf(data.bins), unit = `${data.measure} in ${durationText(data.binMinutes)}`;
  const hasHours = data.binMinutes < MINUTES_PER_DAY;
  let moments = [], spans = [], chosen = null, wantedMinute = null;
  parts.bins.hidden = parts.oneDay.hidden = !hasHours;

  /** A bin with no row is zero, but a whole day with none anywhere is a gap. */
  function momentsOf(detail) {
    const past = bins.flatMap(({ minute, minutesToNext }, n) => {
      const own = { minute, past: detail.past[n] };
      // A long bin may last an hour more when the clocks go back.
      if (!(minutesToNext >= 2 * data.binMinutes)) return [own];
      if (minutesToNext > MINUTES_PER_DAY) return [own, { minute: minute + data.binMinutes, past: null }];
      const empty = range(1, (bins[n + 1].minute - minute) / data.binMinutes);
      return [own, ...empty.map((step) => ({ minute: minute + step * data.binMinutes, past: 0 }))];
    });
    const coming = (detail.forecast ?? []).map((forecast, n) => ({
      minute: data.comingMinutes[n], forecast, low: detail.low[n], high: detail.high[n],
    }));
    return [...past, ...coming].map((moment) => ({ ...moment, time: moment.minute * 6e4 }));
  }

  const isComing = (moment) => "forecast" in moment;
  const onDayOf = ({ minute }) => moments.filter((moment) => dayOf(moment.minute) === dayOf(minute));
  const holding = (minute, among = moments) => among.findLast((moment) => moment.minute <= minute) ?? among[0];

  function readingText(moment) {
    const hours = hasHours ? `, ${clockText(moment.minute)} to ${clockText(moment.minute + data.binMinutes)}` : "";
    const amount = isComing(moment)
      ? `${amountText(moment.forecast)} ${data.measure} forecast, likely ${amountText(moment.low)} to ${amountText(moment.high)}`
      : moment.past === null ? "the log has no rows" : `${amountText(moment.past)} ${moment.past === 1 ? data.measure.slice(0, -1) : data.measure}`;
    return `${dateText(dayOf(moment.minute))}${hours}: ${amount}.`;
  }

  function draw(box, shown, [start, end], axis) {
    const x = { field: "time", type: "temporal", title: null, scale: { type: "utc" }, axis };
    const shaded = spans
      .map((span) => ({ time: Math.max(span.start * 6e4, start), end: Math.min((span.start + span.minutes) * 6e4, end) }))
      .filter((span) => span.end > span.time);
    // A step is drawn up to the next row, which the last bin needs too.
    const closed = (rows) => [...rows, ...rows.slice(-1).map((row) => ({ ...row, time: row.time + data.binMinutes * 6e4 }))];
    const [past, coming] = [shown.filter((moment) => !isComing(moment)), shown.filter(isComing)].map(closed);
    const layer = (values, mark, encoding) => ({ data: { values }, mark, encoding: { x, ...encoding } });
    const steps = { type: "line", interpolate: "step-after", color: BLUE };
    const layers = [
      layer(shaded, { type: "rect", color: ORANGE, opacity: 0.4, stroke: ORANGE }, { x2: { field: "end" } }),
      layer(past, { ...steps, strokeWidth: 1, color: INK }, { y: amountAxis("past", unit) }),
      layer(coming, { ...steps, type: "area", opacity: 0.2 }, { y: amountAxis("low", unit), y2: { field: "high" } }),
      layer(coming, { ...steps, strokeWidth: 1.5 }, { y: amountAxis("forecast", unit) }),
      // The axis spans all the time, also where a day has only some of its bins.
      layer([{ time: start }, { time: end }], { type: "rule", opacity: 0 }),
      layer([{}], { type: "rule", color: CURSOR_COLOUR, strokeWidth: 2, clip: true }, { x: { value: { expr: "scale('x', cursor)" } } }),
    ];
    const params = [{ name: "cursor", value: 0 }];
    drawChart(box, { height: box === parts.weeks ? 170 : 130, params, layer: layers.filter((each) => each.data.values.length) });
  }

  /** Reads out a bin, and moves the cursors to its middle. */
  function point(moment) {
    parts.reading.textContent = readingText(moment);
    const time = moment.time + data.binMinutes * 3e4;
    const charts = [parts.weeks, parts.oneDay].filter((box) => drawn.has(box));
    // A chart that is drawn again, at another width, starts from its specification.
    charts.forEach((box) => (drawn.get(box).spec.params[0].value = time));
    inTurn(() => Promise.all(charts.map((box) => drawn.get(box).view?.signal("cursor", time).runAsync())));
  }

  function choose(moment) {
    const ofDay = onDayOf(moment), day = dayOf(moment.minute);
    if (hasHours && !ofDay.includes(chosen)) draw(parts.oneDay, ofDay, [day * 864e5, (day + 1) * 864e5], DAY_AXIS);
    chosen = moment;
    parts.day.value = day;
    parts.bin.max = ofDay.length - 1;
    parts.bin.value = ofDay.indexOf(moment);
    parts.bin.ariaValueText = clockText(moment.minute);
    point(moment);
  }

  function move(moment) {
    wantedMinute = moment.minute;
    choose(moment);
    onMove();
  }

  for (const box of [parts.weeks, parts.oneDay]) {
    const follow = (event) => {
      const view = drawn.get(box)?.view;
      if (!view) return;
      const pixels = event.clientX - box.getBoundingClientRect().left - view.origin()[0] - view.padding().left;
      const moment = holding(view.scale("x").invert(pixels) / 6e4, box === parts.weeks ? moments : onDayOf(chosen));
      // A mouse that only passes over a chart shows its bins, and chooses none.
      (event.buttons ? move : point)(moment);
      box.title = readingText(moment);
    };
    box.addEventListener("pointerdown", follow);
    box.addEventListener("pointermove", follow);
    box.addEventListener("pointerleave", () => point(chosen));
  }
  parts.bin.addEventListener("input", () => move(onDayOf(chosen)[parts.bin.valueAsNumber]));
  parts.day.addEventListener("change", () => {
    const minute = parts.day.value * MINUTES_PER_DAY + (chosen.minute % MINUTES_PER_DAY);
    move(holding(minute, onDayOf({ minute })));
  });

  /** Without a `minute`, the cursor goes to the highest bin of the forecast, or else of the past. */
  function show(detail, anomalies, minute) {
    [moments, spans, wantedMinute] = [detail ? momentsOf(detail) : [], anomalies, minute];
    parts.weeks.hidden = parts.dayBox.hidden = !moments.length;
    if (!moments.length) return;
    const days = new Map(moments.map((moment) => [dayOf(moment.minute), isComing(moment) ? "Forecast" : "Past"]));
    const option = ([day]) => element("option", { value: day }, dateText(day));
    parts.day.replaceChildren(...[...Map.groupBy(days, ([, kind]) => kind)].map(([label, own]) => element("optgroup", { label }, own.map(option))));
    draw(parts.weeks, moments, [moments[0].time, moments.at(-1).time + data.binMinutes * 6e4], WEEKS_AXIS);
    const field = moments.some(isComing) ? "forecast" : "past";
    const peak = moments.reduce((best, moment) => (moment[field] > (best[field] ?? -1) ? moment : best));
    choose(minute === null ? peak : holding(minute));
  }

  return { show, minute: () => wantedMinute };
}
