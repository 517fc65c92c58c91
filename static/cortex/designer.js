// The designer. Moving to another part submits the form first, so nothing typed is left behind.
(() => {
  const designer = document.getElementById("designer");
  const editor = () => document.getElementById("editor");
  const press = (action) => editor().requestSubmit(editor().querySelector(`button[value="${action}"]`));
  const address = () => editor().getAttribute("action");
  let before = address();
  let pressedIn;

  designer.addEventListener("input", ({ target }) => {
    if (!target.closest(".cx-adding")) editor().dataset.unsaved = "";
  });
  designer.addEventListener("change", ({ target }) => "redraws" in target.dataset && press("redraw"));

  designer.addEventListener("click", (event) => {
    const question = event.target.dataset.confirm;
    if (question && !confirm(question)) return event.preventDefault();
    const goal = event.target.closest("a")?.getAttribute("href");
    if (!goal?.startsWith("?") || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    editor().elements.goto.value = goal;
    press("save");
    editor().elements.goto.value = "";
  });

  designer.addEventListener("submit", ({ submitter }) => (pressedIn = submitter?.closest(".cx-composite")?.id));

  // What is typed while the form is on its way would be drawn over.
  designer.addEventListener("htmx:beforeSend", ({ target }) => {
    if (target === editor()) designer.classList.add("cx-busy");
  });
  designer.addEventListener("beforeinput", (event) => designer.matches(".cx-busy") && event.preventDefault());
  designer.addEventListener("htmx:beforeOnLoad", ({ target, detail }) => {
    if (target !== editor()) return;
    htmx.trigger("#checker", "htmx:abort");
    if (detail.xhr.getResponseHeader("HX-Redirect")) delete editor().dataset.unsaved;
  });
  designer.addEventListener("htmx:afterRequest", ({ detail }) => {
    if (detail.requestConfig.elt.id === "editor") designer.classList.remove("cx-busy");
  });

  designer.addEventListener("htmx:afterSettle", ({ target }) => {
    if (target !== designer) return;
    history.replaceState(null, "", address());
    if (address() !== before || editor().querySelector("#refusal p")) editor().querySelector("h2").focus();
    else if (pressedIn) document.querySelector(`#${pressedIn} > details > summary`)?.focus();
    before = address();
  });

  addEventListener("beforeunload", (event) => "unsaved" in editor().dataset && event.preventDefault());
})();
