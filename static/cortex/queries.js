// Draws a result's charts, and brings a new result into view.
const COLOURS = ["#2563eb", "#ea580c", "#0d9488", "#c026d3", "#ca8a04", "#dc2626", "#64748b", "#65a30d"];
const POINTS = ["circle", "rect", "triangle", "rectRot"];

function draw(canvas) {
  if (Chart.getChart(canvas)) return;
  const plot = JSON.parse(canvas.dataset.plot);
  const style = getComputedStyle(canvas);
  const axis = { ticks: { color: style.color }, grid: { color: "#8883" } };
  const datasets = plot.series.map((series, place) => ({
    ...series,
    borderColor: COLOURS[place],
    backgroundColor: COLOURS[place],
    pointStyle: POINTS[place % POINTS.length],
    borderWidth: 2,
    maxBarThickness: 64,
  }));
  new Chart(canvas, {
    type: plot.type,
    data: { labels: plot.labels, datasets },
    options: {
      animation: false,
      maintainAspectRatio: false,
      interaction: { mode: "index", intersect: false },
      plugins: { legend: { display: datasets.length > 1, labels: { color: style.color, usePointStyle: true } } },
      scales: { x: { ...axis, grid: { display: false } }, y: { ...axis, beginAtZero: true } },
    },
  });
}

function drawAll() {
  for (const chart of Object.values(Chart.instances)) if (!chart.canvas.isConnected) chart.destroy();
  document.querySelectorAll("canvas[data-plot]").forEach(draw);
}

drawAll();
document.addEventListener("htmx:afterSettle", (event) => {
  drawAll();
  if (event.target.id !== "outcome") return;
  event.target.querySelector("#result")?.focus({ preventScroll: true });
  if (event.detail.requestConfig?.triggeringEvent?.type === "submit") event.target.scrollIntoView({ block: "start" });
});
document.addEventListener("keydown", (event) => {
  if (event.key !== "Enter" || !event.target.dataset.enterClicks) return;
  event.preventDefault();
  document.getElementById(event.target.dataset.enterClicks).click();
});
