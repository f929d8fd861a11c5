// Keyboard shortcuts, menus, and dragging cards. Each only presses something that the page already has.

const all = (selector, within = document) => [...(within?.querySelectorAll(selector) ?? [])];
const ARROWS = { ArrowDown: "j", ArrowUp: "k", ArrowLeft: "h", ArrowRight: "l" };

function step(options, by) {
  const at = options.indexOf(document.activeElement);
  options[at < 0 ? 0 : at + by]?.focus();
}

function move(card, column) {
  const form = document.getElementById("move");
  if (!card || !column || column.contains(card)) return;
  form.elements.key.value = card.dataset.card;
  form.elements.state.value = column.dataset.state;
  form.requestSubmit();
}

function cross(column, by, carries) {
  const columns = all(".column");
  const at = columns.indexOf(column);
  if (carries) return move(document.activeElement.closest("[data-card]"), columns[at + by]);
  const beyond = by > 0 ? columns.slice(at + 1) : columns.slice(0, at).reverse();
  const rows = beyond.map((one) => all("[data-row]", one)).find((some) => some.length);
  rows?.[Math.min(rows.length - 1, Math.max(0, all("[data-row]", column).indexOf(document.activeElement)))].focus();
}

function closeMenus(unless) {
  for (const menu of all(".menu[open]")) {
    if (menu.contains(unless)) continue;
    if (menu.contains(document.activeElement)) menu.querySelector("summary").focus();
    menu.open = false;
  }
}

let previous = "";
document.addEventListener("keydown", (event) => {
  const { target } = event;
  const isTyping = target.matches("input, textarea, select");
  if (target.matches(".choices input") && ["Enter", "ArrowDown"].includes(event.key)) {
    event.preventDefault();
    return target.parentNode.querySelector("a:not([hidden])")?.[event.key === "Enter" ? "click" : "focus"]();
  }
  if (event.key === "Enter" && (event.ctrlKey || event.metaKey) && isTyping) {
    event.preventDefault();
    return target.form.requestSubmit(target.form.querySelector("button"));
  }
  if (event.key === "Escape") {
    closeMenus(null);
    document.getElementById("toast").hidden = true;
    return isTyping && target.blur();
  }
  if (isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
  const menu = target.closest(".menu[open]");
  const column = target.closest(".column");
  const key = ((menu || target.matches("[data-row]")) && ARROWS[event.key]) || event.key.toLowerCase();
  const named = all("[data-key]").find((one) => one.dataset.key === (previous === "g" ? `g${key}` : key));
  previous = key;
  if (named) {
    named.focus();
    named.click();
  } else if (key === "j" || key === "k") {
    step(menu ? all(".choices :is(a, button):not([hidden])", menu) : all("[data-row]", column ?? document), key === "j" ? 1 : -1);
  } else if (column && (key === "h" || key === "l")) cross(column, key === "l" ? 1 : -1, event.shiftKey);
  else if (key === "r") (target.closest("article")?.querySelector("textarea") ?? document.querySelector("textarea"))?.focus();
  else if (key === "/") document.getElementById("q").select();
  else if (key === "?") document.getElementById("keys").togglePopover();
  else return;
  event.preventDefault();
});

for (const name of ["pointerdown", "focusin"]) document.addEventListener(name, ({ target }) => closeMenus(target));
document.addEventListener("toggle", ({ target }) => target.open && target.querySelector(".choices input")?.focus(), true);
document.addEventListener("input", ({ target }) => {
  const typed = target.value.toLowerCase();
  for (const option of all("a", target.closest(".choices"))) option.hidden = !option.text.toLowerCase().includes(typed);
});

let dragged = null;
function aim(column) {
  for (const one of all(".column")) one.classList.toggle("aimed", one === column);
}
document.addEventListener("dragstart", ({ target }) => { dragged = target.closest?.("[data-card]"); });
document.addEventListener("dragend", () => { dragged = null; aim(null); });
document.addEventListener("dragover", (event) => {
  const column = dragged && event.target.closest(".column");
  aim(column);
  if (column) event.preventDefault();
});
document.addEventListener("drop", (event) => {
  if (!dragged) return;
  event.preventDefault();
  move(dragged, event.target.closest(".column"));
});

// On a phone the sections scroll sideways.
const here = document.querySelector("#side [aria-current=page]");
if (here) here.parentNode.scrollLeft = here.offsetLeft - innerWidth / 3;
