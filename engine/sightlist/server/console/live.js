// Cameras' pictures. Only those on the screen are asked for, so only those are encoded.
import { get, may, news } from "./api.js";
import { noCameras, stateTag } from "./health.js";
import { fill, h, mark, pause } from "./ui.js";

const AT_ONCE = 3; // a browser has six connections to a host

export async function live(page, _, signal) {
  const tiles = new Map();
  const grid = h(".grid");
  const unblur = h("input", { type: "checkbox" });
  const note = h("p.soft", "Everything is blurred except the faces of listed people.");
  const toggle = may("operator") && h("label.check", unblur, "Show all faces (logged)");

  async function refresh() {
    const cameras = await get("cameras");
    const same = String([...tiles.keys()]) === String(cameras.map(({ name }) => name));
    if (!same || !page.children.length) {
      tiles.clear();
      for (const { name } of cameras) tiles.set(name, { head: h("header"), screen: h(".screen"), due: 0 });
      fill(grid, [...tiles.values()].map(({ head, screen }) => h(".card.tile", screen, head)));
      fill(page, h("header", h("", h("h1", "Live"), note), tiles.size > 0 && toggle), tiles.size ? grid : noCameras());
    }
    for (const camera of cameras) {
      const tile = Object.assign(tiles.get(camera.name), { camera });
      fill(tile.head, h("h3", camera.name), stateTag(camera));
      if (camera.state !== "running") fill(tile.screen, h("p", camera.error ?? `This camera is ${camera.state}.`));
    }
  }

  function wanted({ camera, screen, due }) {
    const { top, bottom } = screen.getBoundingClientRect();
    return camera?.state === "running" && due <= Date.now() && bottom > 0 && top < innerHeight;
  }

  async function paint(tile) {
    const picture = await get("cameras/picture", { stream: tile.camera.name, blur: unblur.checked && "false" });
    if (!picture) return fill(tile.screen, h("p", "No picture is coming."));
    if (picture.time === tile.time && tile.screen.querySelector("img")) return;
    const image = h("img", { src: `data:image/jpeg;base64,${picture.jpeg}`, alt: `The view of ${tile.camera.name}` });
    await image.decode();
    tile.time = picture.time;
    fill(tile.screen, h(".canvas", image, picture.faces.map(({ box, person }) => mark(box, person))));
  }

  async function keepPainting() {
    while (!signal.aborted) {
      const [tile] = document.hidden ? [] : [...tiles.values()].filter(wanted).sort((a, b) => a.due - b.due);
      if (tile) {
        tile.due = Infinity;
        await paint(tile).catch((error) => fill(tile.screen, h("p", error.message)));
        tile.due = Date.now() + 120;
      } else await pause(40);
    }
  }

  await refresh();
  news.addEventListener("status", refresh, { signal });
  for (let index = 0; index < AT_ONCE; index++) keepPainting();
}
