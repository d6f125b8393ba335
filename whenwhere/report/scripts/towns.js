// A person's days by country and by town, and their holidays.

const TOWNS_AT_ONCE = 8;

function showTowns(root, data) {
  const parts = partsOf(root), country = (code) => data.names[code] ?? code;
  const [countries, towns] = [true, false].map((wanted) => rowsOf(data.towns).filter((row) => row.is_country === wanted));
  const holidays = rowsOf(data.holidays);
  const dayLink = (day, text = dateText(day)) => linkButton(text, () => diary.open(day));
  const row = (name) => (place) =>
    element("tr", {}, element("td", {}, name(place)), element("td", { class: "number" }, place.days.toLocaleString("en")), element("td", {}, dayLink(place.last_day)));
  const townName = (place) => [place.town ?? "Far from any town", countries.length > 1 && country(place.country)].filter(Boolean).join(", ");

  function holiday({ first_day, last_day, nights, nights_known, towns, countries }) {
    const unknown = nights - nights_known;
    return element("li", {},
      dayLink(first_day, `${dateText(first_day)} to ${dateText(last_day)}`),
      ` · ${counted(nights, "night")}${unknown > 0 ? ` (${unknown} on the way or not recorded)` : ""}`,
      element("div", {}, [towns.join(", "), countries.map(country).join(", ")].filter(Boolean).join(" · ")),
    );
  }

  function list(box, more, rows, item) {
    let shown = TOWNS_AT_ONCE;
    const draw = () => {
      box.replaceChildren(...rows.slice(0, shown).map(item));
      more.hidden = shown >= rows.length;
    };
    onMore(more, box, () => ((shown *= 3), draw()));
    draw();
  }

  list(parts.countries, parts.moreCountries, countries, row((place) => country(place.country)));
  list(parts.towns, parts.moreTowns, towns, row(townName));
  list(parts.holidays, parts.moreHolidays, holidays, holiday);
  const meaning = "A holiday is a run of nights 50 km or more from home, for whatever reason, with a return at its end.";
  parts.holidayNote.textContent = `${meaning} ${holidays.length ? "The latest come first." : "The diary has none."}`;
}
