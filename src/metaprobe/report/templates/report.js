"use strict";

const collator = new Intl.Collator(undefined, { numeric: true });

function compare(one, other) {
  const difference = Number(one) - Number(other);
  return Number.isNaN(difference) ? collator.compare(one, other) : difference;
}

function sortBy(heading) {
  const body = heading.closest("table").tBodies[0];
  const direction = heading.ariaSort === "ascending" ? -1 : 1;
  for (const other of heading.parentNode.children) other.ariaSort = null;
  heading.ariaSort = direction > 0 ? "ascending" : "descending";
  const keyed = [...body.rows].map((row) => [row.cells[heading.cellIndex].textContent.trim(), row]);
  // Empty cells go last in either direction.
  keyed.sort(([one], [other]) => !one - !other || direction * compare(one, other));
  body.append(...keyed.map(([, row]) => row));
}

for (const heading of document.querySelectorAll(".sortable th")) {
  heading.addEventListener("click", () => sortBy(heading));
}

document.getElementById("view")?.addEventListener("change", ({ target }) => {
  for (const view of document.querySelectorAll(".view")) view.hidden = view.id !== target.value;
});

document.getElementById("search")?.addEventListener("input", ({ target }) => {
  const words = target.value.toLowerCase().split(/\s+/);
  const rows = [...document.querySelectorAll("#explorer tbody tr")];
  for (const row of rows) {
    const text = row.textContent.toLowerCase();
    row.hidden = !words.every((word) => text.includes(word));
  }
  const shown = rows.filter((row) => !row.hidden).length;
  document.getElementById("matches").textContent = `${shown} of ${rows.length} examples`;
});
