// Filtering the test examples of the explorer.

const PAGE = 10; // examples that are shown at first. "Show more" doubles their number

function setUp(explorer) {
  const form = explorer.querySelector("form");
  const more = explorer.querySelector(".more");
  const cards = [...explorer.querySelectorAll(".card")];
  const texts = cards.map((card) => card.querySelector(".text").textContent.toLowerCase());
  let limit = PAGE;

  function update() {
    const words = form.elements.words.value.toLowerCase().split(/\s+/);
    const filters = [...form.querySelectorAll("select")].filter((select) => select.selectedIndex > 0);
    const matches = cards.filter(
      (card, index) =>
        filters.every((select) => card.dataset[select.name] === select.value) &&
        words.every((word) => texts[index].includes(word)),
    );
    const shown = new Set(matches.slice(0, limit));
    for (const card of cards) card.hidden = !shown.has(card);
    form.elements.count.value =
      `${matches.length} of these ${cards.length} examples match, and ${shown.size} are shown.`;
    more.hidden = shown.size === matches.length;
    return matches;
  }

  form.addEventListener("submit", (event) => event.preventDefault());
  form.addEventListener("input", () => {
    limit = PAGE;
    update();
  });
  more.addEventListener("click", () => {
    const firstNew = limit;
    limit *= 2;
    update()[firstNew].focus();
  });
  addEventListener("pageshow", update);
  update();
}

document.querySelectorAll(".explorer").forEach(setUp);
