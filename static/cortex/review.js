// Makes the same choice for every tool on the review page. Nothing is saved until the form is sent.
document.addEventListener("click", ({ target }) => {
  const which = target.closest("[data-choose]")?.dataset.choose;
  if (which) document.querySelectorAll(`#review input${which}`).forEach((choice) => (choice.checked = true));
});
