// What lies under every map, and the names of towns over it. The rows come from basemap.py.

const BASEMAP = JSON.parse(document.getElementById("basemap")?.textContent ?? "{}");
// In the order of drawing. A kind is left out once a pixel is more than `hiddenAtM` wide.
const LINE_STYLES = {
  waterway: { stroke: "#b5d3ea", width: 1.5, hiddenAtM: 150 },
  coastline: { stroke: "#8fb8d8", width: 1.2 },
  path: { stroke: "#dcdfe4", width: 0.7, hiddenAtM: 5 },
  street: { stroke: "#d3d7de", width: 1.1, hiddenAtM: 40 },
  major_road: { stroke: "#bcc1ca", width: 2 },
  railway: { stroke: "#9aa1ad", width: 1, dash: [5, 3] },
  zone: { stroke: "#7b68a8", width: 0.8, alpha: 0.5 },
};
const WATER = "#cfe3f2";
const MAX_TOWNS_SHOWN = 14, LETTER_PX = 8.5, LABEL_PX = 18;

let linesByKind;
/** Each kind's lines, projected once for all maps: their `xs` and `ys`, and their bounds. */
function baseLines() {
  if (linesByKind) return linesByKind;
  const { "+latitude": norths, "+longitude": easts } = BASEMAP.points;
  let [n, north, east] = [0, 0, 0];
  const lines = rowsOf(BASEMAP.lines).map(({ kind, points }) => {
    const xs = new Float64Array(points), ys = new Float64Array(points);
    for (let k = 0; k < points; k++, n++) {
      const position = { latitude: (north += norths[n]) / 1e5, longitude: (east += easts[n]) / 1e5 };
      ({ x: xs[k], y: ys[k] } = projected(position, k ? xs[0] : undefined));
    }
    return { kind: BASEMAP.kinds[kind], xs, ys, across: extent(xs), down: extent(ys) };
  });
  // A closed coastline is an island. Each area is painted over the larger ones around it.
  const isArea = ({ kind, xs, ys }) => kind === "water" || (kind === "coastline" && xs[0] === xs.at(-1) && ys[0] === ys.at(-1));
  const span = ({ across }) => across[1] - across[0];
  const areas = lines.filter(isArea).sort((a, b) => span(b) - span(a));
  return (linesByKind = { ...Object.groupBy(lines, (line) => line.kind), areas });
}

class Basemap {
  constructor(box) {
    this.canvas = element("canvas", { class: "basemap", "aria-hidden": "true" });
    this.names = element("div", { class: "towns" });
    const cut = BASEMAP.isCut ? ["Some streets are left out"] : [];
    const credit = element("small", { class: "credit" }, [...cut, ...(BASEMAP.credits ?? [])].join(" · "));
    box.prepend(this.canvas);
    box.append(this.names, credit);
  }

  /** `taken` are the bounds of the map's own labels, which no town's name may cover. */
  draw(frame, width, height, taken) {
    if (!BASEMAP.towns) return;
    const toPx = ({ x, y }) => [(x - frame.x) * frame.pixels + width / 2, (y - frame.y) * frame.pixels + height / 2];
    this.drawLines(frame, width, height);
    const names = [];
    for (const town of (this.towns ??= rowsOf(BASEMAP.towns))) {
      const [across, down] = toPx(projected(town, frame.x)), half = (LETTER_PX * town.town.length) / 2;
      if (across < 0 || across > width || down < 0 || down > height) continue;
      const x = Math.max(half, Math.min(width - half, across));
      const boundsAt = (y) => ({ x1: x - half - 4, x2: x + half + 4, y1: y - LABEL_PX / 2, y2: y + LABEL_PX / 2 });
      const isFree = ({ x1, x2, y1, y2 }) =>
        y1 > 0 && y2 < height - 2 * LABEL_PX && taken.every((other) => other.x2 <= x1 || other.x1 >= x2 || other.y2 <= y1 || other.y1 >= y2);
      const y = [0, 1, -1, 1.6, -1.6].map((rows) => down + rows * LABEL_PX).find((each) => isFree(boundsAt(each)));
      if (y === undefined) continue;
      taken.push(boundsAt(y));
      // In shares of the box, so that they stay in place on paper.
      const style = `left: ${(100 * x) / width}%; top: ${(100 * y) / height}%`;
      if (names.push(element("span", { style }, town.town)) >= (MAX_TOWNS_SHOWN * width) / 600) break;
    }
    this.names.replaceChildren(...names);
  }

  drawLines({ x, y, pixels }, width, height) {
    const density = BASEMAP.lines.kind.length ? Math.max(2, devicePixelRatio) : 0;
    Object.assign(this.canvas, { width: width * density, height: height * density });
    const pen = this.canvas.getContext("2d");
    pen.setTransform(density, 0, 0, density, (density * width) / 2, (density * height) / 2);
    const [halfX, halfY] = [width / 2 / pixels, height / 2 / pixels];
    const trace = ({ xs, ys, across, down }) => {
      const centre = x + Math.round(across[0] - x);
      if (across[0] > centre + halfX || across[1] < centre - halfX || down[0] > y + halfY || down[1] < y - halfY) return false;
      xs.forEach((each, k) => pen[k ? "lineTo" : "moveTo"]((each - centre) * pixels, (ys[k] - y) * pixels));
      return true;
    };
    pen.fillStyle = WATER;
    for (const area of baseLines().areas) {
      pen.globalCompositeOperation = area.kind === "water" ? "source-over" : "destination-out";
      pen.beginPath();
      if (trace(area)) pen.fill();
    }
    pen.globalCompositeOperation = "source-over";
    for (const [kind, style] of Object.entries(LINE_STYLES)) {
      if (metresPerWidth(y) / pixels > style.hiddenAtM) continue;
      pen.beginPath();
      baseLines()[kind]?.forEach(trace);
      Object.assign(pen, { strokeStyle: style.stroke, lineWidth: style.width, globalAlpha: style.alpha ?? 1, lineJoin: "round" });
      pen.setLineDash(style.dash ?? []);
      pen.stroke();
    }
  }
}
