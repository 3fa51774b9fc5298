// Saving a table or a figure. A table's files are in its buttons, compressed.

const bytesOf = (base64) => Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));

async function contentOf(button) {
  if (button.dataset.gzip) {
    const packed = new Blob([bytesOf(button.dataset.gzip)]).stream();
    return new Response(packed.pipeThrough(new DecompressionStream("gzip"))).blob();
  }
  const picture = button.closest("figure").querySelector("img, svg");
  if (picture.matches("img")) return new Blob([bytesOf(picture.src.split(",")[1])]);
  return new Blob([new XMLSerializer().serializeToString(picture)]);
}

for (const button of document.querySelectorAll(".downloads button")) {
  button.addEventListener("click", async () => {
    const link = document.createElement("a");
    link.href = URL.createObjectURL(await contentOf(button));
    link.download = button.dataset.name;
    link.click();
  });
}
