// One's own account; and for administrators, users, tokens, retention and the audit log.
import { get, may, me, send } from "./api.js";
import { field, fill, form, h, paged, select, table, toast, when } from "./ui.js";

const ROLES = ["viewer", "operator", "administrator"];
const section = (title, note, ...rest) => h(".card.stack", h("", h("h2", title), h("p.soft", note)), rest);
const password = (label, name, autocomplete) => field(label, { name, type: "password", autocomplete, required: true, minLength: 10 });

export async function settings(page, _, signal, issued) {
  const again = (token) => settings(page, _, signal, token);
  async function changePassword(values, fields) {
    Object.assign(me, await send("PUT", "me/password", values));
    fields.reset();
    toast("Your password is changed, and your other sessions have ended.");
  }
  const logOut = () => send("POST", "logout").then(() => location.replace("login"));
  fill(
    page,
    h("header", h("h1", "Settings"), h("button", { onclick: logOut }, "Log out")),
    section("Your account", `${me.name}, ${me.role}`, form(".fields", changePassword,
      password("Present password", "current", "current-password"), password("New password", "new", "new-password"), h("button", "Change password"))),
    may("administrator") && (await administration(again, issued)),
  );
}

async function administration(again, issued) {
  const [users, tokens, { days }] = await Promise.all(["users", "tokens", "retention"].map((path) => get(path)));
  const remove = (kind, { id, name }) =>
    h("button.bad", { onclick: () => confirm(`Remove ${name}?`) && send("DELETE", `${kind}/${id}`).then(() => again()) }, "Remove");
  const role = (user) =>
    Object.assign(select(null, "role", ROLES, user.role), {
      ariaLabel: "Role",
      onchange: ({ target }) => send("PATCH", `users/${user.id}`, { role: target.value }).finally(() => again()),
    });
  async function keep(values) {
    const wanted = Number(values.days);
    if (wanted < days && !confirm(`Erase all hits that are older than ${wanted} days now?`)) return;
    await send("PUT", "retention", { days: wanted });
    toast("Saved.");
    await again();
  }
  const name = () => field("Name", { name: "name", required: true, autocomplete: "off" });
  return [
    section("Users", "Viewers look. Operators also review, enrol, search and export. Administrators also erase people and manage access.",
      h(".scroll", table(["Name", "Role", "~Created", ""], users.map((user) => [user.name, role(user), when(user.created), remove("users", user)]))),
      form(".fields", (values) => send("POST", "users", values).then(() => again()),
        name(), password("Password", "password", "new-password"), select("Role", "role", ROLES), h("button", "Add user"))),
    section("API tokens", ["For programs and Prometheus. The API is described in ", h("a", { href: "openapi.json" }, "openapi.json"), "."],
      tokens.length > 0 && h(".scroll", table(["Name", "Role", "~Created", ""], tokens.map((token) => [token.name, token.role, when(token.created), remove("tokens", token)]))),
      issued && [h(".notice.good", "Copy the new token now. It is not shown again."), h("pre", issued.token)],
      form(".fields", (values) => send("POST", "tokens", values).then(again), name(), select("Role", "role", ROLES), h("button", "Add token"))),
    section("Retention", "Hits and their pictures are erased after this time. So are people whose entry expired that long ago.",
      form(".fields", keep, field("Days", { name: "days", type: "number", min: 1, value: days, required: true }), h("button", "Save"))),
    h("h2", "Audit log"),
    await paged(
      ["Time", "Who", "Action", "People's ids", "~Detail"],
      (after) => get("log", { after, limit: 20 }),
      (entry) => [when(entry.time), entry.actor, entry.action.replace("_", " "), entry.people.join(", "), entry.detail],
    ),
  ];
}
