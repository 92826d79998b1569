const form = document.querySelector("form");
const problem = form.querySelector(".error");
const setup = new URLSearchParams(location.hash.slice(1)).get("setup");
addEventListener("hashchange", () => location.reload());

if (setup) {
  form.querySelector("h1").textContent = "Create the administrator";
  form.querySelector("button").textContent = "Create and log in";
  form.querySelector("#hint").textContent = "The password needs at least 10 characters.";
  form.querySelector("#repeat").hidden = false;
  form.password.autocomplete = "new-password";
}

form.onsubmit = async (event) => {
  event.preventDefault();
  try {
    if (setup && form.password.value !== form.again.value) throw Error("The passwords differ.");
    const answer = await fetch("login", {
      method: "POST",
      headers: { "content-type": "application/json" },
      body: JSON.stringify({ name: form.user.value, password: form.password.value, setup }),
    });
    if (!answer.ok) throw Error((await answer.json()).detail);
    if (location.pathname.endsWith("/login")) location.replace(".");
    else location.reload();
  } catch (error) {
    problem.textContent = error.message;
    problem.hidden = false;
  }
};
