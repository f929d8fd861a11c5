// On plain HTTP, a login's cookie is kept to a random path: the root. Unlike a cookie, storage belongs to one port,
// so the root is remembered there. It outlasts an expired login, so that open tabs carry on after the next one.

const { root, next } = document.forms[0].elements;

// Logging out leads to this page under the root.
if (!localStorage.gearsRoot || location.pathname === `${localStorage.gearsRoot}/login`) {
  const bytes = [...crypto.getRandomValues(new Uint8Array(16))];
  localStorage.gearsRoot = `/b/${bytes.map((byte) => byte.toString(16).padStart(2, "0")).join("")}`;
}
root.value = localStorage.gearsRoot;

// The login page redirects a browser that is logged in.
const { type } = await fetch(`${root.value}/login`, { redirect: "manual" });
if (type === "opaqueredirect") location.replace(root.value + next.value + location.hash);
