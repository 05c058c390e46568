// Redraws the fixations and views when a slider moves. The server draws, with the pipeline's own functions.

import { element, fixationMark, numberedMarks, withQuery } from "./page.js";

const form = document.getElementById("sliders");
const figure = document.getElementById("fixations");
const views = document.getElementById("views");
const measures = document.getElementById("measures");
const problem = document.getElementById("drawing-problem");
const preview = document.getElementById("preview");
// Only sliders that were moved are sent, since a slider rounds its setting to a step.
let moved = {};
let isDrawing = false;

/** Cut a row of square pictures into a canvas for each. */
function squares(bitmap) {
  const side = bitmap.height;
  return Array.from({ length: bitmap.width / side }, (_, index) => {
    const canvas = element("canvas", { width: side, height: side });
    canvas.getContext("2d").drawImage(bitmap, -index * side, 0);
    return canvas;
  });
}

async function draw(settings) {
  const response = await fetch(withQuery(form.action, settings));
  if (!response.ok) throw new Error(await response.text());
  const drawing = JSON.parse(response.headers.get("Drawing"));
  const bitmap = await createImageBitmap(await response.blob());
  const [foreground, ...pictures] = squares(bitmap);
  bitmap.close();
  figure.replaceChildren(foreground, ...numberedMarks(drawing.fixations), figure.lastElementChild);
  views.replaceChildren(
    ...pictures.map((view, index) => {
      const caption = element("figcaption", {}, `View ${index + 1}`);
      return element("figure", {}, view, fixationMark(drawing.fixations[index]), caption);
    }),
  );
  const foregroundText = drawing.area ? `foreground ${drawing.area.toFixed(1)}%` : "no foreground";
  measures.textContent = `Offset ${drawing.offset.toFixed(1)} px, ${foregroundText}`;
  preview.hidden = Object.keys(settings).length === 0;
  problem.hidden = true;
}

/** Take away any earlier drawing, since it is not that of the sliders' values. */
function showFailure(message) {
  figure.replaceChildren(element("span", { className: "absent" }, "Failed"), figure.lastElementChild);
  views.replaceChildren();
  measures.textContent = "";
  problem.textContent = message;
  problem.hidden = false;
}

/** Send one request at a time, and then one more for wherever the sliders have got to. */
async function redraw() {
  if (isDrawing) return;
  isDrawing = true;
  let settings;
  do {
    settings = moved;
    try {
      await draw(settings);
    } catch (error) {
      showFailure(error.message);
    }
  } while (settings !== moved);
  isDrawing = false;
}

form.oninput = ({ target }) => {
  target.nextElementSibling.value = target.value;
  moved = { ...moved, [target.name]: target.value };
  if (Number(target.value) === Number(target.defaultValue)) delete moved[target.name];
  redraw();
};
form.onreset = () => {
  moved = {};
  redraw();
};
redraw();
