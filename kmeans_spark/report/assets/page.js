
const element = (id) => document.getElementById(id);
const all = (selector) => [...document.querySelectorAll(selector)];
const report = JSON.parse(element("report-data").textContent);
const lastStep = report.steps.length - 1;
const state = { step: lastStep, cluster: null, row: null };
// A tap can arrive twice, as a touch and as a click, so the map chooses and does not toggle.
const map = new ClusterMap(element("map"), report, (cluster) => choose(cluster));

// Highlighting a cluster

function toggleCluster(cluster) {
  choose(cluster === state.cluster ? null : cluster);
}

function choose(cluster, row = null) {
  Object.assign(state, { cluster, row });
  const isDimmed = (other) => cluster !== null && other !== cluster;
  for (const button of all("[data-cluster]")) {
    const own = Number(button.dataset.cluster);
    button.setAttribute("aria-pressed", own === cluster);
    button.closest("li, article")?.classList.toggle("dimmed", isDimmed(own));
  }
  for (const table of all(".scrolls .profile")) {
    const clusters = [...table.querySelectorAll("[data-cluster]")].map((button) => Number(button.dataset.cluster));
    for (const { cells } of table.rows) {
      clusters.forEach((own, at) => (cells[at + 1].className = own === cluster ? "chosen" : isDimmed(own) ? "dimmed" : ""));
    }
    const heading = table.querySelector("th.chosen");
    if (heading) reveal(heading, table.parentElement, "left");
  }
  const entry = document.querySelector("#legend [aria-pressed=true]");
  if (entry) reveal(entry, element("legend"), "top");
  const card = element(`c${cluster}`);
  if (card) reveal(card, card.parentElement, "top");

  const bar = element("chosen");
  bar.hidden = cluster === null;
  bar.style.borderColor = report.colours[cluster % report.colours.length];
  bar.querySelector("b").textContent = `Cluster ${cluster}`;
  Object.assign(bar.querySelector("a"), { href: `#c${cluster}`, hidden: !card });

  for (const figure of ["silhouette", "stability"]) {
    const bars = element(figure)?.data[0];
    if (bars?.name === "clusters") Plotly.restyle(figure, { "marker.opacity": [bars.x.map((own) => (isDimmed(own) ? 0.2 : 1))] });
  }
  map.draw(state);
}

// Scroll a box, and not the page, so that an item in it shows.
function reveal(item, box, side) {
  const [inner, outer] = [item.getBoundingClientRect(), box.getBoundingClientRect()];
  const [end, size] = side === "top" ? ["bottom", "height"] : ["right", "width"];
  if (inner[side] < outer[side] || inner[end] > outer[end]) box.scrollBy({ [side]: inner[side] - outer[side] - (outer[size] - inner[size]) / 2 });
}

function countClustersBelow() {
  const { bottom } = element("legend").getBoundingClientRect();
  const below = all("#legend li").filter((item) => item.getBoundingClientRect().bottom > bottom + 2).length;
  element("further").hidden = !below && !element("legend").scrollTop;
  element("further").textContent = below ? `↓ ${below} more` : "↑ Back to the first";
  element("further").onclick = () => element("legend").scrollBy(0, below ? element("legend").clientHeight - 30 : -1e6);
}

// Looking up a row

const folded = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase().trim();

const searchable = [
  ...report.names.map((name, row) => ({ name, row, cluster: report.steps[lastStep].labels[row] })),
  ...report.offMap.map(([name, cluster]) => ({ name, row: null, cluster })),
];

function listMatches() {
  const [query, list] = [folded(element("query").value), element("matches")];
  const matches = query ? searchable.filter(({ name }) => folded(name).includes(query)) : [];
  matches.sort((a, b) => a.name.length - b.name.length || (a.name < b.name ? -1 : 1)); // so an exact match is first
  const buttons = matches.slice(0, 8).map(({ name, row, cluster }) => {
    const button = document.createElement("button");
    const where = `: cluster ${cluster}${row === null ? " (not on the map)" : ""}`;
    button.append(Object.assign(document.createElement("bdi"), { textContent: name }), where);
    button.onclick = () => {
      list.replaceChildren();
      element("query").value = name;
      showStep(lastStep);
      choose(cluster, row);
    };
    return button;
  });
  list.replaceChildren(...buttons);
  if (matches.length > buttons.length) list.append(`and ${matches.length - buttons.length} more`);
  if (query && !matches.length) list.append(list.dataset.none);
}

// The steps of the fit

let timer = null;

async function showStep(step) {
  const { caption, index, iteration } = report.steps[step];
  state.step = element("step").value = step;
  element("caption").textContent = caption;
  element("step").setAttribute("aria-valuetext", caption);
  await Promise.all([map.draw(state), moveRing("cost", index), moveRing("shift", iteration)]);
}

// The last trace of a curve is the ring that follows the slider.
function moveRing(name, x) {
  const traces = element(name).data;
  const at = traces[0].x.indexOf(x);
  const position = at < 0 ? { x: [[]], y: [[]] } : { x: [[x]], y: [[traces[0].y[at]]] };
  return Plotly.restyle(name, position, traces.length - 1);
}

function pause() {
  clearInterval(timer);
  timer = null;
  element("play").textContent = "Play";
}

function play() {
  element("play").textContent = "Pause";
  showStep(state.step === lastStep ? 0 : state.step);
  timer = setInterval(() => {
    showStep(Math.min(state.step + 1, lastStep));
    if (state.step === lastStep) pause();
  }, Math.min(900, Math.max(350, 6000 / report.steps.length)));
}

// Paper cannot scroll, so each heat map is copied into tables of up to eight clusters.

function splitForPaper(table) {
  const count = table.querySelectorAll("[data-cluster]").length;
  const size = Math.ceil(count / Math.ceil(count / 8));
  for (let first = 0; first < count; first += size) {
    const part = table.cloneNode(true);
    part.classList.add("on-paper");
    // Browsers leave buttons out of a heading that they repeat on the next sheet.
    for (const button of part.querySelectorAll("button")) button.replaceWith(...button.childNodes);
    for (const { cells } of part.rows) {
      [...cells].slice(1, -1).forEach((cell, at) => (at < first || at >= first + size) && cell.remove());
    }
    table.parentElement.before(part);
  }
}

async function start() {
  all(".profile").forEach(splitForPaper);
  await map.fit(state);
  for (const [name, { data, layout }] of Object.entries(report.figures)) {
    const config = { responsive: true, displayModeBar: false, showAxisDragHandles: false };
    if (name !== "map" && element(name)) await plot(element(name), data, { ...layout, dragmode: false }, config);
  }
  element("caption").textContent = report.steps[lastStep].caption;
  countClustersBelow();

  for (const button of all("[data-cluster]")) {
    button.setAttribute("aria-pressed", false);
    button.onclick = () => toggleCluster(Number(button.dataset.cluster));
  }
  element("chosen").querySelector("button").onclick = () => choose(null);
  element("legend").onscroll = countClustersBelow;
  element("query").oninput = listMatches;
  element("query").onkeydown = ({ key }) => key === "Enter" && element("matches").querySelector("button")?.click();
  element("play").onclick = () => (timer === null ? play() : pause());
  element("step").oninput = ({ target }) => {
    pause();
    showStep(target.valueAsNumber);
  };
  addEventListener("keydown", ({ key }) => key === "Escape" && choose(null));
  addEventListener("resize", () => map.fit(state).then(countClustersBelow));
  document.body.dataset.ready = "true";
}

start();
