// The frame around the pages: navigation, faults, and news from the server.
import { get, may, me, news, url } from "./api.js";
import { count, fill, h, icon, pause, toast } from "./ui.js";
import { health } from "./health.js";
import { hits } from "./hits.js";
import { live } from "./live.js";
import { people } from "./people.js";
import { review } from "./review.js";
import { search } from "./search.js";
import { settings } from "./settings.js";

// Each page gets its element, { id, query } from the address, and a signal that it has been left.
const PAGES = { review, live, hits, people, search, health, settings };
const SHOWN_FAULTS = 3;
const part = (selector) => document.querySelector(selector);
let leaving = new AbortController();

async function route() {
  const [path, query] = location.hash.slice(1).split("?");
  const [wanted, id] = path.split("/");
  const name = Object.hasOwn(PAGES, wanted) ? wanted : "review";
  for (const link of part("nav").children) link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
  leaving.abort();
  const { signal } = (leaving = new AbortController());
  const page = h("main");
  part("main").replaceWith(page);
  try {
    await PAGES[name](page, { id, query: Object.fromEntries(new URLSearchParams(query)) }, signal);
  } catch (error) {
    fill(page, h(".notice.bad", error.message));
  }
}

async function showStatus() {
  const status = await get("status").catch(() => null);
  if (!status) return fill(part("#faults"), h(".notice.bad", "Sightlist cannot be reached. No new hits are shown."));
  const waiting = status.to_review >= 1000 ? "999+" : status.to_review || "";
  part("nav .count").textContent = waiting;
  document.title = `${waiting && `(${waiting}) `}Sightlist`;
  const problems = [
    ...status.faults.filter((fault) => fault.kind !== "receiver").map((fault) => [fault.stream, fault.detail]),
    ...status.receivers.filter((r) => r.error).map((r) => [r.name, `${r.error}; ${r.waiting} waiting`]),
  ];
  const rest = problems.length - SHOWN_FAULTS;
  fill(
    part("#faults"),
    problems.slice(0, SHOWN_FAULTS).map(([who, what]) => h(".notice.warn", who && h("strong", `${who}: `), what)),
    rest > 0 && h("a.notice.warn", { href: "#health" }, count(rest, "more problem")),
  );
  fill(part("#vitals"), h("", `${status.running} of ${count(status.cameras, "camera")} up`), h("", `${me.name}, ${me.role}`));
  news.dispatchEvent(new CustomEvent("status", { detail: status }));
}

// A browser has only a few connections to a host, so a tab in the background gives this one up.
let stream;
function listen() {
  stream?.close();
  if (document.hidden) return;
  stream = new EventSource(url("events"));
  for (const kind of ["hit", "fault", "review"]) {
    stream.addEventListener(kind, () => news.dispatchEvent(new Event(kind)));
  }
}

addEventListener("unhandledrejection", ({ reason }) => toast(reason.message, { tone: "bad" }));
for (const kind of ["dragover", "drop"]) addEventListener(kind, (event) => event.preventDefault());
addEventListener("hashchange", route);
document.addEventListener("visibilitychange", listen);
Object.assign(me, await get("me"));
fill(
  part("nav"),
  Object.keys(PAGES)
    .filter((name) => name !== "search" || may("operator"))
    .map((name) =>
      h("a", { href: `#${name}` }, icon(name), name[0].toUpperCase() + name.slice(1), name === "review" && h("span.count")),
    ),
);
route();
listen();
let hurry;
for (const kind of ["hit", "fault", "review"]) news.addEventListener(kind, () => hurry?.());
for (;;) {
  const hurried = new Promise((done) => (hurry = done));
  await showStatus();
  if (stream?.readyState === EventSource.CLOSED) listen();
  await Promise.all([pause(250), Promise.race([pause(3000), hurried])]);
}
