// Calls to the server, and who is making them.
const ROLES = ["viewer", "operator", "administrator"];
export const me = {};

export const may = (role) => ROLES.indexOf(me.role) >= ROLES.indexOf(role);

export function url(path, query = {}) {
  const text = new URLSearchParams(Object.entries(query).filter(([, value]) => value)).toString();
  return `api/v1/${path}${text && "?"}${text}`;
}

export const get = (path, query) => call("GET", url(path, query));

export const send = (method, path, body) => call(method, url(path), body);

async function call(method, address, body) {
  const headers = { "x-csrf-token": me.csrf_token ?? "" };
  if (body && !(body instanceof FormData)) {
    headers["content-type"] = "application/json";
    body = JSON.stringify(body);
  }
  const answer = await fetch(address, { method, headers, body }).catch(() => {
    throw Error("Sightlist cannot be reached.");
  });
  if (answer.status === 401) location.reload();
  const values = await answer.json().catch(() => null);
  if (!answer.ok) throw Error(values?.detail ?? `Sightlist answered ${answer.status}.`);
  return values;
}

// Fires "hit", "fault" and "review" as the server does, and "status" every few seconds.
export const news = new EventTarget();
