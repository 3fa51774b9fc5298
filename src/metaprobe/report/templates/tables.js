// Sorting a table by a column, and preparing the page for printing.

const PAPER_WIDTH = 680; // in pixels, which suits both A4 and Letter
const collator = new Intl.Collator(undefined, { numeric: true });

// A p-value that is shown as "<0.001" sorts before every other.
const numberOf = (text) => (text.startsWith("<") ? 0 : parseFloat(text.replace("−", "-")));
const compareNumbers = (one, other) => numberOf(one) - numberOf(other);

function sortBy(heading) {
  const body = heading.closest("table").tBodies[0];
  const compare = heading.matches(".number") ? compareNumbers : collator.compare;
  const direction = heading.ariaSort === "ascending" ? -1 : 1;
  for (const other of heading.parentNode.children) other.ariaSort = null;
  heading.ariaSort = direction > 0 ? "ascending" : "descending";
  const keyed = [...body.rows].map((row) => [row.cells[heading.cellIndex].textContent.trim(), row]);
  // Empty cells go last in either direction.
  keyed.sort(([one], [other]) => !one - !other || direction * compare(one, other));
  body.append(...keyed.map(([, row]) => row));
}

for (const heading of document.querySelectorAll(".table th")) {
  heading.addEventListener("click", () => sortBy(heading));
}

// The findings are folded on the screen, and a page on paper cannot be unfolded.
let unfolded = [];
addEventListener("afterprint", () => unfolded.forEach((answer) => (answer.open = false)));
addEventListener("beforeprint", () => {
  unfolded = document.querySelectorAll(".answer:not([open])");
  for (const answer of unfolded) answer.open = true;
  for (const table of document.querySelectorAll("details[open] table")) {
    table.style.setProperty("--fit", Math.min(1, PAPER_WIDTH / table.offsetWidth));
  }
});
