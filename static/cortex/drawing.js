// A drawing that is larger than its box opens on the selected or first changed node, and keeps its place when redrawn.
(() => {
  const places = new Map();
  const shown = new Map();

  document.addEventListener("htmx:beforeSwap", () => {
    for (const { id, scrollLeft, scrollTop } of document.querySelectorAll(".cx-drawing")) places.set(id, [scrollLeft, scrollTop]);
  });

  const settle = () => {
    for (const drawing of document.querySelectorAll(".cx-drawing:not([data-settled])")) {
      drawing.dataset.settled = "";
      const place = places.get(drawing.id);
      if (place) drawing.scrollTo(...place);
      const box = drawing.querySelector(".cx-selected, .cx-compared .cx-noted") ?? (place ? null : drawing.querySelector(".cx-box"));
      if (!box || (place && shown.get(drawing.id) === box.dataset.node)) continue;
      shown.set(drawing.id, box.dataset.node);
      const [inner, outer] = [box, drawing].map((element) => element.getBoundingClientRect());
      const shift = (start, end) =>
        inner[start] < outer[start] || inner[end] > outer[end] ? (inner[start] + inner[end] - outer[start] - outer[end]) / 2 : 0;
      drawing.scrollBy(shift("left", "right"), shift("top", "bottom"));
    }
  };
  for (const moment of ["DOMContentLoaded", "htmx:afterSwap", "htmx:oobAfterSwap"]) document.addEventListener(moment, settle);
})();
