// Keyboard triage. No single key decides: `a` and `r` only move to their button, and Enter presses it.
document.addEventListener(
  "keydown",
  (event) => {
    const typing = event.target.matches("textarea, select, input:not([type=checkbox])");
    if (typing && event.key === "Escape") event.target.blur();
    if (typing || event.ctrlKey || event.metaKey || event.altKey || !/^[a-z]$/.test(event.key)) return;

    const cards = [...document.querySelectorAll("[data-request]")];
    const current = event.target.closest("[data-request]");
    const step = { j: 1, k: -1 }[event.key];
    const toFocus = step
      ? cards[current ? cards.indexOf(current) + step : 0]?.querySelector("a")
      : document.querySelector(`[data-focus-key="${event.key}"]`);
    const toClick =
      event.key === "x"
        ? current?.querySelector("[type=checkbox]")
        : document.querySelector(`[data-click-key="${event.key}"]`);
    if (!toFocus && !toClick) return;
    event.preventDefault();
    event.stopPropagation();
    toFocus?.focus();
    toClick?.click();
  },
  true,
);
