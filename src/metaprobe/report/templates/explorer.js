// Filtering the test examples of the explorer.

const PAGE = 10; // examples that are shown at first. "Show more" doubles their number

function setUp(explorer) {
  const form = explorer.querySelector("form");
  const more = explorer.querySelector(".more");
  const cards = [...explorer.querySelectorAll(".card")];
  const texts = cards.map((card) => card.querySelector(".text").textContent.toLowerCase());
  let limit = PAGE;

  // Each filter of labels offers only those that the chosen setting has.
  function offerLabels() {
    const setting = form.elements.setting;
    const own = cards.filter((card) => !setting.selectedIndex || card.dataset.setting === setting.value);
    for (const select of [form.elements.gold, form.elements.predicted]) {
      const chosen = select.selectedIndex ? select.value : undefined;
      const labels = [...new Set(own.map((card) => card.dataset[select.name]))].sort();
      const options = labels.map((label) => new Option(label, label, false, label === chosen));
      select.replaceChildren(new Option("all"), ...options);
    }
  }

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
  form.addEventListener("input", (event) => {
    if (event.target === form.elements.setting) offerLabels();
    limit = PAGE;
    update();
  });
  more.addEventListener("click", () => {
    const firstNew = limit;
    limit *= 2;
    update()[firstNew].focus();
  });
  addEventListener("pageshow", update);
  offerLabels();
  update();
}

document.querySelectorAll(".explorer").forEach(setUp);
