// One person's diary, which the calendar, the places and the days that differed all draw on.

// With readings for less of a day than this, nothing says that the person kept still.
const THIN_DAY_PERCENT = 50, STILL_KM = 2;
const DIFFERENT_DAYS_AT_ONCE = 8;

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
    let timezone = null;
    for (const [number, event] of this.events.entries()) {
      Object.assign(event, { number, end_s: event.start_s + event.seconds, timezone: (timezone = event.new_timezone ?? timezone) });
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
    const numbers = new Map(this.events.map((event) => [event.event_id, event.number]));
    for (const journey of rowsOf(data.journeys)) {
      journey.events = this.events.slice(numbers.get(journey.first_event_id), numbers.get(journey.last_event_id) + 1);
      journey.events.forEach((event) => (event.journey = journey));
    }
    this.anomalies = Map.groupBy(this.events.filter((event) => event.reason), (event) => dayOf(event.start));
    const isRecorded = (day) => this.sensors.has(day) || this.eventsOn(day).some((event) => event.kind !== "gap");
    this.recordedDays = [...this.eventsOfDay.keys()].filter(isRecorded).sort((a, b) => a - b);
  }

  eventsOn(day) {
    return this.eventsOfDay.get(day) ?? [];
  }

  legsOf(event) {
    return this.legs.get(event.event_id) ?? [];
  }

  /** A day's distance in `km` and in words. On a day that `isThin`, it is only the least that was travelled. */
  travelOn(day) {
    const { km = null, recorded_percent: percent = 0 } = this.days.get(day) ?? {};
    const isThin = percent < THIN_DAY_PERCENT;
    const isGap = km === null || (isThin && km < STILL_KM);
    const share = percent < THIN_DAY_PERCENT / 2 ? "hardly recorded" : "partly recorded";
    const text = isGap ? share : isThin ? `at least ${amountText(km)} km, ${share}` : `${amountText(km)} km`;
    return { km: isGap ? null : km, percent, isThin, text };
  }

  /** Asks the calendar to show a day. */
  open(day) {
    this.dispatchEvent(new CustomEvent("open", { detail: day }));
  }

  rename(place, name) {
    place.name = name;
    this.dispatchEvent(new Event("change"));
  }
}

const inDegrees = ({ latitude, longitude }) => ({ latitude: latitude / 1e5, longitude: longitude / 1e5 });
const placeName = (stay) => stay.place?.name ?? "An unknown place";
// A map labels the towns itself.
const nameOnMap = ({ name, town }) => (name.endsWith(`, ${town}`) ? name.slice(0, -town.length - 2) : name);
const townBeside = (place) => place?.town && !place.name.includes(place.town) && place.town;

function showDifferences(root, { minKnownDays }) {
  const parts = partsOf(root), days = [...diary.anomalies].sort(([a], [b]) => b - a);
  const knownDays = diary.recordedDays.filter((day) => diary.eventsOn(day).some(({ kind }) => kind !== "gap")).length;
  let shown = DIFFERENT_DAYS_AT_ONCE;
  parts.note.textContent = days.length
    ? `${counted(days.length, "day")} had a stay or a trip whose place, time or length is rare for this person. The latest come first.`
    : knownDays < minKnownDays
      ? `It takes ${minKnownDays} days with a stay or a trip to tell what is ordinary, and the diary has ${knownDays}.`
      : "No stay or trip was out of the ordinary.";
  const what = (event) => `${clockText(event.start)}, ${event.kind === "stay" ? placeName(event) : "a trip"}: ${event.reason}`;
  const item = ([day, events]) =>
    element("li", {}, linkButton(dateText(day), () => diary.open(day)), events.map((event) => element("div", {}, what(event))));
  const draw = () => {
    parts.days.replaceChildren(...days.slice(0, shown).map(item));
    parts.more.hidden = shown >= days.length;
  };
  onMore(parts.more, parts.days, () => ((shown *= 3), draw()));
  diary.addEventListener("change", draw);
  draw();
}
