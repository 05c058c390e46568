// This holds what every page shares.

const SIDE = Number(document.body.dataset.side);

/** Names go in as text nodes, and never as HTML. */
export function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

export function withQuery(address, values) {
  const url = new URL(address, location);
  for (const [name, value] of Object.entries(values)) {
    if (value === null) url.searchParams.delete(name);
    else url.searchParams.set(name, value);
  }
  return url;
}

// The cookie now stands for the token, which should not get into bookmarks or screenshots.
if (new URLSearchParams(location.search).has("token")) {
  history.replaceState(null, "", withQuery(location, { token: null }));
}

/** A mark to lay over a picture. Without a number it is a ring, which hides nothing. */
export function fixationMark([x, y], number = "") {
  const mark = element("span", { className: number ? "fixation" : "fixation ring" }, number);
  mark.style.setProperty("--x", (x + 0.5) / SIDE);
  mark.style.setProperty("--y", (y + 0.5) / SIDE);
  return mark;
}

export const numberedMarks = (fixations) => fixations.map((point, index) => fixationMark(point, index + 1));

for (const figure of document.querySelectorAll("[data-fixations]")) {
  figure.append(...numberedMarks(JSON.parse(figure.dataset.fixations)));
}

for (const select of document.querySelectorAll("select[data-query]")) {
  const { query, forgets } = select.dataset;
  select.autocomplete = "off"; // Otherwise going back shows the later choice over the earlier page.
  select.onchange = () => location.assign(withQuery(location, { [forgets]: null, [query]: select.value }));
}

// An open page must not go on showing the results of earlier settings.
setInterval(async () => {
  const response = await fetch("/revision").catch(() => null);
  // A refusal comes from a later inspector on this port, which has another token.
  const revision = response && response.status !== 403 ? await response.text() : null;
  document.body.classList.toggle("stopped", revision === null);
  if (revision && revision !== document.body.dataset.revision) location.reload();
}, 1000);
