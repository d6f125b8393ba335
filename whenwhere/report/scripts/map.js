// A map in Web Mercator, drawn by Vega, with a grid and a scale. It has street tiles only if the
// page was made with some. Positions are in widths of the world, from its north-west corner.

const EQUATOR_M = 40075017, TILE_PX = 256, DEEPEST_TILES = 19;
const MIN_SPAN_M = 400, MARGIN_PX = 70, CONTROLS_PX = 30, REACH_PX = 14;
// An area's path is in these parts of the world's width, which are some 40 m long.
const PATH_UNITS = 2 ** 20;

function projected({ latitude, longitude }, nearX) {
  const north = (Math.max(-85, Math.min(85, latitude)) * Math.PI) / 180;
  const x = longitude / 360 + 0.5;
  // The copy of the world that is nearest, so that nothing is torn apart at the date line.
  const turns = nearX === undefined ? 0 : Math.round(x - nearX);
  return { x: x - turns, y: 0.5 - Math.asinh(Math.tan(north)) / (2 * Math.PI) };
}

const metresPerWidth = (y) => EQUATOR_M / Math.cosh((0.5 - y) * 2 * Math.PI);
const hasPosition = (row) => row?.latitude !== null && row?.latitude !== undefined;

/** The corners of a ring of `packed_rings` in zone_shapes.py. */
function ringPositions(steps) {
  let [east, north] = [0, 0];
  return range(0, steps.length / 2).map((n) => ({ longitude: (east += steps[2 * n]) / 1e5, latitude: (north += steps[2 * n + 1]) / 1e5 }));
}

function mapSpec() {
  const own = (...fields) => Object.fromEntries(fields.map((field) => [field, { field }]));
  const signal = (expression) => ({ signal: expression });
  const across = (field) => signal(`(datum.${field} - frame.x) * frame.pixels + width / 2`);
  const down = (field) => signal(`(datum.${field} - frame.y) * frame.pixels + height / 2`);
  const at = { x: across("x"), y: down("y") };
  const symbol = { ...at, ...own("size", "fill", "fillOpacity", "stroke", "strokeWidth", "shape", "angle", "tooltip") };
  const marks = (type, name, update, rest) => ({ type, name, from: { data: `${name}Rows` }, encode: { update }, ...rest });
  const line = { ...at, ...own("stroke", "strokeWidth", "strokeDash", "tooltip"), strokeJoin: { value: "round" } };
  const zoomed = signal(`frame.pixels / ${PATH_UNITS}`);
  const area = { ...at, ...own("path", "fill", "stroke", "strokeWidth", "tooltip"), fillOpacity: { value: 0.7 }, scaleX: zoomed, scaleY: zoomed };
  const flow = { ...at, ...own("stroke", "strokeWidth", "tooltip"), x2: across("x2"), y2: down("y2") };
  const grid = (axis, other, length) => ({
    [axis]: signal(`datum.data * frame.gridPx + frame.${axis}Offset`),
    [other]: { value: 0 },
    [`${other}2`]: signal(length),
    stroke: { value: "#1a202c" },
    strokeOpacity: { value: 0.09 },
  });
  const bottom = (above) => signal(`height - ${above}`);
  return {
    $schema: "https://vega.github.io/schema/vega/v6.json",
    autosize: "none",
    background: null,
    signals: [{ name: "frame", value: { x: 0, y: 0, pixels: 1, gridPx: 100, xOffset: 0, yOffset: 0 } }],
    data: [
      ...["lineRows", "pointRows", "namedRows", "areaRows", "flowRows", "arrowRows"].map((name) => ({ name })),
      { name: "gridRows", transform: [{ type: "sequence", start: -1, stop: 30 }] },
    ],
    marks: [
      marks("rule", "grid", grid("x", "y", "height"), { interactive: false }),
      marks("rule", "grid", grid("y", "x", "width"), { interactive: false, name: "parallels" }),
      // A flow is drawn on top, and gives its tooltip from beneath, where it takes nobody's click.
      marks("rule", "flow", { ...flow, opacity: { value: 0 }, strokeWidth: { value: 8 } }, { name: "flowTip" }),
      marks("path", "area", area),
      marks("symbol", "point", symbol),
      marks("rule", "flow", flow, { interactive: false }),
      marks("symbol", "arrow", symbol, { interactive: false }),
      {
        type: "group",
        from: { facet: { name: "routeRows", data: "lineRows", groupby: "line" } },
        marks: [marks("line", "route", line)],
      },
      marks("symbol", "named", symbol),
      {
        type: "text",
        name: "label",
        from: { data: "named" },
        interactive: false,
        encode: { enter: { text: { field: "datum.label" }, fontSize: { value: 13 }, fontWeight: { value: 600 }, fill: { value: INK }, limit: { value: 150 } } },
        transform: [{ type: "label", size: signal("[width, height]"), anchor: ["right", "top", "left", "bottom"], offset: [3] }],
      },
      { type: "rule", encode: { update: { x: { value: 12 }, x2: signal("12 + frame.gridPx"), y: bottom(10), stroke: { value: INK }, strokeWidth: { value: 3 } } } },
      { type: "text", encode: { update: { x: { value: 12 }, y: bottom(16), text: signal("frame.scale"), fill: { value: INK }, fontSize: { value: 12 } } } },
    ],
  };
}

const POINT = { size: 30, fill: BLUE, fillOpacity: 0.6, stroke: "white", strokeWidth: 0.5, shape: "circle", angle: 0 };

class PlainMap {
  /** `choose` gets the point that is clicked. Thousands of points need a canvas. */
  constructor(box, { choose = () => {}, renderer = "svg", aspect = 0.72 } = {}) {
    Object.assign(this, { box, aspect, points: [], lines: [], flows: [], arrows: [], areas: [], paths: new Map(), frame: { x: 0.5, y: 0.5, pixels: 512 } });
    this.tiles = element("div", { class: "tiles" });
    const chart = element("div", { class: "chart" });
    const button = (text, label, onclick) => element("button", { "aria-label": label, onclick }, text);
    const buttons = [
      button("+", "Zoom in", () => this.zoom(2)),
      button("−", "Zoom out", () => this.zoom(0.5)),
      button("All", "Show all", () => this.fit([...this.points, ...this.lines, ...this.areas.flatMap((area) => area.bounds)])),
    ];
    box.append(this.tiles, chart, element("div", { class: "buttons" }, buttons));
    this.basemap = new Basemap(box);
    Object.assign(box, { className: "map", tabIndex: 0, role: "group" });
    box.ariaDescription = "The arrow keys move it, and plus and minus zoom.";
    this.measure();
    this.listen(chart);
    inTurn(async () => {
      ({ view: this.view } = await vegaEmbed(chart, mapSpec(), { ...EMBEDDING, renderer }));
      this.view.addEventListener("click", (event, item) => {
        const row = item?.datum && item.mark.name !== "flowTip" ? item.datum : this.pointNear(event, chart);
        if (row && !this.wasDragged) choose(row);
      });
    });
    onNewWidth(() => this.draw());
  }

  /** The nearest point within a finger's reach of a click, since the smallest are specks. */
  pointNear({ clientX, clientY }, chart) {
    const { left, top } = chart.getBoundingClientRect(), { x, y, pixels } = this.frame;
    const away = (point) => Math.hypot((point.x - x) * pixels + this.width / 2 + left - clientX, (point.y - y) * pixels + this.height / 2 + top - clientY);
    return this.points.filter((point) => away(point) <= REACH_PX).sort((a, b) => away(a) - away(b))[0];
  }

  measure() {
    this.width = this.box.clientWidth || this.width || 600;
    this.height = Math.round(Math.max(300, this.width * this.aspect));
  }

  /** Points with a `label` go on top. Each line has its `points`, and an arrow if it `isFlow`. */
  show(points, lines = []) {
    this.nearX ??= [...points, ...lines.flatMap((line) => line.points)].map((p) => projected(p).x)[0];
    const placed = (point) => ({ ...POINT, ...point, ...projected(point, this.nearX) });
    this.lines = lines.filter((line) => !line.isFlow).flatMap(({ points, ...style }, line) =>
      points.map((point) => ({ strokeDash: [1, 0], ...style, line, ...projected(point, this.nearX) })),
    );
    this.flows = lines.filter((line) => line.isFlow).map(({ points, ...style }) => {
      const [from, to] = points.map(placed);
      return { ...style, x: from.x, y: from.y, x2: to.x, y2: to.y };
    });
    this.arrows = this.flows.map((line) => {
      const [dx, dy] = [line.x2 - line.x, line.y2 - line.y];
      const place = { x: line.x + 0.7 * dx, y: line.y + 0.7 * dy, angle: (Math.atan2(dx, -dy) * 180) / Math.PI };
      const size = 50 + 25 * line.strokeWidth;
      return { ...POINT, ...place, shape: "triangle", size, fill: line.stroke, fillOpacity: 1 };
    });
    this.points = points.map(placed);
    this.hasNewRows = true;
    this.draw();
  }

  /** Draws areas, each with its `rings` and `fill`, under all else. One that `isChosen` is outlined. */
  shade(areas) {
    const shaded = areas.map(({ rings, ...style }) => {
      if (!this.paths.has(rings)) this.paths.set(rings, this.pathOf(rings));
      return { ...style, ...this.paths.get(rings), stroke: style.isChosen ? INK : GREY, strokeWidth: style.isChosen ? 2.5 : 0.4 };
    });
    this.areas = shaded.sort((a, b) => a.isChosen - b.isChosen);
    this.hasNewRows = true;
    this.draw();
  }

  pathOf(rings) {
    const corners = rings.map((ring) => ringPositions(ring).map((position) => projected(position, this.nearX)));
    const [[x, east], [y, south]] = ["x", "y"].map((axis) => extent(corners.flat().map((corner) => corner[axis])));
    const text = (corner) => [corner.x - x, corner.y - y].map((offset) => (offset * PATH_UNITS).toFixed(2));
    return { x, y, bounds: [{ x, y }, { x: east, y: south }], path: corners.map((ring) => `M${ring.map(text).join("L")}Z`).join("") };
  }

  /** Moves to a row with a latitude and a longitude, if it is out of sight. */
  reveal(row) {
    const { x, y } = projected(row, this.nearX);
    const [rightPx, downPx] = [x - this.frame.x, y - this.frame.y].map((offset) => offset * this.frame.pixels);
    if (2 * Math.abs(rightPx) > this.width || 2 * Math.abs(downPx) > this.height) this.move(rightPx, downPx);
  }

  /** Frames rows that have a latitude and a longitude. */
  focus(rows) {
    this.fit(rows.map((row) => projected(row, this.nearX)));
  }

  fit(points) {
    if (!points.length) return;
    this.measure();
    const [[west, east], [north, south]] = ["x", "y"].map((axis) => extent(points.map((point) => point[axis])));
    const y = (north + south) / 2, least = MIN_SPAN_M / metresPerWidth(y);
    const pixels = Math.min(
      (this.width - MARGIN_PX) / Math.max(east - west, least),
      (this.height - MARGIN_PX - CONTROLS_PX) / Math.max(south - north, least),
    );
    this.frame = { x: (west + east) / 2, y: y + CONTROLS_PX / 2 / pixels, pixels };
    this.draw();
  }

  move(rightPx, downPx) {
    this.frame.x += rightPx / this.frame.pixels;
    this.frame.y = Math.max(0, Math.min(1, this.frame.y + downPx / this.frame.pixels));
    this.draw();
  }

  /** The spot at these pixels from the centre stays where it is. */
  zoom(factor, rightPx = 0, downPx = 0) {
    this.move(rightPx, downPx);
    this.frame.pixels = Math.max(TILE_PX, Math.min(2 ** 29, this.frame.pixels * factor));
    this.move(-rightPx, -downPx);
  }

  listen(chart) {
    const fromCentre = (event) => {
      const { left, top } = chart.getBoundingClientRect();
      return [event.clientX - left - this.width / 2, event.clientY - top - this.height / 2];
    };
    let held = null;
    chart.addEventListener("pointerdown", (event) => ([held, this.wasDragged] = [event, false]));
    addEventListener("pointerup", () => (held = null));
    addEventListener("pointercancel", () => (held = null));
    chart.addEventListener("pointermove", (event) => {
      if (held?.pointerId !== event.pointerId) return;
      const [right, down] = [held.clientX - event.clientX, held.clientY - event.clientY];
      if (!(this.wasDragged ||= Math.hypot(right, down) > 4)) return;
      held = event;
      this.move(right, down);
    });
    chart.addEventListener("dblclick", (event) => this.zoom(2, ...fromCentre(event)));
    // A plain wheel is left to scroll the page. A pinch on a touchpad comes with the control key.
    chart.addEventListener("wheel", (event) => {
      if (!event.ctrlKey) return;
      event.preventDefault();
      this.zoom(event.deltaY < 0 ? 1.2 : 1 / 1.2, ...fromCentre(event));
    }, { passive: false });
    const keys = new Map([
      ["ArrowLeft", () => this.move(-60, 0)], ["ArrowRight", () => this.move(60, 0)],
      ["ArrowUp", () => this.move(0, -60)], ["ArrowDown", () => this.move(0, 60)],
      ["+", () => this.zoom(2)], ["=", () => this.zoom(2)], ["-", () => this.zoom(0.5)],
    ]);
    this.box.addEventListener("keydown", (event) => {
      if (!keys.has(event.key) || event.ctrlKey || event.metaKey || event.altKey) return;
      event.preventDefault();
      keys.get(event.key)();
    });
  }

  draw() {
    if (this.isWaiting) return;
    this.isWaiting = true;
    inTurn(async () => {
      this.isWaiting = false;
      this.measure();
      if (this.hasNewRows) {
        const rows = Object.groupBy(this.points, (point) => ("label" in point ? "named" : "point"));
        this.view.data("lineRows", this.lines).data("pointRows", rows.point ?? []).data("namedRows", rows.named ?? []);
        this.view.data("areaRows", this.areas).data("flowRows", this.flows).data("arrowRows", this.arrows);
        this.hasNewRows = false;
      }
      if (SETTINGS.tiles && !this.box.hidden) this.drawTiles();
      await this.view.width(this.width).height(this.height).signal("frame", this.withGrid()).runAsync();
      const labels = (this.view.data("label") ?? []).filter((label) => label.text && label.opacity);
      const taken = labels.flatMap((label) => [label.bounds, label.datum.bounds]);
      this.basemap.draw(this.frame, this.width, this.height, taken);
    });
  }

  /** A square of the grid is as long as the scale: 1, 2 or 5 times a power of ten. */
  withGrid() {
    const { x, y, pixels } = this.frame;
    const metresPerPx = metresPerWidth(y) / pixels;
    const power = 10 ** Math.floor(Math.log10(130 * metresPerPx));
    const metres = power * [5, 2, 1].find((factor) => factor * power <= 130 * metresPerPx);
    const gridPx = metres / metresPerPx;
    // The grid keeps to the first thing drawn, so that it moves with the map.
    const anchor = this.points[0] ?? this.frame;
    const xOffset = ((anchor.x - x) * pixels + this.width / 2) % gridPx;
    const yOffset = ((anchor.y - y) * pixels + this.height / 2) % gridPx;
    return { x, y, pixels, gridPx, xOffset, yOffset, scale: `${distanceText(metres)} · north is up` };
  }

  drawTiles() {
    const { x, y, pixels } = this.frame;
    const z = Math.max(0, Math.min(DEEPEST_TILES, Math.round(Math.log2(pixels / TILE_PX))));
    const count = 2 ** z, sidePx = pixels / count;
    const span = (centre, lengthPx) => {
      const first = centre * count - lengthPx / 2 / sidePx;
      const numbers = range(Math.floor(first), first + lengthPx / sidePx);
      return numbers.map((n) => [n, (100 * (n - first) * sidePx) / lengthPx, (100 * sidePx) / lengthPx]);
    };
    const rows = span(y, this.height).filter(([row]) => row >= 0 && row < count);
    const images = span(x, this.width).flatMap(([column, left, width]) =>
      rows.map(([row, top, height]) => {
        const tile = { z, x: ((column % count) + count) % count, y: row };
        const src = SETTINGS.tiles.replace(/\{([xyz])\}/g, (_, name) => tile[name]);
        const style = `left: ${left}%; top: ${top}%; width: ${width}%; height: ${height}%`;
        return element("img", { src, alt: "", style });
      }),
    );
    this.tiles.replaceChildren(...images);
  }
}

/** Hides a map that has nothing to show, and gives its room to what stands beside it. */
function showMapIf(box, hasPositions) {
  box.hidden = !hasPositions;
  box.closest(".beside").classList.toggle("alone", !hasPositions);
}

/** The rows that hold most of the `weight` and lie near the weightiest, so far ones do not shrink a map. */
function core(rows, weight, share) {
  if (!rows.length) return rows;
  const centre = projected(rows.reduce((a, b) => (weight(b) > weight(a) ? b : a)));
  const away = (row) => {
    const { x, y } = projected(row, centre.x);
    return Math.hypot(x - centre.x, y - centre.y);
  };
  const byDistance = rows.map((row) => ({ row, distance: away(row) })).sort((a, b) => a.distance - b.distance);
  let left = share * rows.reduce((total, row) => total + weight(row), 0);
  const edge = byDistance.find(({ row }) => (left -= weight(row)) <= 0) ?? byDistance.at(-1);
  return byDistance.filter(({ distance }) => distance <= 2 * edge.distance).map(({ row }) => row);
}
