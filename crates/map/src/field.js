// More points than this in view are drawn as cells, each with the value of one of its points.
const MOST_MARKERS = 6000;
const MOST_CELLS = 250000;

function singles(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return new Float32Array(bytes.buffer);
}

const [longitudes, latitudes, values] = [data.longitudes, data.latitudes, data.values].map(singles);
const shortest = (single) => Number(single.toPrecision(7));

function span(numbers, points = numbers.map((_, point) => point)) {
  let [least, most] = [Infinity, -Infinity];
  for (const point of points) {
    if (numbers[point] < least) least = numbers[point];
    if (numbers[point] > most) most = numbers[point];
  }
  return [least, most];
}

// An area that crosses the seam of its longitudes is drawn in one piece.
const width = (numbers) => span(numbers).reduce((least, most) => most - least);
for (const west of [-180, 0]) {
  const moved = longitudes.map((degrees) => degrees - 360 * Math.floor((degrees - west) / 360));
  if (width(moved) < 0.9 * width(longitudes)) longitudes.set(moved);
}

const [least, most] = span(values);
const [colorscale, colorbar] = ["Viridis", { title: { text: asText(data.label), side: "right" }, thickness: 16, len: 0.7 }];
const hovertemplate = (value) => `%{y:.4~f}°, %{x:.4~f}°<br><b>%{${value}}</b><extra></extra>`;

// Each ring is moved by whole turns, so that it lies around the point of its region.
const outlines = data.regions.map(({ rings }, point) =>
  rings.map((ring) => {
    const turns = Math.round((longitudes[point] - span(ring.map(([x]) => x)).reduce((west, east) => west + east) / 2) / 360);
    return ring.map(([x, y]) => [x + 360 * turns, y]);
  }),
);
const vertices = outlines.flat(2);
const extent = vertices.length ? [0, 1].map((axis) => vertices.map((vertex) => vertex[axis])) : [longitudes, latitudes];
const whole = extent.map((degrees) => span(degrees)).map(([from, to]) => {
  const margin = Math.max(0.03 * (to - from), 0.5);
  return [from - margin, to + margin];
});
const shore = coast(0, 360);

function markers(points) {
  const pick = (numbers) => points.map((point) => shortest(numbers[point]));
  const size = Math.min(14, Math.max(5, 700 / Math.sqrt(points.length)));
  const marker = { color: pick(values), cmin: least, cmax: most, colorscale, colorbar, size };
  return { type: "scatter", mode: "markers", x: pick(longitudes), y: pick(latitudes), marker, hovertemplate: hovertemplate("marker.color") };
}

// Regions of about the same colour make one trace, because thousands of traces would be slow.
function regions() {
  const VIRIDIS = [[68, 1, 84], [71, 45, 123], [59, 82, 139], [44, 114, 142], [33, 145, 140], [40, 174, 128], [94, 201, 98], [173, 220, 48], [253, 231, 37]];
  const colourOf = (value) => {
    const position = (Math.round(128 * (most > least ? (value - least) / (most - least) : 0.5)) / 128) * (VIRIDIS.length - 1);
    const [below, above] = [Math.floor(position), Math.ceil(position)].map((index) => VIRIDIS[index]);
    return `rgb(${below.map((part, channel) => Math.round(part + (above[channel] - part) * (position % 1)))})`;
  };
  const byColour = Map.groupBy(outlines.keys(), (point) => colourOf(values[point]));
  const fills = Array.from(byColour, ([fillcolor, points]) => {
    const path = points.flatMap((point) => outlines[point].flatMap((ring) => [...ring, ring[0], [null, null]]));
    const [x, y] = [0, 1].map((axis) => path.map((vertex) => vertex[axis]));
    return { type: "scatter", mode: "lines", x, y, fill: "toself", fillcolor, line: { color: "white", width: 0.5 }, hoverinfo: "skip" };
  });

  const centres = markers([...outlines.keys()]);
  centres.marker.size = 3;
  const text = data.regions.map(({ name }) => asText(name));
  return [...fills, { ...centres, type: POINTS, text, hovertemplate: "%{text}<br><b>%{marker.color}</b><extra></extra>" }];
}

// The distance between the lines of a grid, if they are evenly spaced and none is missing.
function spacing(numbers, points) {
  const lines = Float32Array.from(new Set(points.map((point) => numbers[point]))).sort();
  const mean = (lines.at(-1) - lines[0]) / (lines.length - 1);
  return lines.every((line, index) => Math.abs(line - lines[0] - index * mean) < 0.3 * mean) ? mean : NaN;
}

function cells(points) {
  const [[west, east], [south, north]] = [span(longitudes, points), span(latitudes, points)];
  const [area, count] = [(east - west) * (north - south), Math.min(points.length / 3, MOST_CELLS)];
  let [dx, dy] = points.length <= MOST_CELLS ? [spacing(longitudes, points), spacing(latitudes, points)] : [];
  if (!(area / dx / dy <= Math.min(10 * points.length, MOST_CELLS))) {
    dx = dy = Math.max(Math.sqrt(area / count), (east - west + north - south) / count, 1e-6);
  }
  const [column, row] = [(x) => Math.round((x - west) / dx), (y) => Math.round((y - south) / dy)];
  const z = Array.from({ length: row(north) + 1 }, () => new Array(column(east) + 1).fill(null));
  for (const point of points) z[row(latitudes[point])][column(longitudes[point])] ??= shortest(values[point]);
  const colours = { zmin: least, zmax: most, colorscale, colorbar };
  return { type: "heatmap", z, x0: west, dx, y0: south, dy, ...colours, hoverongaps: false, hovertemplate: hovertemplate("z") };
}

function draw([west, east], [south, north]) {
  const points = [];
  for (let point = 0; point < values.length; point++) {
    const [x, y] = [longitudes[point], latitudes[point]];
    if (x >= west && x <= east && y >= south && y <= north) points.push(point);
  }
  const traces = outlines.length ? regions() : [points.length > MOST_MARKERS ? cells(points) : markers(points)];
  const middle = Math.min(60, Math.abs(whole[1][0] + whole[1][1]) / 2);
  return plot([...traces.map((trace) => ({ ...trace, showlegend: false })), shore], middle, [[west, east], [south, north]]);
}

setTitle(data.title);
draw(...whole).then((map) => {
  if (outlines.length) return;
  let timer;
  map.on("plotly_relayout", () => {
    clearTimeout(timer);
    timer = setTimeout(() => draw(map.layout.xaxis.range, map.layout.yaxis.range), 50);
  });
});
