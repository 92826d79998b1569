// All stored hits, and one of them.
import { get, may, send, url } from "./api.js";
import { comparison, heading, scene, snapshot, verdictTag } from "./sighting.js";
import { empty, field, fill, form, h, paged, select, tag, when } from "./ui.js";

export const hitTable = (filters, nothing) =>
  paged(
    ["Person", "Time", "~Camera", "~List", "~Score", "~Threshold", "Review"],
    (after) => get("hits", { ...filters, after }),
    (hit) => [
      h("a.who", { href: `#hits/${hit.id}` }, snapshot(hit), hit.person),
      when(hit.time), hit.stream, hit.list, hit.score.toFixed(2), hit.threshold.toFixed(2),
      [verdictTag(hit), " ", hit.poster && tag("poster?", "warn")],
    ],
    nothing,
  );

export async function hits(page, { id, query }) {
  if (id) return one(page, id);
  const [cameras, lists] = await Promise.all([get("cameras"), get("lists")]);
  const midnight = (day, later) => {
    const date = new Date(`${day}T00:00`);
    date.setDate(date.getDate() + later);
    return date.toISOString();
  };
  const { from, to, ...rest } = query;
  const filters = { ...rest, since: from && midnight(from, 0), until: to && midnight(to, 1) };
  const any = (name, values) => [["", "Any"], ...new Set([...values, query[name]].filter(Boolean))];
  const apply = (values) => (location.hash = `hits?${new URLSearchParams(Object.entries(values).filter(([, value]) => value))}`);
  const controls = form(
    ".fields",
    apply,
    field("Person (full name)", { name: "person", type: "search", value: query.person ?? "" }),
    select("Camera", "stream", any("stream", cameras.map(({ name }) => name)), query.stream),
    select("List", "list", any("list", Object.keys(lists)), query.list),
    select("Review", "review", any("review", ["pending", "confirmed", "rejected"]), query.review),
    field("From", { name: "from", type: "date", value: from ?? "" }),
    field("To", { name: "to", type: "date", value: to ?? "" }),
    h("button", "Filter"),
  );
  const hint = Object.keys(query).length ? "None passes these filters." : "Each sighting of a listed person is recorded here.";
  fill(
    page,
    h("header", h("h1", "Hits"), may("operator") && h("a.button", { href: url("hits.csv", filters) }, "Export CSV")),
    controls,
    await hitTable(filters, empty("hits", "No hits", h("p", hint))).catch((error) => h(".notice.warn", error.message)),
  );
}

async function one(page, id) {
  const hit = await get(`hits/${encodeURIComponent(id)}`);
  const person = hit.person_id && (await get(`people/${hit.person_id}`));
  const button = (tone, text, verdict) =>
    h(`button.${tone}`, {
      disabled: hit.review === verdict,
      onclick: () => send("POST", "reviews", { hits: [hit.id], verdict }).then(() => one(page, id)),
    }, text);
  const actions = h(".row.verdicts", button("good", "Confirm", "confirmed"), button("bad", "Reject", "rejected"), button("", "Reopen", "pending"));
  const reviewer = hit.reviewer && h("span.soft", `by ${hit.reviewer.replace(/^user:/, "")}, ${when(hit.reviewed)}`);
  fill(
    page,
    h("header", h("h1", "Hit"), verdictTag(hit), reviewer),
    h(".card.stack", heading(hit.person, person), comparison(hit, may("operator") && actions), scene(hit)),
  );
}
