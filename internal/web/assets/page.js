// Keeps a page up to date, sends its forms, and loads sections when they are opened.
const main = document.getElementById("main");
const offline = document.getElementById("offline");
const parse = (html) => new DOMParser().parseFromString(html, "text/html");
const request = (address, options) => fetch(address, { signal: AbortSignal.timeout(90_000), ...options });

// morph makes old's children like fresh's, keeping every node that it can, and with
// it the focus and the selection. Nodes match by id, or else by their order.
function morph(old, fresh) {
  const wanted = new Set([...fresh.children].map((node) => node.id));
  const named = new Map();
  for (const node of [...old.children].filter((node) => node.id)) {
    if (wanted.has(node.id)) named.set(node.id, node);
    else node.remove();
  }
  let next = old.firstChild;
  for (const node of [...fresh.childNodes]) {
    const match = node.id ? named.get(node.id) : !next?.id && next?.nodeName === node.nodeName && next;
    if (!match) {
      old.insertBefore(node, next);
      continue;
    }
    // Dropping what stands before a match, unlike moving the match, leaves it focused.
    while (next && next !== match && !next.id) next = drop(next);
    if (match === next) next = next.nextSibling;
    else old.insertBefore(match, next);
    patch(match, node);
  }
  while (next) next = drop(next);
}

function drop(node) {
  const next = node.nextSibling;
  node.remove();
  return next;
}

function patch(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.data !== fresh.data) old.data = fresh.data;
    return;
  }
  // A form is the person's. One that asks something else has another id.
  if (old.matches("form")) return;
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  if (!old.dataset.src) morph(old, fresh);
}

function adopt(page) {
  const root = document.documentElement;
  const following = document.getElementById("log") && scrollY > 0 && scrollY + innerHeight >= root.scrollHeight - 2;
  document.title = page.title;
  morph(main, page.getElementById("main"));
  if (following) scrollTo(0, root.scrollHeight);
  loadOpened();
}

// Short requests, and none from a hidden tab, leave the browser's few connections free.
let version = "";
let sent = 0;
async function refresh() {
  const mine = ++sent;
  try {
    const response = await request(location.href, { headers: { "If-None-Match": version } });
    const html = await response.text();
    if (mine !== sent) return;
    offline.hidden = response.ok || response.status === 304;
    if (!response.ok) return;
    version = response.headers.get("ETag");
    adopt(parse(html));
  } catch {
    offline.hidden = false;
  }
}

async function watch() {
  if (!document.hidden && main.querySelector("[data-live]")) await refresh();
  setTimeout(watch, 1000);
}
setTimeout(watch, 1000);

// problemIn finds the page's account of a refusal. One from in front of it is plain text.
const problemIn = (html) => parse(html).querySelector(".problem") ?? html;
const unreachable = "The server did not answer. Is millrun serve still running?";

const loaded = new WeakMap();
async function load(part) {
  const source = part.dataset.src;
  if (loaded.get(part) === source) return;
  loaded.set(part, source);
  try {
    const response = await request(source);
    const html = await response.text();
    if (loaded.get(part) === source) part.replaceChildren(...(response.ok ? parse(html).body.childNodes : [problemIn(html)]));
  } catch {
    loaded.delete(part);
    part.replaceChildren(unreachable);
  }
}
const loadOpened = () => main.querySelectorAll("details[open] > [data-src]").forEach(load);
document.addEventListener("toggle", loadOpened, true);
loadOpened();

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (form.method !== "post") return;
  event.preventDefault();
  if (form.ariaBusy) return;
  const outcome = form.querySelector(".outcome");
  outcome.replaceChildren();
  form.ariaBusy = "true";
  try {
    const body = new URLSearchParams(new FormData(form, event.submitter));
    const response = await request(form.action, { method: "POST", body });
    const html = await response.text();
    if (!response.ok) {
      outcome.replaceChildren(problemIn(html));
    } else if (!form.dataset.done) {
      // It stays busy while the next page loads, or a second click would start a second run.
      addEventListener("pagehide", () => (form.ariaBusy = null), { once: true });
      return location.assign(response.url);
    } else {
      form.reset();
      outcome.replaceChildren(form.dataset.done);
      await refresh();
    }
  } catch {
    outcome.replaceChildren(unreachable);
  }
  outcome.scrollIntoView({ block: "nearest" });
  form.ariaBusy = null;
});

document.addEventListener("keydown", (event) => {
  const { key, target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey) {
    // Only where one button leaves no doubt about what is meant.
    const buttons = target.form?.querySelectorAll("button");
    if (key === "Enter" && buttons?.length === 1) buttons[0].click();
    return;
  }
  if (target.matches("input, textarea, select")) return;
  const rows = [...document.querySelectorAll("[data-row]")];
  const step = { j: 1, k: -1 }[key];
  const chosen = step ? rows[rows.indexOf(target) + step] : document.querySelector(`[data-key="${CSS.escape(key)}"]`);
  if (!chosen) return;
  event.preventDefault();
  if (step || chosen.matches("input")) chosen.focus();
  else chosen.click();
});
