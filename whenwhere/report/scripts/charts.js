// Draws Vega-Lite charts at the width that the page has for them.

const BLUE = "#0072b2", ORANGE = "#e69f00", INK = "#1a202c", GREY = "#8592a3";
const NARROW_PX = 640, AXIS_PX = 70;
// `ast` has Vega interpret its expressions, since the page's policy forbids `eval`.
const EMBEDDING = { actions: false, ast: true, defaultStyle: false, renderer: "svg" };
const drawn = new Map();
let drawing = Promise.resolve();

/** Runs drawings one after another, and lets the page answer its reader between them. */
function inTurn(work) {
  document.body.ariaBusy = "true";
  const turn = (drawing = drawing.then(work).catch(reportError).then(() => new Promise(setTimeout)));
  turn.then(() => turn === drawing && (document.body.ariaBusy = "false"));
}

/** A chart with no width of its own takes all that there is. */
function drawChart(box, spec, options = {}) {
  const chart = { spec, options, view: drawn.get(box)?.view };
  drawn.set(box, chart);
  inTurn(async () => {
    if (drawn.get(box) !== chart) return;
    chart.view?.finalize();
    // A folded chart has no width yet.
    const width = box.clientWidth || box.closest("section").clientWidth;
    const config = structuredClone(SETTINGS.style);
    if (width < NARROW_PX) {
      config.legend.orient = "bottom";
      config.legend.columns = 3;
      config.legend.labelLimit = width / 4;
      config.axis.labelLimit = width / 2.3;
    }
    const embedding = { ...EMBEDDING, ...options, config };
    const { view } = await vegaEmbed(box, fitted(spec, width), embedding);
    drawn.get(box).view = view;
  });
}

function fitted(spec, width) {
  if (!spec.facet) {
    const wanted = spec.width ? Math.min(width, spec.width + 4 * AXIS_PX) : width;
    const rows = spec.height.step && new Set(spec.data.values.map((row) => row[spec.encoding.y.field]));
    const height = rows ? rows.size * spec.height.step : spec.height;
    return { ...spec, width: wanted, height, autosize: { type: "fit-x", contains: "padding" } };
  }
  const columns = Math.max(1, Math.min(spec.columns, Math.floor(width / (spec.spec.width + AXIS_PX))));
  const panel = { ...spec.spec, width: Math.min(spec.spec.width, width / columns - AXIS_PX) };
  return { ...spec, columns, spec: panel };
}

/** Calls `redraw` when the page's width has changed, as when a phone is turned. */
function onNewWidth(redraw) {
  let width = document.body.clientWidth, timer = null;
  addEventListener("resize", () => {
    clearTimeout(timer);
    timer = setTimeout(() => width !== (width = document.body.clientWidth) && redraw(), 200);
  });
}

onNewWidth(() => drawn.forEach((chart, box) => drawChart(box, chart.spec, chart.options)));

const HOUR_AXIS = {
  type: "quantitative",
  title: null,
  scale: { domain: [0, 24], nice: false },
  axis: { values: [0, 3, 6, 9, 12, 15, 18, 21, 24] },
};

/** Encodes a field of milliseconds on the wall clock. */
function timeAxis(field) {
  const axis = { format: "%e %b", tickCount: { expr: "max(2, width / 110)" }, labelOverlap: true };
  return { field, type: "temporal", title: null, scale: { type: "utc" }, axis };
}
