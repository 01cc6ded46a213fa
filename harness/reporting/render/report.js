"use strict";

// A cell's leading number, or null if it has none, as in "missing".
function figureOf(cell) {
  const figure = parseFloat(cell.textContent.replaceAll(",", "").replace("−", "-").replace("<", ""));
  return Number.isNaN(figure) ? null : figure;
}

// Clicks on a heading go through three orders: highest (or A) first, the reverse, and the report's own.
function makeSortable(table) {
  const body = table.tBodies[0];
  const original = [...body.rows];
  const headings = [...table.tHead.rows[table.tHead.rows.length - 1].cells];
  const collator = new Intl.Collator("en", { numeric: true });
  headings.forEach((heading, column) => {
    const isText = heading.classList.contains("text");
    const orders = isText ? ["ascending", "descending", null] : ["descending", "ascending", null];
    heading.addEventListener("click", () => {
      const order = orders[(orders.indexOf(heading.getAttribute("aria-sort")) + 1) % orders.length];
      const sign = order === "ascending" ? 1 : -1;
      const keys = original.map((row) => {
        const cell = row.cells[column];
        return { row, text: cell.textContent, figure: isText ? null : figureOf(cell) };
      });
      headings.forEach((other) => other.removeAttribute("aria-sort"));
      if (order) {
        heading.setAttribute("aria-sort", order);
        keys.sort((a, b) => {
          if (a.figure === null && b.figure === null) return sign * collator.compare(a.text, b.text);
          if (a.figure === null || b.figure === null) return a.figure === null ? 1 : -1;
          return sign * (a.figure - b.figure);
        });
      }
      body.classList.toggle("sorted", order !== null);
      body.append(...keys.map((key) => key.row));
    });
  });
}

async function copy(source) {
  try {
    await navigator.clipboard.writeText(source.value);
    return true;
  } catch {
    // A page in a frame, or one served over plain HTTP, may not use the clipboard interface.
    source.hidden = false;
    source.select();
    const copied = document.execCommand("copy");
    source.hidden = copied;
    return copied;
  }
}

function download(source, file) {
  // Spreadsheets need the byte order mark to read a CSV file as UTF-8.
  const mark = file.endsWith(".csv") ? "\ufeff" : "";
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([mark, source.value], { type: "application/octet-stream" }));
  link.download = file;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60000);
}

// MLflow shows the page from a blob, where a link to another file would only blank the frame.
if (location.protocol === "blob:") {
  for (const link of document.querySelectorAll('a:not([href^="#"])')) link.replaceWith(link.textContent);
}
document.querySelectorAll("table").forEach(makeSortable);
for (const group of document.querySelectorAll(".export")) {
  const source = group.querySelector("textarea");
  const copyButton = group.querySelector("[data-action=copy]");
  copyButton.addEventListener("click", async () => {
    copyButton.textContent = (await copy(source)) ? "copied" : "press Ctrl-C";
    setTimeout(() => (copyButton.textContent = "copy"), 2000);
  });
  group.querySelector("[data-action=download]").addEventListener("click", () => download(source, group.dataset.file));
}
