// Sorts and filters every image, and keeps only the tiles near the window in the document.

import { element, withQuery } from "./page.js";

const TILE = { width: 148, height: 204 }; // with the gaps
const SPARE_ROWS = 1;

const table = JSON.parse(document.getElementById("table").textContent);
const form = document.getElementById("filters");
const gallery = document.getElementById("gallery");
const tiles = document.getElementById("tiles");
const inputs = [...form.querySelectorAll("[name]")];
const fileName = (row) => table.image[row].split("/").pop();
const plain = (text) => text.toLowerCase().replaceAll("_", " ");
const searchable = table.concept.map((concept, row) => plain(`${concept}\n${fileName(row)}`));
let rows = []; // those of the table that pass the filters, in their order
let drawn = new Map(); // the tile of each row that is in the document

/** Return the rows of the table that pass every filter. */
function matchingRows(filters) {
  const search = plain(filters.search.trim());
  const tests = [(row) => searchable[row].includes(search)];
  for (const name of ["split", "empty"]) {
    if (filters[name]) tests.push((row) => String(table[name][row]) === filters[name]);
  }
  for (const name of ["offset", "area", "rank"]) {
    const values = table[name];
    const least = filters[`${name}_min`];
    const most = filters[`${name}_max`];
    if (least) tests.push((row) => values[row] !== null && values[row] >= Number(least));
    if (most) tests.push((row) => values[row] !== null && values[row] <= Number(most));
  }
  return [...table.image.keys()].filter((row) => tests.every((test) => test(row)));
}

/** Compare two values for sorting. Images without a value come last in both directions. */
function compare(a, b, descending) {
  if (a === b) return 0;
  if (a === null) return 1;
  if (b === null) return -1;
  const ascending = a < b ? -1 : 1;
  return descending ? -ascending : ascending;
}

/** Show the images that the form asks for, and return the form's values. */
function applyFilters() {
  const filters = Object.fromEntries(new FormData(form));
  const sortValues = table[filters.sort] ?? [...table.image.keys()];
  rows = matchingRows(filters).sort((a, b) => compare(sortValues[a], sortValues[b], filters.descending));

  const shown = rows.length.toLocaleString("en");
  const total = table.image.length.toLocaleString("en");
  document.getElementById("count").value = `${shown} of ${total} images`;
  draw();
  return filters;
}

function tile(row) {
  const [image, offset, area, rank] = ["image", "offset", "area", "rank"].map((name) => table[name][row]);
  const { page, thumbnail } = gallery.dataset;
  const foreground = table.empty[row] ? "empty matte" : `area ${area?.toFixed(area < 10 ? 1 : 0)}%`;
  const picture = thumbnail
    ? element("img", { src: withQuery(thumbnail, { image }), alt: "" })
    : element("span", { className: "absent" });
  return element(
    "a",
    { href: withQuery(page, { image }), title: image },
    picture,
    element("b", {}, table.concept[row] || fileName(row)),
    element("small", {}, offset === null ? "" : `offset ${offset.toFixed(0)} · ${foreground}`),
    element("small", {}, rank === null ? "" : `rank ${Number(rank.toFixed(1))}`),
  );
}

function draw() {
  const columns = Math.max(1, Math.floor(gallery.clientWidth / TILE.width));
  gallery.style.height = `${Math.ceil(rows.length / columns) * TILE.height}px`;
  const above = -gallery.getBoundingClientRect().top;
  const first = Math.max(0, Math.floor(above / TILE.height) - SPARE_ROWS);
  const last = Math.ceil((above + innerHeight) / TILE.height) + SPARE_ROWS;
  const nearRows = rows.slice(first * columns, last * columns);
  const wanted = new Map(nearRows.map((row) => [row, drawn.get(row) ?? tile(row)]));
  for (const [row, gone] of drawn) {
    if (wanted.has(row)) continue;
    gone.firstChild.removeAttribute("src"); // This cancels its request.
    gone.remove();
  }
  // A tile that is already in place stays, and so keeps the keyboard's focus.
  [...wanted.values()].forEach((node, place) => {
    if (tiles.children[place] !== node) tiles.insertBefore(node, tiles.children[place] ?? null);
  });
  tiles.style.grid = `auto-flow ${TILE.height}px / repeat(${columns}, 1fr)`;
  tiles.style.translate = `0 ${first * TILE.height}px`;
  drawn = wanted;
}

// The address holds the filters, so that they outlast a reload and a visit to an image.
for (const input of inputs) {
  const value = new URLSearchParams(location.search).get(input.name);
  if (input.type === "checkbox") input.checked = value !== null;
  else input.value = value ?? "";
}
form.oninput = () => {
  scrollTo(0, 0);
  const filters = applyFilters();
  const values = Object.fromEntries(inputs.map(({ name }) => [name, filters[name] || null]));
  history.replaceState(null, "", withQuery(location, values));
};
form.onsubmit = (event) => event.preventDefault();
addEventListener("scroll", draw);
addEventListener("resize", draw);
applyFilters();
