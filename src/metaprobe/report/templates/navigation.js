// Keeping each selector and its panel in step, and showing whatever a link points to.

function showChosen(chooser) {
  const chosen = chooser.querySelector("select").value;
  for (const panel of chooser.querySelectorAll(":scope > .panel")) panel.hidden = panel.id !== chosen;
}

function reveal(hash) {
  const target = document.getElementById(decodeURIComponent(hash.slice(1)));
  for (let part = target; part; part = part.parentElement) {
    if (part.matches("details")) part.open = true;
    if (part.matches(".panel")) {
      part.parentElement.querySelector("select").value = part.id;
      showChosen(part.parentElement);
      // A finding names the closest pair of labels, which is the first.
      for (const pairs of part.querySelectorAll(".margin-viewer select")) {
        pairs.selectedIndex = 0;
        pairs.dispatchEvent(new Event("change"));
      }
    }
  }
}

const choosers = document.querySelectorAll(".chooser");
for (const chooser of choosers) {
  chooser.querySelector("select").addEventListener("change", () => showChosen(chooser));
}
for (const link of document.querySelectorAll("main a[href^='#']")) {
  link.addEventListener("click", () => reveal(link.hash));
}
addEventListener("pageshow", () => choosers.forEach(showChosen));
addEventListener("hashchange", () => reveal(location.hash));
reveal(location.hash);
