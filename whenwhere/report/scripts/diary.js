// One person's diary, which the calendar, the places and the days that differed all draw on.

/** Set by the view `days`, which comes before the others. */
let diary = null;

class Diary extends EventTarget {
  constructor(data) {
    super();
    const by = (columns, key) => Map.groupBy(rowsOf(columns), key);
    this.data = data;
    this.places = rowsOf(data.places);
    this.events = rowsOf(data.events);
    this.days = new Map(rowsOf(data.days).map((row) => [row.day, row]));
    this.legs = Map.groupBy(rowsOf(data.legs).map((leg, number) => ({ ...leg, number })), (leg) => leg.event_id);
    this.routes = by(data.routes, (point) => point.leg);
    this.fixes = by(data.fixes, (fix) => dayOf(fix.minute));
    this.sensors = by(data.sensors, (row) => row.day);
    this.actions = by(data.actions, (row) => row.day);
    const reasons = new Map(rowsOf(data.anomalies).map((row) => [row.event_id, row.reason]));
    this.eventsOfDay = new Map();
    for (const event of this.events) {
      event.end = event.start + event.clock_minutes;
      // A minute either way is only rounding.
      event.hasClockChange = Math.abs(event.extra_minutes) > 1;
      event.minutes = event.clock_minutes + (event.hasClockChange ? event.extra_minutes : 0);
      event.place = this.places[event.place];
      event.reason = reasons.get(event.event_id);
      // On a flight to the west, the clock can show an end before the start.
      const last = dayOf(Math.max(event.start, event.end - 1));
      for (let day = dayOf(event.start); day <= last; day++) {
        if (!this.eventsOfDay.has(day)) this.eventsOfDay.set(day, []);
        this.eventsOfDay.get(day).push(event);
      }
    }
    this.anomalies = Map.groupBy(this.events.filter((event) => event.reason), (event) => dayOf(event.start));
    const isRecorded = (day) => this.sensors.has(day) || this.eventsOn(day).some((event) => event.kind !== "gap");
    this.recordedDays = [...this.eventsOfDay.keys()].filter(isRecorded).sort((a, b) => a - b);
  }

  eventsOn(day) {
    return this.eventsOfDay.get(day) ?? [];
  }

  /** Asks the calendar to show a day. */
  open(day) {
    this.dispatchEvent(new CustomEvent("open", { detail: day }));
  }

  rename(place, name) {
    place.name = name;
    this.dispatchEvent(new Event("rename"));
  }
}

const inDegrees = ({ latitude, longitude }) => ({ latitude: latitude / 1e5, longitude: longitude / 1e5 });
const placeName = (stay) => stay.place?.name ?? "An unknown place";

function showDifferences(root, { daysAtOnce }) {
  const parts = partsOf(root), days = [...diary.anomalies].sort(([a], [b]) => b - a);
  let shown = daysAtOnce;
  parts.note.textContent = days.length
    ? `${counted(days.length, "day")} had a stay or a trip whose place, time or length is rare for this person. The latest come first.`
    : "No stay or trip was out of the ordinary.";
  const what = (event) => `${clockText(event.start)}, ${event.kind === "stay" ? placeName(event) : "a trip"}: ${event.reason}`;
  const item = ([day, events]) =>
    element("li", {}, linkButton(dateText(day), () => diary.open(day)), events.map((event) => element("div", {}, what(event))));
  const draw = () => {
    parts.days.replaceChildren(...days.slice(0, shown).map(item));
    parts.more.hidden = shown >= days.length;
  };
  onMore(parts.more, parts.days, () => ((shown *= 3), draw()));
  diary.addEventListener("rename", draw);
  draw();
}
