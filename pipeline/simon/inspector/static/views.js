// Shows why a view of the whole image cannot be drawn, which a browser does not do for a broken picture.

import { element } from "./page.js";

async function explain(picture) {
  const response = await fetch(picture.src);
  if (response.ok) return;
  const problem = element("p", { className: "notice problem", role: "alert" }, await response.text());
  document.getElementById("whole-image-views").after(problem);
  picture.replaceWith(element("span", { className: "absent" }, "Failed"));
}

for (const picture of document.querySelectorAll("#whole-image-views img")) {
  picture.decode().catch(() => explain(picture));
}
