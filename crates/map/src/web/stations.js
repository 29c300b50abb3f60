// The page of rainfall stations. `Station` in stations.rs describes each of `data.stations`.

const MONTHS = "January February March April May June July August September October November December".split(" ");

const { stations } = data;
const measured = stations.filter((station) => station.inches.length > 0);
const first = measured.reduce((month, station) => Math.min(month, station.first), data.shown);
const last = measured.reduce((month, station) => Math.max(month, station.first + station.inches.length - 1), data.shown);
const markers = new Markers(stations.map((station) => station.longitude), stations.map((station) => station.latitude));

// The month on the map, the stations that have a value in it and the others, and the amount of the darkest colour.
let shown = data.shown;
let wet, others, darkest;

const inchesOf = (index) => stations[index].inches[shown - stations[index].first] ?? -1;
const wetColour = (share) => colourAt(1 - share);

const month = make("select", { ariaLabel: "Month" }, ...MONTHS.map((name) => new Option(name)));
const year = make("input", { type: "number", ariaLabel: "Year" });
const slider = make("input", { type: "range", ariaLabel: "Month and year", min: first, max: last });
const { previous, next } = addControl("Month", [month, year], (sign) => show(shown + sign));
element("controls").append(make("div", { className: "control" }, slider));
month.onchange = year.onchange = () => show(12 * year.valueAsNumber + month.selectedIndex);
slider.oninput = () => show(slider.valueAsNumber);

function show(wanted) {
  shown = Math.min(last, Math.max(first, Number.isInteger(wanted) ? wanted : shown));
  month.selectedIndex = shown % 12;
  year.value = Math.floor(shown / 12);
  slider.value = shown;
  previous.disabled = shown === first;
  next.disabled = shown === last;
  setTitle(`Rainfall in ${MONTHS[shown % 12]} ${year.value}`);

  wet = [...stations.keys()].filter((index) => inchesOf(index) >= 0).sort((a, b) => inchesOf(a) - inchesOf(b));
  others = [...stations.keys()].filter((index) => inchesOf(index) < 0);
  // A few mountain gauges would otherwise leave all the others one colour.
  darkest = wet.length ? Math.max(1, Math.ceil(inchesOf(wet[Math.floor(0.98 * wet.length)]))) : 1;
  const isCapped = wet.length > 0 && inchesOf(wet.at(-1)) > darkest;
  const ticks = [0, 0.25, 0.5, 0.75, 1].map((share) => `${isCapped && share === 1 ? "≥ " : ""}${share * darkest}`);
  setLegend("Rainfall (inches)", ticks, wetColour);
  element("note").textContent = `Stations with a value: ${wet.length.toLocaleString("en")}. Without, in grey: ${others.length.toLocaleString("en")}.`;
  if (view.coastline) view.requestDraw();
}

view.paintAbove = (context) => {
  markers.draw(context, others, 2, () => "#c4c4c4");
  markers.draw(context, wet, 4, (index) => `rgb(${wetColour(inchesOf(index) / darkest)})`);
};

function describe(x, y) {
  const index = markers.nearest([...others, ...wet], x, y);
  if (index === undefined) return null;
  const { name, number } = stations[index];
  return [name, number === null ? "no station number" : `station ${number}`, inchesOf(index) < 0 ? "no value" : `${inchesOf(index)} in`];
}

show(shown);
view.open({ west: -10.7, east: 1.9, south: 49.8, north: 60.9, margin: 1.04 }, () => {}, describe);
