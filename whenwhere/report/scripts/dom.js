// Small tools for all views. Text only ever reaches the page as a text node or an attribute.

const SETTINGS = JSON.parse(document.getElementById("settings").textContent);
const MINUTES_PER_DAY = 1440;

/** An element. An attribute such as `onclick` is a listener, and a null one is left out. */
function element(tag, attributes = {}, ...children) {
  const node = ["svg", "line"].includes(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value !== null) node.setAttribute(name, value);
  }
  node.append(...children.flat().filter((child) => child || child === 0));
  return node;
}

/** The elements of a view's template, by their `data-part`. */
function partsOf(root) {
  const parts = [...root.querySelectorAll("[data-part]")];
  return Object.fromEntries(parts.map((part) => [part.dataset.part, part]));
}

/** The inverse of `packed` in blocks.py. */
function rowsOf(columns) {
  const rows = (Object.values(columns)[0] ?? []).map(() => ({}));
  for (const [key, values] of Object.entries(columns)) {
    const name = key.replace("+", "");
    let total = 0;
    values.forEach((value, n) => (rows[n][name] = name === key ? value : (total += value)));
  }
  return rows;
}

/** Like `replaceChildren`, but the keyboard stays on the control with the same `data-key`. */
function refill(parent, children) {
  const key = parent.contains(document.activeElement) && document.activeElement.dataset.key;
  parent.replaceChildren(...children);
  if (key) parent.querySelector(`[data-key="${key}"]`)?.focus({ preventScroll: true });
}

/** An item of a ranked list: a button whose background is a bar. */
function rankedItem({ key, name, value, share, isChosen, choose }) {
  const attributes = {
    "data-key": key,
    "aria-pressed": isChosen,
    style: `--share: ${100 * share}%`,
    onclick: choose,
  };
  const texts = [element("span", {}, name), element("span", { class: "number" }, value)];
  return element("li", {}, element("button", attributes, texts));
}

/** A "More" button. The keyboard goes on from the first new item, also if the button is gone. */
function onMore(button, list, showMore) {
  button.addEventListener("click", () => {
    const before = list.children.length;
    showMore();
    (list.children[before] ?? list.lastElementChild).querySelector("button, input").focus();
  });
}

/** Two buttons that step either way. One that runs out hands the keyboard to the other. */
function enablePair(back, forth, canGoBack, canGoForth) {
  const focused = document.activeElement;
  [back.disabled, forth.disabled] = [!canGoBack, !canGoForth];
  if (focused === back && !canGoBack) forth.focus();
  if (focused === forth && !canGoForth) back.focus();
}

function linkButton(text, onclick) {
  return element("button", { class: "link", onclick }, text);
}

/** Scrolls only if the top of the panel is out of sight, as it is on a phone. */
function bringIntoView(panel) {
  const { top } = panel.getBoundingClientRect();
  if (top < 0 || top > innerHeight - 120) panel.scrollIntoView({ block: "start" });
}

function matches(text, search) {
  return text.toLowerCase().includes(search.value.trim().toLowerCase());
}

function highest(values) {
  return values.reduce((most, value) => Math.max(most, value), 0);
}

function extent(values) {
  return [values.reduce((a, b) => Math.min(a, b)), values.reduce((a, b) => Math.max(a, b))];
}

/** The whole numbers from `start` up to, but without, `stop`. */
function range(start, stop) {
  return Array.from({ length: Math.ceil(stop - start) }, (_, n) => start + n);
}

function amountText(value) {
  const digits = value >= 100 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 2 };
  return value.toLocaleString("en", digits);
}

function counted(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

function percentText(share) {
  return `${(100 * share).toFixed(share > 0 && share < 0.1 ? 1 : 0)}%`;
}

function distanceText(metres) {
  return metres < 1000 ? `${Math.round(metres)} m` : `${amountText(metres / 1000)} km`;
}

function durationText(minutes) {
  if (minutes >= 2 * MINUTES_PER_DAY) return `${amountText(minutes / MINUTES_PER_DAY)} days`;
  const parts = [[Math.floor(minutes / 60), "h"], [minutes % 60, "min"]].filter(([count]) => count);
  return parts.map((part) => part.join(" ")).join(" ") || "under 1 min";
}

// Days and minutes count from 1970 on the local wall clock. They are read as UTC, so that the
// reader's own time zone changes nothing.
const dayOf = (minute) => Math.floor(minute / MINUTES_PER_DAY);
const dateOf = (day) => new Date(day * 864e5);
const dateWriter = (parts) => {
  const format = new Intl.DateTimeFormat("en-GB", { ...parts, timeZone: "UTC" });
  return (day) => format.format(dateOf(day)).replace(",", "");
};
const dateText = dateWriter({ weekday: "short", day: "numeric", month: "short", year: "numeric" });
const fullDateText = dateWriter({ dateStyle: "full" });
const shortDateText = dateWriter({ day: "numeric", month: "short" });
const monthText = dateWriter({ month: "long", year: "numeric" });
const clockText = (minute) => new Date(minute * 6e4).toISOString().slice(11, 16);
