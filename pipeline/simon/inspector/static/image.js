// The sliders. The server draws, with the pipeline's own functions.

import { element, fixationMark, numberedMarks, withQuery } from "./page.js";

const [form, figure, views, measures, preview] = ["sliders", "fixations", "views", "measures", "preview"].map(
  (id) => document.getElementById(id),
);
// Only sliders that were moved are sent, since a slider rounds its setting to a step.
let moved = {};
let isDrawing = false;

function squares(bitmap) {
  const side = bitmap.height;
  return Array.from({ length: bitmap.width / side }, (_, n) => {
    const canvas = element("canvas", { width: side, height: side });
    canvas.getContext("2d").drawImage(bitmap, -n * side, 0);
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
    ...pictures.map((view, n) =>
      element("figure", {}, view, fixationMark(drawing.fixations[n]), element("figcaption", {}, `View ${n + 1}`)),
    ),
  );
  const foregroundText = drawing.area ? `foreground ${drawing.area.toFixed(1)}%` : "no foreground";
  measures.textContent = `Offset ${drawing.offset.toFixed(1)} px, ${foregroundText}`;
  preview.hidden = !Object.keys(settings).length;
}

/** One request at a time, and then one more for wherever the sliders have got to. */
async function redraw() {
  if (isDrawing) return;
  isDrawing = true;
  for (let settings; settings !== moved; ) {
    await draw((settings = moved)).catch((error) => (measures.textContent = error.message));
  }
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
