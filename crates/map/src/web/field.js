// The page of gridded fields. `PageData` in fields/mod.rs describes `data`.

const PALETTE = Uint32Array.from({ length: 256 }, (_, index) => {
  return new Uint32Array(Uint8Array.of(...colourAt(index / 255), 255).buffer)[0];
});

// The shortest decimal that stands for a float of 32 bits.
function shortest(single) {
  const digits = [1, 2, 3, 4, 5, 6, 7, 8].find((digits) => Math.fround(single.toPrecision(digits)) === single);
  return Number(single.toPrecision(digits ?? 9));
}

// Draws regions, whose rings are moved by whole turns to lie around their points.
class Regions {
  constructor({ outlines, longitudes }) {
    this.outlines = outlines.map((rings, point) =>
      rings.map((ring) => {
        const turn = 360 * Math.round((longitudes[point] - ring.reduce((sum, [x]) => sum + x, 0) / ring.length) / 360);
        return ring.map(([x, y]) => [x + turn, y]);
      }),
    );
  }

  draw(context, colourOf) {
    this.paths = view.turns(-360, 360).flatMap((turn) =>
      this.outlines.map((rings, point) => {
        const path = new Path2D();
        for (const ring of rings) {
          ring.forEach(([x, y], index) => path[index ? "lineTo" : "moveTo"](view.x(x + turn), view.y(y)));
          path.closePath();
        }
        Object.assign(context, { fillStyle: colourOf(point), strokeStyle: "white", lineWidth: 0.5 });
        context.fill(path);
        context.stroke(path);
        return { path, point };
      }),
    );
  }

  pointAt(x, y) {
    this.unscaled ??= make("canvas").getContext("2d");
    return this.paths.findLast(({ path }) => this.unscaled.isPointInPath(path, x, y))?.point;
  }
}

async function readGrid(stored) {
  const degrees = async (name) => {
    let units = 0;
    const differences = await unpack(name, Int32Array);
    const all = new Float64Array(differences.length);
    for (let at = 0; at < all.length; at++) all[at] = (units = (units + differences[at]) | 0) / 1e7;
    return all;
  };
  const [latitudes, longitudes, rectangles] = await Promise.all([
    degrees(stored.latitudes),
    degrees(stored.longitudes),
    stored.rectangles === null ? null : unpack(stored.rectangles, Uint32Array),
  ]);
  const grid = { ...stored, latitudes, longitudes, rectangles };
  if (grid.shape === "regions") grid.regions = new Regions(grid);
  else if (grid.shape === "markers") grid.markers = new Markers(longitudes, latitudes);
  else grid.cells = new Cells(grid);
  return grid;
}

// What the controls ask for, and what is on the map. They differ while a field is being unpacked.
let chosen = data.fields[data.openingField];
let shown;
const grids = [];

// The first control chooses the variable.
const choicesOf = (field) => [data.variables[field.variable].name, ...field.choices];
const controls = ["Variable", ...data.controls].map((name, index) => ({ name, index }));
const timeControl = controls.findIndex(({ name }, index) => index > 0 && name === "Time");

// What a control can be set to: any variable, and else what the chosen variable has.
function optionsOf(index) {
  const fields = data.fields.filter((field) => index === 0 || field.variable === chosen.variable);
  return [...new Set(fields.toSorted((a, b) => a.variable - b.variable).map((field) => choicesOf(field)[index]))];
}

// Sets one control, and keeps as many of the others as some field allows. Earlier controls count for more.
function choose(index, option) {
  const now = choicesOf(chosen);
  const likeness = (field) => choicesOf(field).reduce((sum, own, at) => 2 * sum + (own === now[at]), 0);
  const fitting = data.fields.filter((field) => choicesOf(field)[index] === option);
  show(fitting.reduce((best, field) => (likeness(field) > likeness(best) ? field : best)));
}

function addControls() {
  for (const control of controls) {
    const { name, index } = control;
    if (new Set(data.fields.map((field) => choicesOf(field)[index])).size < 2) continue;
    const select = make("select", { ariaLabel: name, onchange: () => choose(index, select.value) });
    const step = (sign) => choose(index, select.options[select.selectedIndex + sign].value);
    Object.assign(control, { select }, addControl(name, [select], step));
  }
}

function updateControls() {
  for (const { index, select, previous, next } of controls.filter((control) => control.select)) {
    select.replaceChildren(...optionsOf(index).map((option) => new Option(option || "none", option)));
    select.value = choicesOf(chosen)[index];
    previous.disabled = select.selectedIndex === 0;
    next.disabled = select.selectedIndex === select.length - 1;
  }
}

// All times of a variable and level share one scale, so that a colour means the same at each step.
function rangeOf(field) {
  const withoutTime = (field) => JSON.stringify(choicesOf(field).filter((_, index) => index !== timeControl));
  const ranges = data.fields.filter((other) => withoutTime(other) === withoutTime(field)).flatMap((other) => other.range);
  return [Math.min(...ranges), Math.max(...ranges)];
}

async function show(field) {
  chosen = field;
  document.body.ariaBusy = "true";
  updateControls();
  const [grid, values] = await Promise.all([(grids[field.grid] ??= readGrid(data.grids[field.grid])), unpack(field.values, Float32Array)]);
  if (field !== chosen) return;

  const variable = data.variables[field.variable];
  const [least, most] = rangeOf(field);
  shown = { grid, values, variable, least, most };
  const digits = Math.min(9, Math.max(3, 3 + Math.ceil(Math.log10(Math.max(-least, most) / (most - least) || 1))));
  const ticks = [0, 0.25, 0.5, 0.75, 1].map((share) => `${Number((least + share * (most - least)).toPrecision(digits))}`);
  setTitle(field.title);
  setLegend(variable.label || variable.name, ticks, colourAt);
  if (view.coastline) view.requestDraw();
}

const pointsWithValue = () => [...shown.values.keys()].filter((point) => !Number.isNaN(shown.values[point]));
const shareOf = (value) => (shown.most > shown.least ? (value - shown.least) / (shown.most - shown.least) : 0.5);
const styleOf = (point) => (Number.isNaN(shown.values[point]) ? "#d4d4d4" : `rgb(${colourAt(shareOf(shown.values[point]))})`);

function paint(context, isMoving) {
  const { grid, values } = shown;
  grid.cells?.draw(context, isMoving, (point) => (Number.isNaN(values[point]) ? 0 : PALETTE[Math.round(255 * shareOf(values[point]))]));
  grid.regions?.draw(context, styleOf);
}

view.paintAbove = (context) => shown.grid.markers?.draw(context, pointsWithValue(), shown.values.length > 2000 ? 3 : 6, styleOf);

function describe(x, y) {
  const { grid, values, variable } = shown;
  const point = grid.markers ? grid.markers.nearest(pointsWithValue(), x, y) : (grid.cells ?? grid.regions).pointAt(x, y);
  if (point === undefined) return null;
  const name = grid.names.length ? [grid.names[point]] : [];
  const position = grid.regions ? [] : [positionInWords(grid.longitudes[point], grid.latitudes[point])];
  const value = Number.isNaN(values[point]) ? "no value" : `${shortest(values[point])} ${variable.units ?? ""}`.trim();
  return [...name, ...position, value];
}

function boxOf({ longitudes, latitudes, regions }) {
  const vertices = regions?.outlines.flat(2);
  if (vertices?.length) return boxAround(vertices.map(([x]) => x), vertices.map(([, y]) => y));
  // The cells of a small grid reach well beyond its points.
  return { ...boxAround(longitudes, latitudes), margin: 1.08 + 2.5 / Math.sqrt(longitudes.length) };
}

if (data.isPartial) element("note").textContent = "The data has more fields than fit on this page.";
addControls();
show(chosen).then(() => view.open(boxOf(shown.grid), paint, describe));
