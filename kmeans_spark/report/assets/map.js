"use strict";

// The map, drawn from a state: the step of the fit, the chosen cluster, and the row that was looked up.
class ClusterMap {
  static NARROW_BELOW = 560; // pixels
  static BADGE = 23; // pixels between the centres of two centroids' numbers

  constructor(element, report, onClick) {
    Object.assign(this, { element, report, onClick });
    [this.rows, this.centroids, this.rings, this.outliers] = report.figures.map.data;
  }

  // Take the layout that suits the room, and scale it down if it must be.
  async fit(state) {
    const box = this.element.parentElement;
    box.style.width = "";
    const room = box.clientWidth;
    const isNarrow = room < ClusterMap.NARROW_BELOW;
    const layout = isNarrow ? this.report.narrowLayout : this.report.figures.map.layout;
    const scale = Math.min(room / layout.width, 1);
    Object.assign(box.style, { width: `${layout.width * scale}px`, height: `${layout.height * scale}px` });
    Object.assign(this.element.style, { width: `${layout.width}px`, transform: scale < 1 ? `scale(${scale})` : "" });
    if (isNarrow === this.isNarrow) return;

    // A swipe must scroll the page, and not zoom into an empty strip.
    const dragmode = isNarrow || matchMedia("(pointer: coarse)").matches ? false : "zoom";
    Object.assign(this, { isNarrow, state, layout: { ...structuredClone(layout), dragmode } });
    // Buttons are listed, so that none that would send the data elsewhere can appear.
    const modeBarButtons = [["zoom2d", "pan2d", "resetScale2d", "toImage"]];
    this.config = { modeBarButtons, displaylogo: false, showAxisDragHandles: Boolean(dragmode) };
    await plot(this.element, this.traces(), this.layout, this.config);
    this.element.on("plotly_click", (click) => this.onClick(this.clusterAt(click)));
    this.element.on("plotly_relayout", () => this.draw(this.state)); // after a zoom, numbers need other room
  }

  draw(state) {
    this.state = state;
    return Plotly.react(this.element, this.traces(), this.layout, this.config);
  }

  traces() {
    const { steps, colours, symbols } = this.report;
    const { cluster, row } = this.state;
    const { labels, centroids } = steps[this.state.step];
    const isFinal = this.state.step === steps.length - 1;
    const markers = (of, more) => ({
      ...this.rows.marker,
      color: of.map((label) => label % colours.length),
      symbol: of.map((label) => symbols[label % symbols.length]),
      ...more,
    });
    const overlay = (uid, picks, marker) => ({
      uid, marker, type: "scatter", mode: "markers", hoverinfo: "skip",
      x: picks.map((at) => this.rows.x[at]),
      y: picks.map((at) => this.rows.y[at]),
    });
    const members = [...labels.keys()].filter((at) => labels[at] === cluster);
    const dimming = cluster === null ? {} : { opacity: 0.13 };
    const hovertext = isFinal ? this.rows.hovertext : labels.map(String);
    const size = this.rows.marker.size;
    return [
      { ...this.rows, uid: "rows", hovertext, marker: markers(labels, dimming) },
      { ...this.rings, uid: "rings", visible: isFinal, opacity: cluster === null ? 1 : 0.3 },
      ...(this.outliers ? [{ ...this.outliers, uid: "outliers", visible: isFinal, opacity: cluster === null ? 1 : 0.3 }] : []),
      overlay("chosen", members, markers(members.map(() => cluster), { opacity: 1, size: members.length < 10 ? Math.max(size, 10) : size + 1 })),
      ...this.centroidTraces(centroids, cluster),
      overlay("found", row === null ? [] : [row], { symbol: "circle-open", size: 26, color: "#1c2430", line: { width: 3 } }),
    ];
  }

  // Numbered centroids that would cover each other step aside, each with a line to its true position.
  centroidTraces(positions, cluster) {
    const opacity = this.centroids.text.map((text) => (cluster === null || Number(text) === cluster ? 1 : 0.35));
    const trace = { ...this.centroids, ...positions, uid: "centroids", marker: { ...this.centroids.marker, opacity } };
    if (!trace.mode.includes("text")) return [trace];

    const { xaxis, yaxis, width, height, margin } = this.layout;
    const perPixel = [
      (xaxis.range[1] - xaxis.range[0]) / (width - margin.l - margin.r),
      (yaxis.range[1] - yaxis.range[0]) / (height - margin.t - margin.b),
    ];
    const taken = [];
    const leaders = { uid: "leaders", type: "scatter", mode: "lines", hoverinfo: "skip", x: [], y: [], line: { color: "#1c2430", width: 1 } };
    positions.x.forEach((x, at) => {
      const y = positions.y[at];
      const isCovered = ([u, v]) => taken.some((other) => Math.hypot((u - other[0]) / perPixel[0], (v - other[1]) / perPixel[1]) < ClusterMap.BADGE);
      const isInView = ([u, v]) => xaxis.range[0] < u && u < xaxis.range[1] && yaxis.range[0] < v && v < yaxis.range[1];
      let spot = [x, y];
      // Outwards along a spiral, to the first free spot.
      for (let turn = 1; isInView([x, y]) && (isCovered(spot) || !isInView(spot)) && turn < 5000; turn++) {
        const radius = 3 * Math.sqrt(turn);
        spot = [x + radius * Math.cos(2.4 * turn) * perPixel[0], y + radius * Math.sin(2.4 * turn) * perPixel[1]];
      }
      taken.push(spot);
      leaders.x.push(x, spot[0], null);
      leaders.y.push(y, spot[1], null);
    });
    return [leaders, { ...trace, x: taken.map((spot) => spot[0]), y: taken.map((spot) => spot[1]) }];
  }

  // Plotly prefers the smallest marker under the pointer, even one that a centroid's number hides.
  clusterAt({ points: [point], event }) {
    const { clientX, clientY } = event.changedTouches?.[0] ?? event;
    for (const number of this.element.querySelectorAll(".tracecentroids text")) {
      const { x, y, width, height } = number.getBoundingClientRect();
      if (Math.hypot(x + width / 2 - clientX, y + height / 2 - clientY) < ClusterMap.BADGE / 2) return Number(number.textContent);
    }
    return point.data.uid === "rows" ? this.report.steps[this.state.step].labels[point.pointIndex] : Number(point.text);
  }
}

// Draw a figure, and keep a viewBox on it so that the style sheet can shrink it to the paper.
async function plot(element, data, layout, config) {
  const keepViewBox = () => {
    for (const svg of element.querySelectorAll(".main-svg")) {
      svg.setAttribute("viewBox", `0 0 ${svg.getAttribute("width")} ${svg.getAttribute("height")}`);
    }
  };
  await Plotly.newPlot(element, data, layout, config);
  element.on("plotly_afterplot", keepViewBox);
  keepViewBox();
}
