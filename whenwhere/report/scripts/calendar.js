// The calendar of a person's days, a year at a time, and the choice of one.

const LEVELS_KM = [STILL_KM, 15, 80];
const STEPS_DAYS = new Map([["ArrowLeft", -1], ["ArrowRight", 1], ["ArrowUp", -7], ["ArrowDown", 7]]);

function showDays(root, data) {
  diary = new Diary(data);
  const parts = partsOf(root), showDay = dayPanel(parts);
  const recorded = diary.recordedDays, isRecorded = new Set(recorded);
  const [firstDay, lastDay] = extent([...diary.eventsOfDay.keys()]);
  const yearOf = (day) => dateOf(day).getUTCFullYear();
  const startOf = (year, month) => Date.UTC(year, month, 1) / 864e5;
  // A year or less is shown whole, also if it runs over the new year.
  const isByYear = lastDay - firstDay > 366;
  let chosen = null;

  function cell(day, n) {
    const { km, isThin, text } = diary.travelOn(day);
    const level = km === null ? "partial" : LEVELS_KM.filter((least) => km >= least).length;
    const state = isRecorded.has(day) ? text : "nothing recorded";
    const label = `${dateText(day)}: ${state}${diary.anomalies.has(day) ? ", differed" : ""}`;
    const attributes = {
      "data-key": day, "data-level": isRecorded.has(day) ? level : null, "data-thin": isThin && km !== null ? "" : null,
      class: diary.anomalies.has(day) ? "differs" : null,
      style: n === 0 ? `grid-column: ${((dateOf(day).getUTCDay() + 6) % 7) + 1}` : null,
      "aria-label": label, title: label, "aria-pressed": day === chosen, tabindex: day === chosen ? 0 : -1,
      disabled: day < firstDay || day > lastDay ? "" : null,
      onclick: () => (choose(day), bringIntoView(parts.panel)),
    };
    return element("button", attributes, n + 1);
  }

  function drawCalendar() {
    const year = yearOf(isByYear ? chosen : firstDay);
    const months = range(0, isByYear ? 12 : 25).map((month) => range(startOf(year, month), startOf(year, month + 1)));
    const month = (days) =>
      element("div", { class: "month" },
        element("h4", {}, monthText(days[0])),
        [..."MTWTFSS"].map((letter) => element("span", { "aria-hidden": true }, letter)),
        days.map(cell),
      );
    refill(parts.calendar, months.filter((days) => days.at(-1) >= firstDay && days[0] <= lastDay).map(month));
  }

  const neighbour = (step) => (step < 0 ? recorded.findLast((day) => day < chosen) : recorded.find((day) => day > chosen));

  function choose(day) {
    chosen = Math.max(firstDay, Math.min(lastDay, day));
    parts.year.value = yearOf(chosen);
    enablePair(parts.previous, parts.next, neighbour(-1) !== undefined, neighbour(1) !== undefined);
    drawCalendar();
    showDay(chosen);
  }

  const years = range(yearOf(firstDay), yearOf(lastDay) + 1);
  parts.yearBox.hidden = !isByYear;
  parts.year.append(...years.map((year) => element("option", {}, year)));
  parts.year.addEventListener("change", () => {
    const year = Number(parts.year.value);
    choose(recorded.find((day) => yearOf(day) === year) ?? startOf(year, 0));
  });
  parts.previous.addEventListener("click", () => choose(neighbour(-1)));
  parts.next.addEventListener("click", () => choose(neighbour(1)));
  parts.calendar.addEventListener("keydown", (event) => {
    if (!STEPS_DAYS.has(event.key) || event.altKey || event.metaKey) return;
    event.preventDefault();
    choose(chosen + STEPS_DAYS.get(event.key));
    parts.calendar.querySelector('[aria-pressed="true"]').focus();
  });
  diary.addEventListener("open", ({ detail: day }) => {
    choose(day);
    bringIntoView(parts.panel);
    parts.date.focus({ preventScroll: true });
  });
  diary.addEventListener("change", () => showDay(chosen));
  // The last day is mostly cut short, so the page opens on the latest that shows some travel.
  choose(recorded.findLast((day) => diary.travelOn(day).km >= 1) ?? recorded.at(-1) ?? lastDay);
}
