// Uploads files one after another, each with its progress and its result.
document.addEventListener("submit", (event) => {
  const question = event.target.dataset.confirm;
  if (question && !confirm(question)) event.preventDefault();
});

const uploads = document.getElementById("upload");
let queue = Promise.resolve();

function add(files) {
  for (const file of files) {
    const row = uploads.querySelector("template").content.firstElementChild.cloneNode(true);
    row.querySelector("[data-name]").textContent = file.name;
    uploads.querySelector("ul").append(row);
    const body = new FormData(uploads);
    body.append("file", file);
    queue = queue.then(() => send(file, body, row)).then((answer) => finish(row, answer));
  }
}

function send(file, body, row) {
  const largest = Number(uploads.dataset.largest);
  if (file.size > largest) return { detail: `It is larger than the limit of ${largest / 1024 / 1024} MB.` };
  return new Promise((resolve) => {
    const request = new XMLHttpRequest(); // fetch does not report an upload's progress
    request.upload.onprogress = ({ loaded, total }) => {
      row.querySelector("progress").value = loaded / total;
      show(row, loaded < total ? "uploading" : "reading", "wait");
    };
    request.onloadend = () => resolve(request.response ?? { detail: "It did not get through. Load the page and try again." });
    request.open("POST", uploads.action);
    request.responseType = "json";
    request.send(body);
  });
}

function finish(row, answer) {
  row.querySelector("progress").remove();
  row.querySelector("[data-reason]").textContent = answer.detail ?? `Version ${answer.version}`;
  show(row, answer.outcome ?? "failed", answer.outcome ? "good" : "bad");
  if (answer.outcome) htmx.trigger("#documents", "uploaded");
}

function show(row, word, tone) {
  Object.assign(row.querySelector(".cx-badge"), { textContent: word, className: `cx-badge cx-${tone}` });
}

function choose(event) {
  if (!event.target.files) return;
  event.stopPropagation(); // the admin theme takes every file input for its own widget
  add(event.target.files);
  event.target.value = "";
}

uploads?.addEventListener("change", choose, { capture: true });
for (const type of ["dragover", "dragleave", "drop"]) {
  uploads?.addEventListener(type, (event) => {
    event.preventDefault();
    uploads.toggleAttribute("data-over", type === "dragover");
    if (type === "drop") add(event.dataTransfer.files);
  });
}
