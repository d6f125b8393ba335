// A study's grid of people by days.

const PEOPLE_AT_ONCE = 40, ROW_PX = 22;

function showCompliance(root, data) {
  const parts = partsOf(root), people = rowsOf(data.people);
  const sensorsOf = Map.groupBy(rowsOf(data.hours), (row) => row.person);
  const byId = new Intl.Collator("en", { numeric: true }).compare;
  let first = 0, marked = null;

  /** By day, null outside enrolment. With no sensor chosen, the one that covers most. */
  function hoursOf({ person }) {
    const wanted = data.sensors[parts.sensor.selectedIndex - 1];
    const rows = (sensorsOf.get(person) ?? []).filter((row) => wanted === undefined || row.sensor === wanted);
    return [...(rows[0]?.letters ?? "")].map((letter, day) =>
      letter === " " ? null : highest(rows.map((row) => row.letters.charCodeAt(day) - "a".charCodeAt(0))),
    );
  }

  function withHours(person) {
    const hours = hoursOf(person), enrolled = hours.filter((count) => count !== null);
    const sent = hours.findLastIndex(Boolean), ofSensor = sent < 0 ? null : data.firstDay + sent;
    const share = enrolled.length ? enrolled.filter(Boolean).length / enrolled.length : null;
    return { ...person, hours, share, last: parts.sensor.selectedIndex ? ofSensor : person.last };
  }

  function inOrder() {
    const found = people.filter((person) => matches(person.user_id, parts.find)).sort((a, b) => byId(a.user_id, b.user_id));
    const key = { compliance: ({ share }) => share ?? 2, last: ({ last }) => last ?? -1e9 }[parts.order.value];
    return key ? found.map(withHours).sort((a, b) => key(a) - key(b)) : found;
  }

  function item({ user_id, link, share, last, has_stopped }) {
    const date = last === null ? "none" : [shortDateText(last), element("span", { class: "roomy" }, ` ${dateOf(last).getUTCFullYear()}`)];
    const title = `${has_stopped ? "Stopped sending. " : ""}Last reading: ${last === null ? "none" : dateText(last)}`;
    return element("li", { tabindex: -1, "aria-current": user_id === marked || null },
      element(link ? "a" : "span", { href: link, title: user_id }, user_id),
      element("span", { class: "number" }, share !== null && percentText(share)),
      element("span", { class: has_stopped ? "number stopped" : "number", title }, date),
    );
  }

  function draw() {
    const found = inOrder();
    if (first >= found.length) first = 0;
    const shown = found.slice(first, first + PEOPLE_AT_ONCE).map(withHours);
    parts.people.replaceChildren(...shown.map(item));
    parts.nobody.hidden = found.length > 0;
    parts.pager.hidden = found.length <= PEOPLE_AT_ONCE;
    parts.range.textContent = `${first + 1} to ${first + shown.length} of ${found.length}`;
    enablePair(parts.earlier, parts.later, first > 0, first + PEOPLE_AT_ONCE < found.length);
    const values = shown.flatMap((person, row) =>
      person.hours.flatMap((hours, n) => {
        const day = data.firstDay + n;
        const cell = { time: day * 864e5, end: (day + 1) * 864e5, top: row + 0.08, bottom: row + 0.92 };
        // A day with nothing is also a thinner cell, for readers who cannot tell the colours.
        const thin = hours === 0 && { top: row + 0.36, bottom: row + 0.64 };
        return hours === null ? [] : [{ ...cell, ...thin, hours, person: person.user_id, date: dateText(day) }];
      }),
    );
    parts.grid.hidden = !values.length;
    if (values.length) drawChart(parts.grid, gridSpec(values, shown.length), { renderer: values.length > 2000 ? "canvas" : "svg" });
  }

  function gridSpec(values, rows) {
    const x = timeAxis("time");
    // The list of people beside it leaves just this much room.
    Object.assign(x.axis, { grid: false, labelFlush: true, orient: "top", minExtent: 20, maxExtent: 20 });
    // Every page, and every search, has the whole study's span.
    x.scale.domainRaw = { expr: `[${data.firstDay * 864e5}, ${(data.firstDay + data.days) * 864e5}]` };
    const shades = { domain: [0, 24], range: ["#d3e7f3", "#003f63"], interpolate: "rgb" };
    const encoding = {
      x,
      x2: { field: "end" },
      y: { field: "top", type: "quantitative", axis: null, scale: { domain: [rows, 0], nice: false } },
      y2: { field: "bottom" },
      color: { condition: { test: "datum.hours > 0", field: "hours", type: "quantitative", scale: shades, legend: null }, value: ORANGE },
      tooltip: [{ field: "person" }, { field: "date" }, { field: "hours" }],
    };
    return { height: ROW_PX * rows, padding: 0, data: { values }, mark: "rect", encoding };
  }

  const remember = () => keepInHistory("people", { sensor: parts.sensor.value, order: parts.order.value, find: parts.find.value, first, marked });

  function restore(view) {
    for (const name of ["sensor", "order", "find"]) parts[name].value = view[name];
    // The page may have been drawn again since, without that sensor.
    if (parts.sensor.selectedIndex < 0) parts.sensor.selectedIndex = 0;
    ({ first, marked } = view);
    draw();
  }

  function followLink() {
    const named = new URLSearchParams(location.hash.slice(1)).get("person");
    named === null ? from(() => first)() : reveal(named);
  }

  function reveal(userId) {
    [marked, parts.find.value] = [userId, ""];
    const at = Math.max(0, inOrder().findIndex((person) => person.user_id === userId));
    from(() => at - (at % PEOPLE_AT_ONCE))();
    // The charts above it must first have their height.
    inTurn(() => {
      const row = parts.people.querySelector("[aria-current]");
      (row ?? root).scrollIntoView({ block: "center" });
      row?.focus({ preventScroll: true });
    });
  }

  const from = (number) => () => ((first = number()), draw(), remember());
  parts.sensor.append(element("option", { value: "" }, "Any sensor"), ...data.sensors.map((name) => element("option", { value: name }, name)));
  for (const control of [parts.sensor, parts.order, parts.find]) control.addEventListener("input", from(() => 0));
  parts.earlier.addEventListener("click", from(() => first - PEOPLE_AT_ONCE));
  parts.later.addEventListener("click", from(() => first + PEOPLE_AT_ONCE));
  onHistoryStep("people", restore, followLink);
  history.state?.people ? restore(history.state.people) : followLink();
}
