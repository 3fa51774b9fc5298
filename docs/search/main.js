// The site's search. It replaces MkDocs' own, whose worker and requests a browser refuses to a page
// that was opened from a folder. Scripts are allowed there, so the sections come as one.

function load(path) {
  return new Promise((onload, onerror) => {
    document.head.append(Object.assign(document.createElement("script"), { src: path, onload, onerror }));
  });
}

function resultFor({ location, title, text }) {
  const result = document.createElement("article");
  const link = Object.assign(document.createElement("a"), { href: location, textContent: title });
  result.appendChild(document.createElement("h3")).append(link);
  result.appendChild(document.createElement("p")).textContent = text.slice(0, 200);
  return result;
}

async function startSearch(box, results) {
  await Promise.all([load("search/lunr.js"), load("search/sections.js")]);
  lunr.tokenizer.separator = /[\s.,()=:-]+/;
  const index = lunr((builder) => {
    builder.ref("number");
    builder.field("title", { boost: 10 });
    builder.field("text");
    SECTIONS.forEach((section, number) => builder.add({ ...section, number }));
  });
  const show = () => {
    const words = lunr.tokenizer(box.value);
    const found = words.length ? index.query((query) => query.term(words)) : [];
    results.replaceChildren(...found.map(({ ref }) => resultFor(SECTIONS[ref])));
    if (!found.length) results.textContent = results.dataset.noResultsText;
  };
  box.value = new URLSearchParams(location.search).get("q") ?? "";
  box.addEventListener("input", show);
  show();
}

const searchBox = document.getElementById("mkdocs-search-query");
if (searchBox) startSearch(searchBox, document.getElementById("mkdocs-search-results"));
