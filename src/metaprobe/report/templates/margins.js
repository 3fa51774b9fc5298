// Drawing two labels along their margin, beside the training examples that set it.

const SVG = "http://www.w3.org/2000/svg";
const COLOURS = ["#0072B2", "#E69F00"];
const STEPS = 999; // coordinates are whole numbers from 0 to this
const [HEIGHT, TOP, BOTTOM, LEFT, RIGHT] = [360, 44, 44, 24, 10];

function add(parent, tag, attributes = {}, text = "") {
  const child = document.createElementNS(tag === "svg" ? SVG : parent.namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) child.setAttribute(name, value);
  child.textContent = text;
  return parent.appendChild(child);
}

const rounded = (value) => Number(value.toPrecision(3));

function mark(svg, x, y, side) {
  const fill = { fill: COLOURS[side], "fill-opacity": 0.75 };
  if (side) add(svg, "rect", { x: x - 2.5, y: y - 2.5, width: 5, height: 5, ...fill });
  else add(svg, "circle", { cx: x, cy: y, r: 2.8, ...fill });
}

function plot(holder, view, width) {
  const about = { role: "img", "aria-label": `${view.labels.join(" and ")}, seen along their margin` };
  const svg = add(holder, "svg", { width, height: HEIGHT, "font-size": 12, "font-family": "sans-serif", ...about });
  const [low, high] = view.range;
  const [floor, across] = [HEIGHT - BOTTOM, width - LEFT - RIGHT];
  const place = (distance) => LEFT + (across * (distance - low)) / (high - low);
  const band = Math.max(1, (across * view.margin) / (high - low));
  add(svg, "rect", { x: place(0) - band / 2, y: TOP, width: band, height: floor - TOP, fill: "#dee2e6" });
  view.x.forEach((step, index) => {
    const x = LEFT + (across * step) / STEPS;
    const y = floor - 6 - ((floor - TOP - 12) * view.y[index]) / STEPS;
    mark(svg, x, y, view.side[index]);
    if (view.ringed[index]) add(svg, "circle", { cx: x, cy: y, r: 5, fill: "none", stroke: "black", "stroke-width": 0.6 });
  });
  add(svg, "line", { x1: LEFT, x2: LEFT + across, y1: floor, y2: floor, stroke: "black" });
  for (const [distance, anchor] of [[low, "start"], [0, "middle"], [high, "end"]]) {
    if (distance && Math.abs(place(distance) - place(0)) < 50) continue;
    add(svg, "line", { x1: place(distance), x2: place(distance), y1: floor, y2: floor + 4, stroke: "black" });
    add(svg, "text", { x: place(distance), y: floor + 17, "text-anchor": anchor }, rounded(distance));
  }
  add(svg, "text", { x: width - RIGHT, y: 14, "text-anchor": "end", fill: "#535e6d" }, holder.closest(".margin-viewer").dataset.name);
  const centred = { "text-anchor": "middle" };
  add(svg, "text", { x: LEFT + across / 2, y: HEIGHT - 8, ...centred }, "distance from the separating plane");
  add(svg, "text", { transform: `translate(12 ${HEIGHT / 2}) rotate(-90)`, ...centred }, "largest remaining variation");
  view.labels.forEach((label, side) => {
    mark(svg, LEFT + 4, 10 + 17 * side, side);
    add(svg, "text", { x: LEFT + 14, y: 14 + 17 * side }, label);
  });
}

function show(viewer, view) {
  const [holder, support] = [".plot", ".support"].map((part) => viewer.querySelector(part));
  holder.replaceChildren();
  support.replaceChildren();
  viewer.querySelector(".about").textContent = view.about;
  viewer.querySelector(".downloads").hidden = !view.margin;
  const pair = `${viewer.querySelector("select").selectedIndex + 1}-${view.labels.join("-")}`;
  const name = `margin-${viewer.dataset.name}-${pair}`.replaceAll("/", "_");
  const [asSvg, asPdf] = viewer.querySelectorAll(".downloads button");
  asSvg.dataset.name = `${name}.svg`;
  Object.assign(asPdf.dataset, { name: `${name}.pdf`, gzip: view.pdf ?? "" });
  asPdf.hidden = !view.pdf;
  if (view.margin) plot(holder, view, Math.min(480, document.querySelector("#findings").clientWidth));
  view.labels.forEach((label, side) => {
    add(support, "h4", {}, `The examples of ${label} with the most weight`);
    const list = add(support, "ol");
    for (const { text, origin, weight } of view.examples[side]) {
      const place = origin.replace(", row", " row") === text ? "" : `; ${origin}`; // a ready vector has no other text
      add(add(list, "li", {}, `${text} `), "span", { class: "note" }, `(weight ${weight}${place})`);
    }
  });
}

// A study can have hundreds of viewers, so each is first drawn when its panel is shown.
const waiting = new ResizeObserver((entries) => {
  for (const { target } of entries.filter((entry) => entry.contentRect.width)) {
    waiting.unobserve(target);
    const viewer = target.parentElement;
    const views = JSON.parse(viewer.querySelector("script").textContent);
    const select = viewer.querySelector("select");
    const update = () => show(viewer, views[select.selectedIndex]);
    select.addEventListener("change", update);
    addEventListener("pageshow", update);
    update();
  }
});
for (const line of document.querySelectorAll(".margin-viewer > p")) waiting.observe(line);
