// Changes only what differs, so that focus, a selection, typed text and a click under way all survive.
// Whatever can move or go has an id, so that no link turns into another under the reader's hand.
function update(old, next) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.data !== next.data) old.data = next.data;
    return;
  }
  for (const name of new Set([...old.getAttributeNames(), ...next.getAttributeNames()])) {
    const value = next.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  const key = (node) => `${node.nodeName} ${node.id ?? ""}`;
  const unused = new Map();
  for (const child of old.childNodes) unused.set(key(child), [...(unused.get(key(child)) ?? []), child]);
  const children = [...next.childNodes].map((child) => {
    const kept = unused.get(key(child))?.shift();
    if (kept) update(kept, child);
    return kept ?? child;
  });
  for (const gone of [...unused.values()].flat()) gone.remove();
  children.forEach((child, place) => {
    if (old.childNodes[place] !== child) old.insertBefore(child, old.childNodes[place] ?? null);
  });
}

async function refresh() {
  const reply = await fetch(location.href, { cache: "no-store", signal: AbortSignal.timeout(8000) });
  const fresh = new DOMParser().parseFromString(await reply.text(), "text/html");
  if (reply.status >= 500 || !fresh.getElementById("as-of")) throw new Error(reply.statusText);
  const focused = document.activeElement;
  for (const part of ["main", "#as-of"]) update(document.querySelector(part), fresh.querySelector(part));
  // A row that is moved loses the focus.
  if (focused !== document.activeElement && focused.isConnected) focused.focus({ preventScroll: true });
}

async function keepFresh() {
  if (!document.hidden) {
    const warning = await refresh().then(
      () => "",
      () => "Cannot refresh, so this may be out of date. Trying again.",
    );
    const stale = document.getElementById("stale");
    if (stale.textContent !== warning) stale.textContent = warning;
  }
  setTimeout(keepFresh, 5000);
}

// The server has already done this for a browser that says that it is one.
const address = new URL(location.href);
const secrets = [...address.searchParams.keys()].filter((name) => /^(code|pass)$/i.test(name));
secrets.forEach((name) => address.searchParams.delete(name));
if (secrets.length) history.replaceState(null, "", address);

if (document.querySelector("main").dataset.status !== "401") setTimeout(keepFresh, 5000);
