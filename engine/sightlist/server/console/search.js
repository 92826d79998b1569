// Search the list for the faces of a photo.
import { send } from "./api.js";
import { portrait } from "./sighting.js";
import { dropZone, empty, fill, h, mark, table, tag } from "./ui.js";

export function search(page) {
  const results = h("");

  async function identify([{ file } = {}]) {
    if (!file) return;
    const body = new FormData();
    body.append("file", file);
    fill(results, h("p.soft", "Searching…"));
    const faces = await send("POST", "identify", body).finally(() => fill(results));
    if (!faces.length) return fill(results, empty("search", "No face is found in this photo"));
    const image = h("img", { src: URL.createObjectURL(file), alt: "" });
    const shown = await image.decode().then(() => true, () => false); // few browsers show HEIC
    URL.revokeObjectURL(image.src);
    const size = [image.naturalWidth, image.naturalHeight];
    const marks = faces.map(({ box }, index) => mark(box.map((value, side) => value / size[side % 2]), String(index + 1)));
    const rows = faces.map((found, index) => {
      const id = found.candidates[0]?.person_id;
      const who = found.person
        ? h("a.who", { href: `#people/${id}` }, portrait(id), found.person)
        : tag(found.usable ? "not on the list" : "too poor to judge", found.usable ? "" : "warn");
      return [index + 1, who, found.score.toFixed(2), found.threshold.toFixed(2)];
    });
    fill(results, h(".grid", shown && h(".card.tile.photo", h(".canvas", image, marks)), h(".card.scroll", table(["Face", "Person", "Score", "Threshold"], rows))));
  }

  fill(page, h("h1", "Search"), dropZone("Drop a photo here, or choose one", "The photo is not kept. The search is logged.", identify, false), results);
}
