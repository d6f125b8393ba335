// What the views of the load and of the zones share: their choice of an hour, their list, and their memory.

const PLAY_STEP_MS = 700;

/** Runs the controls of hours.html. A slot is an hour of a weekday, or 24 more at a weekend. */
function hourControls(parts, allSlots, clockOf, redraw) {
  const dayTypeOf = (slot) => (slot < 24 ? "Weekdays" : "Weekends");
  const slotsOfType = Map.groupBy(allSlots, dayTypeOf);
  const slots = () => slotsOfType.get(parts.dayType.value);
  const slot = () => slots()[parts.hour.valueAsNumber];
  const showClock = () => (parts.clock.textContent = parts.hour.ariaValueText = clockOf(slot()));
  const changed = () => (showClock(), redraw());
  let timer = null;

  parts.dayType.append(...[...slotsOfType.keys()].map((name) => element("option", {}, name)));
  parts.dayType.addEventListener("change", () => {
    parts.hour.max = slots().length - 1;
    changed();
  });
  parts.hour.addEventListener("input", changed);
  parts.play.addEventListener("click", () => {
    const advance = () => {
      parts.hour.value = (parts.hour.valueAsNumber + 1) % slots().length;
      changed();
    };
    timer = timer ? clearInterval(timer) : setInterval(advance, PLAY_STEP_MS);
    parts.play.ariaPressed = Boolean(timer);
    parts.play.textContent = timer ? "Pause" : "Play";
  });

  /** Goes to a slot, or to the last one before it, without a redraw. */
  function set(wanted) {
    if (slotsOfType.has(dayTypeOf(wanted))) parts.dayType.value = dayTypeOf(wanted);
    parts.hour.max = slots().length - 1;
    parts.hour.value = Math.max(0, slots().findLastIndex((each) => each % 24 <= wanted % 24));
    showClock();
  }

  /** The slot with the largest total, among those of the first type of day. */
  function largest(totalOf) {
    const [first] = slotsOfType.values(), totals = first.map(totalOf);
    return first[totals.indexOf(highest(totals))];
  }

  return { slot, set, largest };
}

/** Lists the `most` rows with the largest amounts, among those that the reader's search finds. */
function fillRanked(parts, rows, { noun, most, amountOf, peak, chosen, choose }) {
  const found = rows.filter(({ id, name, aside }) => matches(`${id} ${name} ${aside ?? ""}`, parts.find));
  const items = found.sort((a, b) => amountOf(b) - amountOf(a)).slice(0, most).map((row) =>
    rankedItem({
      key: row.number,
      name: nameWithAside(row),
      value: amountText(amountOf(row)),
      share: amountOf(row) / peak,
      isChosen: row === chosen,
      choose: () => choose(row),
    }),
  );
  refill(parts.ranked, items.length ? items : [element("li", { class: "note" }, `No ${noun} has that in its name or id.`)]);
}

/** Draws the amount of each slot as a line for weekdays and one for weekends. */
function drawTypicalDay(box, slots, amounts, unit, hourOffset = 0) {
  const values = slots.map((slot) => {
    const hour = (slot % 24) + hourOffset;
    return { hour, time: clockText(60 * hour), days: slot < 24 ? "Weekdays" : "Weekends", amount: amounts[slot] };
  });
  const days = { field: "days", title: null, legend: { orient: "top" } };
  const encoding = { x: { field: "hour", ...HOUR_AXIS }, y: amountAxis("amount", unit) };
  const tooltip = [{ field: "days" }, { field: "time" }, { field: "amount", title: unit, format: "," }];
  const layer = [
    { mark: { type: "line", point: slots.length < 8 }, encoding: { color: { ...days, scale: { range: [BLUE, ORANGE] } }, strokeDash: days } },
    { mark: { type: "circle", size: 200, opacity: 0 }, encoding: { tooltip } },
  ];
  drawChart(box, { height: 110, data: { values }, layer, encoding });
}

function amountAxis(field, title) {
  // The format that writes 2000 as 2k would write a half as 500m.
  const axis = { labelExpr: "format(datum.value, datum.value < 1 ? '~r' : '~s')", tickCount: 4 };
  return { field, type: "quantitative", title, axis };
}

/** Keeps what a view shows with this entry of the browser's history, for Back and for a reload. */
function keepInHistory(key, view) {
  try {
    history.replaceState({ ...history.state, [key]: view }, "");
  } catch {
    // Safari refuses more than 100 in a few seconds, and the next change tries again.
  }
}

/** Within the page, Back and Forward `restore` the view that was kept, and a link calls `onLink`. */
function onHistoryStep(key, restore, onLink) {
  addEventListener("hashchange", () => (history.state?.[key] ? restore(history.state[key]) : onLink()));
  // A link to the address that is open already changes no hash.
  addEventListener("click", ({ target }) => target.closest?.("a")?.href === location.href && setTimeout(onLink));
}
