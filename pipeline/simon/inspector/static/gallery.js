// Sorts and filters every image, and keeps only the tiles near the window in the document.

import { element, withQuery } from "./page.js";

const TILE = { width: 148, height: 204 }; // with the gaps
const SPARE_ROWS = 1;

const table = JSON.parse(document.getElementById("table").textContent);
const [form, gallery, tiles] = ["filters", "gallery", "tiles"].map((id) => document.getElementById(id));
const inputs = [...form.querySelectorAll("[name]")];
const fileName = (row) => table.image[row].split("/").pop();
const plain = (text) => text.toLowerCase().replaceAll("_", " ");
const searchable = table.concept.map((concept, row) => plain(`${concept}\n${fileName(row)}`));
let rows = [];
let drawn = new Map();

function select() {
  const given = Object.fromEntries(new FormData(form));
  const search = plain(given.search.trim());
  const tests = [(row) => searchable[row].includes(search)];
  for (const name of ["split", "empty"]) {
    if (given[name]) tests.push((row) => String(table[name][row]) === given[name]);
  }
  for (const name of ["offset", "area", "rank"]) {
    const [values, least, most] = [table[name], given[`${name}_min`], given[`${name}_max`]];
    if (least) tests.push((row) => values[row] !== null && values[row] >= Number(least));
    if (most) tests.push((row) => values[row] !== null && values[row] <= Number(most));
  }
  rows = [...table.image.keys()].filter((row) => tests.every((test) => test(row)));

  const [key, sign] = [table[given.sort] ?? [...table.image.keys()], given.descending ? -1 : 1];
  // Images without a value come last in both directions.
  rows.sort((a, b) => (key[a] === null) - (key[b] === null) || sign * ((key[a] > key[b]) - (key[a] < key[b])));

  const [some, all] = [rows, table.image].map(({ length }) => length.toLocaleString("en"));
  document.getElementById("count").value = `${some} of ${all} images`;
  draw();
  return given;
}

function tile(row) {
  const [image, offset, area, rank] = ["image", "offset", "area", "rank"].map((name) => table[name][row]);
  const { page, thumbnail } = gallery.dataset;
  const foreground = table.empty[row] ? "empty matte" : `area ${area?.toFixed(area < 10 ? 1 : 0)}%`;
  return element(
    "a",
    { href: withQuery(page, { image }), title: image },
    thumbnail ? element("img", { src: withQuery(thumbnail, { image }), alt: "" }) : element("span", { className: "absent" }),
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
  const wanted = new Map(rows.slice(first * columns, last * columns).map((row) => [row, drawn.get(row) ?? tile(row)]));
  for (const [row, gone] of drawn) {
    if (wanted.has(row)) continue;
    gone.firstChild.removeAttribute("src"); // cancels its request
    gone.remove();
  }
  // A tile that is already in place stays, and so keeps the keyboard's focus.
  [...wanted.values()].forEach((each, place) => {
    if (tiles.children[place] !== each) tiles.insertBefore(each, tiles.children[place] ?? null);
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
  const given = select();
  const values = Object.fromEntries(inputs.map(({ name }) => [name, given[name] || null]));
  history.replaceState(null, "", withQuery(location, values));
};
form.onsubmit = (event) => event.preventDefault();
addEventListener("scroll", draw);
addEventListener("resize", draw);
select();
