// Building blocks. Text only ever becomes a text node or a property, never markup.
const ICONS = {
  review: "M4 13h4l2 3h4l2-3h4M4 13l3-8h10l3 8v6H4z",
  live: "M3 7h13v10H3zM16 11l5-3v8l-5-3",
  hits: "M12 21a9 9 0 1 0 0-18 9 9 0 0 0 0 18zM12 7v5l3 2",
  people: "M12 12a4 4 0 1 0 0-8 4 4 0 0 0 0 8zM4 20c1-6 15-6 16 0",
  search: "M10.5 17a6.5 6.5 0 1 0 0-13 6.5 6.5 0 0 0 0 13zM15.5 15.5L20 20",
  health: "M3 12h4l3-7 4 14 3-7h4",
  settings: "M4 7h9M17 7h3M15 4v6M4 17h3M11 17h9M9 14v6",
  upload: "M12 16V5M7 9l5-5 5 5M5 20h14",
};

// h("button.primary", { onclick }, "Save"). Children that are false or null are left out.
export function h(selector, ...children) {
  const [name, ...classes] = selector.split(".");
  const element = document.createElement(name || "div");
  element.classList.add(...classes.filter(Boolean));
  if (children[0]?.constructor === Object) {
    const { style, current, ...properties } = children.shift();
    Object.assign(element, properties);
    Object.assign(element.style, style);
    if (current) element.setAttribute("aria-current", "true");
  }
  return fill(element, children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

export function icon(name) {
  const [svg, path] = ["svg", "path"].map((tag) =>
    document.createElementNS("http://www.w3.org/2000/svg", tag),
  );
  svg.setAttribute("viewBox", "0 0 24 24");
  path.setAttribute("d", ICONS[name]);
  return fill(svg, path);
}

export function toast(text, { tone = "", action } = {}) {
  const note = h(`.toast.${tone}`, text, action && h("button", { onclick: action.run }, action.label));
  fill(document.querySelector("#toasts"), note);
  setTimeout(() => note.remove(), 6000);
}

export const tag = (text, tone = "") => h(`span.tag.${tone}`, { title: text }, text);
export const face = (src, alt = "") => h("img.face", { src, alt, loading: "lazy" });
export const field = (label, properties) => h("label", label, h("input", properties));
export const empty = (name, title, ...rest) => h(".card.empty", icon(name), h("h2", title), rest);
export const figures = (pairs) =>
  h("dl.figures", pairs.filter(Boolean).map(([name, ...value]) => h("", h("dt", name), h("dd", value))));

export function select(label, name, options, value = "") {
  const choices = options.map((option) => {
    const [key, text] = Array.isArray(option) ? option : [option, option];
    return h("option", { value: key, selected: key === value }, text);
  });
  const list = h("select", { name }, choices);
  return label ? h("label", label, list) : list;
}

// `submit` gets the fields' values by name.
export function form(selector, submit, ...children) {
  const onsubmit = (event) => {
    event.preventDefault();
    return submit(Object.fromEntries(new FormData(event.target)), event.target);
  };
  return h(`form${selector}`, { onsubmit }, children);
}

// A heading that starts with ~ is left out on a phone.
export function table(headings, rows) {
  const cell = (name, index) => name + (headings[index].startsWith("~") ? ".wide" : "");
  const head = h("tr", headings.map((text, i) => h(cell("th", i), text.replace("~", ""))));
  const body = rows.map((cells) => h("tr", cells.map((value, i) => h(cell("td", i), [value]))));
  return h("table", h("thead", head), h("tbody", body));
}

// A table that grows by a page at a time. `load(after)` gives the API's page.
export async function paged(headings, load, row, nothing) {
  const box = h(".stack");
  const items = [];
  async function more(after) {
    const page = await load(after);
    items.push(...page.items);
    const button = page.next && h("", h("button", { onclick: () => more(page.next) }, "Show more"));
    fill(box, items.length ? [h(".card.scroll", table(headings, items.map(row))), button] : nothing);
  }
  await more();
  return box;
}

// `take` gets [{ file, folder }], where `folder` is the name of the dropped folder that held it.
export function dropZone(title, hint, take, multiple = true) {
  const input = h("input", { type: "file", multiple, accept: "image/*,.heic,.heif" });
  const zone = h("label.drop", icon("upload"), h("strong", title), h("span.small", hint), input);
  input.onchange = () => {
    const files = [...input.files].map((file) => ({ file }));
    input.value = "";
    return take(files);
  };
  zone.ondragover = () => (zone.classList.add("over"), false);
  zone.ondragleave = () => zone.classList.remove("over");
  zone.ondrop = async (event) => {
    event.preventDefault();
    zone.classList.remove("over");
    const items = [...event.dataTransfer.items].filter((item) => item.kind === "file");
    const found = items.map((item) => {
      const entry = item.webkitGetAsEntry();
      return entry?.isDirectory ? filesIn(entry) : { file: item.getAsFile() };
    });
    await take((await Promise.all(found)).flat());
  };
  return zone;
}

// As `sightlist enroll` reads a folder: Name.jpg, or anything under Name/.
async function filesIn(directory, folder) {
  const [reader, found] = [directory.createReader(), []];
  const call = (target, method) => new Promise((done, fail) => target[method](done, fail));
  for (let entries; (entries = await call(reader, "readEntries")).length; ) {
    for (const entry of entries.filter(({ name }) => !/^\.|^(thumbs\.db|desktop\.ini)$/i.test(name))) {
      if (entry.isDirectory) found.push(...(await filesIn(entry, folder ?? entry.name)));
      else found.push({ file: await call(entry, "file"), folder });
    }
  }
  return found;
}

// A box on a picture, in fractions of it.
export function mark(box, name) {
  const [left, top, width, height] = box.map((share) => `${100 * share}%`);
  return h(`.mark.${name ? "listed" : ""}.${box[0] > 0.5 ? "far" : ""}`, { style: { left, top, width, height } }, name && h("span", name));
}

export function when(time, timeStyle = "medium") {
  const date = new Date(time);
  const today = date.toDateString() === new Date().toDateString();
  return date.toLocaleString([], today ? { timeStyle } : { dateStyle: "medium", timeStyle: "short" });
}

export const number = (value) => value.toLocaleString([], value < 10 ? { maximumSignificantDigits: 2 } : { maximumFractionDigits: 0 });
export const count = (value, noun, many = `${noun}s`) => `${number(value)} ${value === 1 ? noun : many}`;
export const pause = (ms) => new Promise((done) => setTimeout(done, ms));
