// Builds elements, and reports failures. Strings only ever become text nodes.

export const byId = (id) => document.getElementById(id);

// `element("p.muted", "text", child)`. Children that are false or empty are left out.
export function element(name, ...children) {
  const [tag, ...classes] = name.split(".");
  const made = document.createElement(tag);
  made.classList.add(...classes);
  made.append(...children.filter(Boolean));
  return made;
}

// Users' text, set apart so that its direction marks can't reorder what stands beside it.
export function userText(name, text) {
  return text && Object.assign(element(name, text), { dir: "auto" });
}

export function button(label, action, name = "button.quiet") {
  const made = Object.assign(element(name, label), { type: "button" });
  made.addEventListener("click", () => attempt(action, made));
  return made;
}

export function onSubmit(form, action) {
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    attempt(action, form.querySelector("button"));
  });
  return form;
}

// Runs what the user asked for, once at a time for each control, and shows why if it fails.
export async function attempt(action, control = {}) {
  control.disabled = byId("problem").hidden = true;
  try {
    await action();
  } catch (error) {
    if (!asksForToken(error)) Object.assign(byId("problem"), { textContent: error.message, hidden: false });
  } finally {
    control.disabled = false;
  }
}

export function asksForToken(error) {
  if (error.code !== "unauthenticated") return false;
  byId("token-note").textContent = error.message;
  if (!byId("sign-in").open) byId("sign-in").showModal();
  return true;
}

// "EXPLAIN_REASON_NOT_SUBSCRIBED" and "EXPLAIN_REASON_" give "not subscribed".
export const words = (name, prefix = "") => name.replace(prefix, "").replaceAll("_", " ").toLowerCase();

export const number = (value) => Number(value ?? 0).toLocaleString("en");

export function ago(time) {
  const minutes = Math.floor((Date.now() - new Date(time)) / 60_000);
  const text =
    minutes < 1 ? "just now"
    : minutes < 60 ? `${minutes} min`
    : minutes < 48 * 60 ? `${Math.floor(minutes / 60)} h`
    : time.slice(0, 10);
  return Object.assign(element("time", text), { title: time });
}
