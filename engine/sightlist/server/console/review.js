// The queue: one person at a time, by keyboard or touch.
import { get, may, news, send } from "./api.js";
import { comparison, heading, portrait, scene, snapshot } from "./sighting.js";
import { count, empty, fill, h, select, tag, toast, when } from "./ui.js";

const SNOOZES = [["", "Snooze…"], ["15", "15 minutes"], ["60", "1 hour"], ["480", "8 hours"], ["1440", "1 day"]];
const MOST = 500; // hits at a time

export async function review(page, _, signal) {
  let cases = [], chosen, undo, drawn, busy, taken, overfull, asked = 0;
  const all = () => cases.flatMap((item) => item.hits);
  const current = () => cases.find((item) => item.hits.some((hit) => hit.id === chosen));

  // What is on the screen stays there when news comes, so that no key judges an unseen face.
  async function load() {
    const mine = ++asked;
    const fresh = await get("reviews", { limit: MOST });
    const nothing = fresh.length ? null : await guidance();
    if (mine !== asked) return;
    const getKey = (item) => item.person?.id ?? item.name;
    const order = cases.map(getKey);
    const place = (item) => (order.includes(getKey(item)) ? order.indexOf(getKey(item)) : order.length);
    const ids = all().map((hit) => hit.id);
    cases = fresh.sort((a, b) => place(a) - place(b));
    const left = new Set(all().map((hit) => hit.id));
    taken ||= Boolean(chosen) && !left.has(chosen) && !busy;
    chosen = ids.slice(Math.max(ids.indexOf(chosen), 0)).find((id) => left.has(id)) ?? all()[0]?.id;
    taken &&= Boolean(chosen);
    draw(nothing);
  }

  async function act(work) {
    if (busy || !may("operator")) return;
    busy = true;
    asked++; // an earlier load must not show the outcome while keys are still ignored
    try {
      await work();
      await load();
    } finally {
      busy = false;
    }
  }

  const takeBack = () => undo && act(async () => {
    await undo();
    undo = null;
    toast("Undone.");
  });

  function offerUndo(text, work) {
    undo = work;
    toast(text, { action: { label: "Undo", run: takeBack } });
  }

  const judge = (verdict, whole) => chosen && !taken && act(async () => {
    const [item, was] = [current(), chosen];
    const hits = whole ? item.hits.map((hit) => hit.id).filter((id) => drawn.includes(id)) : [chosen];
    await send("POST", "reviews", { hits, verdict });
    offerUndo(`${item.name}: ${count(hits.length, "hit")} ${verdict}.`, async () => {
      await send("POST", "reviews", { hits, verdict: "pending" });
      cases = await get("reviews", { limit: MOST });
      chosen = was;
    });
  });

  const snooze = (minutes) => current()?.person && !taken && act(async () => {
    const { id, name } = current().person;
    const { snoozed_until } = await send("PUT", `people/${id}/snooze`, { minutes });
    offerUndo(`${name} is snoozed until ${when(snoozed_until)}.`, () => send("PUT", `people/${id}/snooze`, { minutes: 0 }));
  });

  function choose(hit) {
    if (!hit) return;
    [chosen, taken] = [hit.id, false];
    draw();
    for (const button of page.querySelectorAll("[aria-current]")) button.scrollIntoView({ block: "nearest" });
  }
  const step = (by) => choose(all()[all().findIndex((hit) => hit.id === chosen) + (taken ? 0 : by)]);
  const leap = (by) => choose(cases[cases.indexOf(current()) + (taken ? 0 : by)]?.hits[0]);

  function draw(nothing) {
    const state = JSON.stringify([cases, chosen, taken, overfull, nothing?.textContent]);
    if (state === drawn || (document.activeElement.name === "snooze" && chosen && !taken)) return;
    drawn = state;
    const scrolled = [...page.querySelectorAll(".cases, .strip")].map((box) => [box.scrollLeft, box.scrollTop]);
    const keys = [["↑ ↓", "person"], ["← →", "hit"], ["⇧", "all their hits"], ["S", "snooze 1 h"], ["U", "undo"]];
    const help = h(".row.small.soft.wide", keys.map(([key, text]) => h("span", h("kbd", key), ` ${text}`)));
    fill(
      page,
      h("header", h("h1", "Review"), chosen && may("operator") && help),
      chosen && overfull && h(".notice.warn", `Over ${MOST} hits are waiting, and some are not shown. Review or snooze these to reach the rest.`),
      chosen ? h(".review", h(".card.cases", cases.map(caseButton)), taken ? moved() : detail(current())) : nothing,
    );
    page.querySelectorAll(".cases, .strip").forEach((box, index) => box.scrollTo(...(scrolled[index] ?? [0, 0])));
  }

  const moved = () =>
    empty("review", "That hit has left the queue", h("p", "Someone else has reviewed, snoozed or erased it."),
      h("button.primary", { onclick: () => step(0) }, "Next hit", h("kbd", "→")));

  function caseButton(item) {
    const cameras = new Set(item.hits.map((hit) => hit.stream));
    const where = cameras.size > 1 ? count(cameras.size, "camera") : item.hits[0].stream;
    return h(
      "button.case",
      { current: item === current(), onclick: () => choose(item.hits[0]) },
      portrait(item.person?.id),
      h("span", h("span", item.name), h("span.soft.small", `${when(item.hits[0].time, "short")} · ${where}`)),
      tag(String(item.hits.length)),
    );
  }

  function detail(item) {
    const hit = item.hits.find(({ id }) => id === chosen);
    const button = (tone, text, key, ...verdict) =>
      h(`button.${tone}`, { onclick: () => judge(...verdict) }, text, key && h("kbd", key));
    const verdicts = h(".row.verdicts", button("good", "Confirm", "C", "confirmed"), button("bad", "Reject", "R", "rejected"));
    const snoozes = select(null, "snooze", SNOOZES);
    snoozes.ariaLabel = "Snooze";
    snoozes.onchange = () => (snoozes.blur(), snooze(Number(snoozes.value)));
    const several = item.hits.length > 1;
    const others = item.hits.map((other) =>
      h("button", { current: other === hit, onclick: () => choose(other) }, snapshot(other),
        h("span", h("strong", other.stream), when(other.time), other.poster && h("span.soft", "likely a poster"))),
    );
    return h(
      ".card.stack",
      heading(item.name, item.person),
      comparison(hit, may("operator") && verdicts),
      several && h(".strip", others),
      may("operator") && h(
        ".row",
        several && button("", `Confirm all ${item.hits.length}`, null, "confirmed", true),
        several && button("", `Reject all ${item.hits.length}`, null, "rejected", true),
        item.person && snoozes,
      ),
      scene(hit),
    );
  }

  addEventListener("keydown", (event) => {
    const run = {
      c: () => event.repeat || judge("confirmed", event.shiftKey),
      r: () => event.repeat || judge("rejected", event.shiftKey),
      s: () => event.repeat || snooze(60),
      u: takeBack,
      arrowright: () => step(1),
      arrowleft: () => step(-1),
      arrowdown: () => leap(1),
      arrowup: () => leap(-1),
    }[event.key.toLowerCase()];
    if (!run || event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, select")) return;
    event.preventDefault();
    run();
  }, { signal });
  news.addEventListener("status", ({ detail }) => {
    overfull = detail.to_review > MOST;
    if (!busy) load();
  }, { signal });
  await load();
}

async function guidance() {
  const [lists, status] = await Promise.all([get("lists"), get("status")]);
  const listed = Object.values(lists).reduce((sum, size) => sum + size, 0);
  if (listed && status.running) {
    const text = `Watching ${count(status.running, "camera")} for ${count(listed, "person", "people")}. New hits appear here at once.`;
    return empty("review", "Nothing to review", h("p", text));
  }
  const step = (done, href, title, text) =>
    h("", tag(done ? "Done" : "To do", done ? "good" : ""), h("", h("a", { href }, h("strong", title)), h("p", text)));
  return empty(
    "review",
    "Two steps to the first alert",
    h(
      ".steps",
      step(listed, "#people", "Put people on the list", "One clear photo of each is enough."),
      step(status.running, "#health", "Connect a camera", status.cameras ? "None is sending video at present." : "Cameras are listed in streams.yaml."),
    ),
  );
}
