// The list, enrolment, and one person.
import { get, may, send, url } from "./api.js";
import { hitTable } from "./hits.js";
import { portrait } from "./sighting.js";
import { count, dropZone, empty, face, field, figures, fill, form, h, paged, select, tag, toast, when } from "./ui.js";

const POOR = 0.5;
const POORLY_SEPARATED_NOTE = "the model separates faces like this one poorly (as with small children), so they will be missed more often";
const CHOICE_LABELS = { update: "Update the entry", add: "Add anyway", namesake: "Enrol as a namesake" };
const expiry = (person) => (person.expired ? tag("expired", "warn") : person.expires ? when(person.expires) : "never");

function listField(lists, value = "") {
  const input = h("input", { name: "list", value, placeholder: "default" });
  input.setAttribute("list", "lists");
  return h("label", "List", input, h("datalist", { id: "lists" }, Object.keys(lists).map((name) => h("option", { value: name }))));
}

export async function people(page, { id }) {
  if (id) return one(page, encodeURIComponent(id));
  const lists = await get("lists");
  const [results, entries] = [h(".results"), h("")];
  let asked = 0;

  async function list() {
    const mine = ++asked;
    const wanted = Object.fromEntries(new FormData(finder));
    const nothing = wanted.q || wanted.list
      ? empty("search", "Nobody is found")
      : empty("people", "The list is empty", h("p", "Add photos here, or a whole spreadsheet with “sightlist people import”."));
    const found = await paged(
      ["Name", "Id", "List", "~Reason", "~Expires", "Hits"],
      (after) => get("people", { ...wanted, after }),
      (person) => [
        h("a.who", { href: `#people/${person.id}` }, portrait(person.id), person.name),
        person.id,
        [tag(person.list), " ", person.snoozed_until && tag("snoozed", "warn")],
        person.reason, expiry(person), person.hits,
      ],
      nothing,
    );
    if (mine === asked) fill(entries, found);
  }

  const finder = form(".fields", list, field("Find", { name: "q", type: "search" }), select("On the list", "list", [["", "Any"], ...Object.keys(lists)]));
  finder.oninput = list;
  const terms = form(
    ".fields",
    () => {},
    field("Reason", { name: "reason", required: true, placeholder: "Why they are listed" }),
    listField(lists),
    field("Expires (optional)", { name: "expires", type: "date" }),
    field("Name (optional)", { name: "person", placeholder: "The file's name" }),
  );
  let held = [];
  async function enrol(files) {
    held = terms.reportValidity() ? [] : files;
    if (held.length) {
      const go = h("button.primary", { onclick: () => enrol(held) }, `Enrol ${count(held.length, "file")}`);
      return fill(results, h(".row", "Give a reason first.", go));
    }
    const { person, ...rest } = Object.fromEntries(new FormData(terms));
    await upload("people", files, results, (folder) => ({ ...rest, name: person || folder }), list);
    await list();
  }
  const zone = dropZone("Drop photos or a folder here, or choose files", "Name.jpg, or a folder of Name/ folders. Only the face is kept.", enrol);
  fill(page, h("h1", "People"), may("operator") && h(".card.stack", h("h2", "Enrol"), terms, zone, results), finder, entries);
  await list();
}

// One file a request, so that each result shows as it comes. Refusals go to the top.
// `refresh` is called when the user has resolved a conflict.
async function upload(path, files, results, fieldsOf, refresh) {
  const progress = h("p.soft");
  fill(results, progress);
  let refusals = 0;
  const showTotals = () => (progress.textContent = `${count(files.length, "file")}, ${refusals} refused.`);

  async function submitFile(line, file, fields) {
    const body = new FormData();
    body.append("files", file);
    for (const [key, value] of Object.entries(fields)) if (value) body.append(key, value);
    const [result] = await send("POST", path, body).catch((error) => [{ status: "refused", reason: error.message }]);
    async function resolveConflict(choice) {
      for (const button of line.querySelectorAll("button")) button.disabled = true;
      if (await submitFile(line, file, { ...fields, on_conflict: choice })) refusals--;
      showTotals();
      await refresh();
    }
    fill(line, renderResult(file, result), result.conflict && renderConflict(result.conflict, resolveConflict));
    return result.status !== "refused";
  }

  for (const [index, { file, folder }] of files.entries()) {
    progress.textContent = `Enrolling ${index + 1} of ${files.length}…`;
    const line = h("");
    const isAccepted = await submitFile(line, file, fieldsOf(folder));
    isAccepted ? results.append(line) : progress.after(line);
    refusals += !isAccepted;
  }
  showTotals();
}

function renderResult(file, result) {
  const isRefused = result.status === "refused";
  const isPoor = result.quality && result.quality < POOR;
  const note = result.conflict?.message ?? result.reason ?? result.read_error ??
    (result.poorly_separated && result.quality ? POORLY_SEPARATED_NOTE : isPoor ? "a poor picture, so they will be missed more often" : result.existing ? `the existing entry with id ${result.person_id}` : "");
  return [tag(result.status, isRefused ? "bad" : "good"), " ", h("strong", isRefused ? file.name : result.name), note && `: ${note}`];
}

const renderConflict = ({ person_ids, choices }, resolveConflict) =>
  h(
    ".row",
    person_ids.map((id) => h("a.who", { href: `#people/${id}` }, portrait(id), `Open id ${id}`)),
    choices.map((choice) => h("button.small", { onclick: () => resolveConflict(choice) }, CHOICE_LABELS[choice])),
  );

async function one(page, id, results = h(".results")) {
  const [person, photos, lists] = await Promise.all([get(`people/${id}`), get(`people/${id}/photos`), get("lists")]);
  const again = () => one(page, id, results);
  const day = person.expires ? new Date(person.expires).toLocaleDateString("sv") : "";

  async function save({ name, expires, list, reason }) {
    const past = expires !== day && expires && new Date(`${expires}T23:59`) < new Date();
    if (past && !confirm(`${expires} has passed, so ${person.name} will no longer be matched.`)) return;
    await send("PATCH", `people/${id}`, { name: name === person.name ? null : name, list: list || "default", reason, expires: expires === day ? null : expires || "never" });
    toast("Saved.");
    await again();
  }
  async function erase() {
    if (!confirm(`Erase ${person.name} with all their photos and hits? This cannot be undone.`)) return;
    await send("DELETE", `people/${id}`);
    toast("Erased.");
    location.hash = "people";
  }
  const erasePhoto = (photo) => confirm(`Erase ${photo.source}?`) && send("DELETE", `people/${id}/photos/${photo.id}`).then(again);
  const wake = h("button", { onclick: () => send("PUT", `people/${id}/snooze`, { minutes: 0 }).then(again) }, "End the snooze");

  const terms = may("operator")
    ? form(".fields", save, field("Name", { name: "name", required: true, maxLength: 200, value: person.name }),
        field("Reason", { name: "reason", value: person.reason ?? "" }), listField(lists, person.list),
        field("Expires", { name: "expires", type: "date", value: day }), h("button.primary", "Save"))
    : figures([["Reason", person.reason ?? "none"], ["List", person.list], ["Expires", expiry(person)]]);
  const pictures = photos.map((photo) =>
    h("figure", face(url(`people/${id}/photos/${photo.id}`)), h("figcaption", photo.source), photo.quality < POOR && tag("poor", "warn"),
      may("operator") && photos.length > 1 && h("button.small", { onclick: () => erasePhoto(photo) }, "Erase")),
  );
  const add = (files) => upload(`people/${id}/photos`, files, results, () => ({}), again).then(again);
  fill(
    page,
    h("header", h("", h("h1", person.name), h("p.soft", `Id ${person.id} · enrolled ${when(person.enrolled)}`)),
      may("administrator") && h("button.bad", { onclick: erase }, "Erase this person")),
    person.expired && h(".notice.warn", "This entry has expired, and is no longer matched."),
    person.snoozed_until && h(".notice.warn.row", `Snoozed until ${when(person.snoozed_until)}: hits are stored, but nobody is alerted.`, may("operator") && wake),
    h(".card", terms),
    h(".card.stack", h("h2", "Photos"), h(".photos", pictures), may("operator") && [dropZone("Add photos", "Other angles and ages help.", add), results]),
    h("h2", "Hits"),
    await hitTable({ person_id: id }, h("p.soft", "None.")),
  );
}
