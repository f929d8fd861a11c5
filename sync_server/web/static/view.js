// Keeps the page level with the record, and sends forms, by fetching the page again and changing what differs.
// Pages work without it. It never touches a form that holds something typed.

const byId = (id) => document.getElementById(id);
const QUIET_MS = 500; // between two refreshes
const DONE_MS = 5000;
const TICK_MS = 60_000; // ages and claims run out with no write

const TYPED = "textarea, input:not([type])";

// After a refusal, what was typed comes back as the fields' defaults.
function isEdited(form) {
  return Boolean(form.hasAttribute("data-refused") && form.querySelector(TYPED)) || [...form.elements].some((field) => {
    if (field.type === "radio") return field.checked !== field.defaultChecked;
    if (field.options) return field.selectedIndex !== Math.max(0, [...field.options].findIndex((one) => one.defaultSelected));
    return "defaultValue" in field && field.value !== field.defaultValue.replace(/\r\n?/g, "\n");
  });
}

const holdsText = (form) => isEdited(form) && [...form.querySelectorAll(TYPED)].some((one) => one.value.trim());
const formsIn = (node) => node.matches?.("form") ? [node] : [...(node.querySelectorAll?.("form") ?? [])];
const keyOf = (node) => node.getAttribute?.("id") ?? null; // a form's own `id` can be one of its fields

// `sent` is a form that was just refused: the server has echoed its text, so it may change.
function morph(old, fresh, sent) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  if (old.nodeName === "FORM" && old !== sent && isEdited(old)) {
    if (old.elements.csrf) old.elements.csrf.value = fresh.elements.csrf.value; // it changes with a new login
    return;
  }
  if (old.isEqualNode(fresh) || old.matches(".menu[open]")) return;
  for (const { name } of [...old.attributes]) {
    if (!fresh.hasAttribute(name) && name !== "open") old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  const likeness = (node) => `${node.nodeName}#${keyOf(node)}`;
  const unmatched = new Map();
  for (const node of old.childNodes) {
    unmatched.get(likeness(node))?.push(node) ?? unmatched.set(likeness(node), [node]);
  }
  const pairs = [...fresh.childNodes].map((node) => [unmatched.get(likeness(node))?.shift(), node]);
  const kept = new Set();
  for (const node of [...unmatched.values()].flat()) {
    if (formsIn(node).some(holdsText)) {
      node.classList.add("gone");
      kept.add(node);
    } else if (node.role === "alert" && old !== sent) kept.add(node);
    else node.remove();
  }
  let place = old.firstChild;
  for (const [match, node] of pairs) {
    // Moving a field would interrupt typing, so text in the way is moved around it.
    while (place && place !== match && (kept.has(place) || (match?.nodeType === Node.ELEMENT_NODE && place.nodeType === Node.TEXT_NODE))) place = place.nextSibling;
    if (match && match === place) place = place.nextSibling;
    else old.insertBefore(match ?? node, place);
    if (match) morph(match, node, sent);
  }
}

function show(page, sent) {
  const focused = document.activeElement;
  morph(byId("app"), page.getElementById("app"), sent);
  document.title = page.title;
  if (document.activeElement !== focused) (focused.isConnected ? focused : byId(keyOf(focused)))?.focus();
}

function tell(id, text) {
  byId(id).textContent = text;
  byId(id).hidden = !text;
}

async function load(url, options) {
  const response = await fetch(url, options);
  return { response, page: new DOMParser().parseFromString(await response.text(), "text/html") };
}

const whyNot = (page) => page.querySelector(".problem")?.textContent
  ?? (page.querySelector("[type=password]") ? "You are logged out. Log in again in another tab." : "The server could not answer.");

// Refreshes and forms take turns, so an older page never replaces a newer one.
let turn = Promise.resolve();
const inTurn = (work) => (turn = turn.then(work).catch(console.error));

async function refresh() {
  try {
    const { page } = await load(location.href, { signal: AbortSignal.timeout(20_000) });
    const isOurs = page.getElementById("app");
    if (isOurs) show(page);
    tell("link", isOurs ? "" : whyNot(page));
  } catch {
    tell("link", "Not connected, so this page may be out of date. Trying again…");
  }
}

let heard = byId("app").dataset.version;
let isOwed = false;
let isRefreshing = false;

async function soon() {
  isOwed = true;
  if (isRefreshing) return;
  isRefreshing = true;
  while (isOwed) {
    isOwed = false;
    await inTurn(refresh);
    await new Promise((resume) => setTimeout(resume, QUIET_MS));
  }
  isRefreshing = false;
}

// A browser has six connections to a host, so only a tab in view holds a stream.
let stream;
function listen() {
  stream?.close();
  if (document.hidden) return;
  stream = new EventSource(byId("app").dataset.events);
  stream.onmessage = ({ data }) => {
    if (data !== heard || !byId("link").hidden) soon();
    heard = data;
  };
  stream.onerror = ({ target }) => {
    target.close();
    setTimeout(() => { if (target === stream) { soon(); listen(); } }, 2000);
  };
}

// `done` is what to say where success leaves nothing to see.
async function send(form, body, done) {
  const { response, page } = await load(form.getAttribute("action"), { method: "POST", body });
  if (!page.getElementById("app")) return tell("toast", `Not sent. ${whyNot(page)}`);
  tell("toast", page.getElementById("toast").textContent);
  if (!response.redirected) {
    show(page, form);
    form.querySelector("[role=alert]")?.scrollIntoView({ block: "nearest" });
    return form.querySelector("[aria-invalid]")?.focus();
  }
  form.removeAttribute("data-refused");
  form.querySelector("[role=alert]")?.remove();
  form.reset();
  if (done) {
    tell("done", done);
    setTimeout(() => tell("done", ""), DONE_MS);
  }
  if (response.url === new URL(form.getAttribute("action"), location).href) show(page);
  else location.assign(response.url);
}

const sending = new WeakSet();
document.addEventListener("submit", (event) => {
  const form = event.target;
  if (form.method !== "post" || form.hasAttribute("data-plain")) return;
  event.preventDefault();
  const question = event.submitter?.dataset.confirm;
  if (sending.has(form) || (question && !confirm(question))) return;
  const body = new URLSearchParams(new FormData(form, event.submitter));
  const lock = (isLocked) => {
    sending[isLocked ? "add" : "delete"](form);
    for (const field of form.querySelectorAll("textarea, input")) field.readOnly = isLocked;
  };
  const menu = event.submitter?.closest(".menu");
  menu?.querySelector("summary").focus();
  menu?.removeAttribute("open");
  lock(true);
  inTurn(() => send(form, body, event.submitter?.dataset.done)
    .catch(() => tell("toast", "The server did not answer, so this may not have been sent. What you typed is still here."))
    .finally(() => lock(false)));
});

addEventListener("beforeunload", (event) => {
  if ([...document.forms].some((form) => form.method === "post" && holdsText(form))) event.preventDefault();
});
document.addEventListener("visibilitychange", listen);
byId("toast").addEventListener("click", () => tell("toast", ""));
setInterval(soon, TICK_MS);
listen();
