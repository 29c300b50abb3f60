const MONTHS = "January February March April May June July August September October November December".split(" ");
const COLOURS = [[0, "#fde725"], [0.25, "#5ec962"], [0.5, "#21918c"], [0.75, "#3b528b"], [1, "#440154"]];
const BRITISH_ISLES = 54.5;

const measured = data.stations.filter((station) => station.inches.length > 0);
const first = measured.reduce((month, station) => Math.min(month, station.first), data.shown);
const last = measured.reduce((month, station) => Math.max(month, station.first + station.inches.length - 1), data.shown);
let shown = data.shown;
let isDrawDue = false;

for (const station of data.stations) {
  const number = station.number === null ? "no station number" : `station ${asText(station.number)}`;
  station.label = `<b>${asText(station.name)}</b><br>${number}<br>`;
}

const inchesOf = (station) => station.inches[shown - station.first] ?? -1;

function points(name, stations, describe, marker) {
  return {
    type: POINTS,
    mode: "markers",
    name: `${name} (${stations.length.toLocaleString("en")})`,
    x: stations.map((station) => station.longitude),
    y: stations.map((station) => station.latitude),
    text: stations.map((station) => station.label + describe(station)),
    hoverinfo: "text",
    showlegend: true,
    marker,
  };
}

const shore = coast(0);

function draw() {
  isDrawDue = false;
  const wet = data.stations.filter((station) => inchesOf(station) >= 0).sort((a, b) => inchesOf(a) - inchesOf(b));
  const others = data.stations.filter((station) => inchesOf(station) < 0);
  // A few mountain gauges would otherwise leave all the others one colour.
  const top = wet.length ? Math.max(1, Math.ceil(inchesOf(wet[Math.floor(0.98 * wet.length)]))) : 1;
  const ticks = [0, 0.25, 0.5, 0.75, 1].map((share) => share * top);
  const isCapped = wet.length > 0 && inchesOf(wet.at(-1)) > top;
  const ticktext = ticks.map((tick) => (isCapped && tick === top ? `≥ ${tick}` : `${tick}`));
  const colorbar = { title: { text: "Rainfall (inches)", side: "right" }, tickvals: ticks, ticktext, thickness: 16, len: 0.7 };
  const traces = [
    shore,
    points("No value", others, () => "no value", { color: "#d4d4d4", size: 4 }),
    points("With a value", wet, (station) => `${inchesOf(station)} in`, {
      color: wet.map(inchesOf),
      colorscale: COLOURS,
      cmin: 0,
      cmax: top,
      size: 7,
      colorbar,
    }),
  ];
  plot(traces, BRITISH_ISLES);
}

function show(month) {
  shown = Math.min(last, Math.max(first, Number.isInteger(month) ? month : shown));
  const year = Math.floor(shown / 12);
  setTitle(`Rainfall in ${MONTHS[shown % 12]} ${year}`);
  element("month").selectedIndex = shown % 12;
  element("year").value = year;
  element("slider").value = shown;
  element("previous").disabled = shown === first;
  element("next").disabled = shown === last;
  if (!isDrawDue) {
    isDrawDue = true;
    setTimeout(draw);
  }
}

element("controls").hidden = false;
element("month").append(...MONTHS.map((name) => new Option(name)));
Object.assign(element("slider"), { min: first, max: last, oninput: (event) => show(event.target.valueAsNumber) });
element("previous").onclick = () => show(shown - 1);
element("next").onclick = () => show(shown + 1);
element("month").onchange = element("year").onchange = () =>
  show(12 * element("year").valueAsNumber + element("month").selectedIndex);
show(shown);
