// The controls, and the drawing of the whole page.

import { drawAccount } from "./account.js";
import { drawAccounts } from "./accounts.js";
import { asSpan } from "./clock.js";
import { columnDot } from "./colours.js";
import { report } from "./data.js";
import { element, keepingFocus, nameTag, part } from "./dom.js";
import { drawGpuChart } from "./gpu_chart.js";
import { drawOverTime } from "./over_time.js";
import { drawOverview } from "./overview.js";
import { drawServices } from "./services.js";
import { hideTip } from "./tip.js";
import { changeView, resetZoom, shownTime, timeAround, view, viewChanges } from "./view.js";
import { drawWaits } from "./waits.js";

/** @import { Column } from "./data.js" */

/**
 * Shows or hides a column's charts. The last one stays.
 * @param {Column} column
 */
function columnButton(column) {
  const button = element("button", "", columnDot(column), nameTag(column.label));
  button.onclick = () => {
    const columns = report.columns.filter(
      (other) => view.columns.includes(other) !== (other === column),
    );
    if (columns.length > 0) changeView({ columns });
  };
  return button;
}

/**
 * @param {number} shift In lengths of the time that is shown.
 * @param {number} factor
 */
function moveTime(shift, factor) {
  const [from, to] = shownTime();
  changeView({ time: timeAround((from + to) / 2 + shift * (to - from), factor * (to - from)) });
}

const columnButtons = report.columns.map(columnButton);
let drawnWidth = 0;

function drawCharts() {
  drawnWidth = document.body.clientWidth;
  hideTip();
  columnButtons.forEach((button, at) => {
    button.setAttribute("aria-pressed", String(view.columns.includes(report.columns[at])));
  });
  part("#range").textContent = asSpan(shownTime());
  part("#reset").toggleAttribute("disabled", !view.time && !view.gpus);
  for (const button of ["#earlier", "#later", "#farther"])
    part(button).toggleAttribute("disabled", !view.time);
  drawGpuChart();
  drawAccounts();
  drawAccount();
  drawServices();
  drawWaits();
  drawOverTime();
  for (const link of document.querySelectorAll("#contents a"))
    link.toggleAttribute("hidden", part(link.getAttribute("href") ?? "").hidden);
  // What is scrolled to must not end up under the controls.
  const covered = [part("nav"), part("#zoom")].map((own) => own.offsetHeight);
  document.documentElement.style.scrollPaddingTop = `${Math.max(...covered) + 8}px`;
}

if (columnButtons.length > 1) part("#picker").append("Charts of", ...columnButtons);
if (columnButtons.length > 2) {
  const all = element("button", "", "All");
  all.onclick = () => changeView({ columns: report.columns });
  part("#picker").append(all);
}
part("#earlier").onclick = () => moveTime(-0.5, 1);
part("#later").onclick = () => moveTime(0.5, 1);
part("#closer").onclick = () => moveTime(0, 0.5);
part("#farther").onclick = () => moveTime(0, 2);
part("#reset").onclick = resetZoom;
part("#stacked").onchange = () => changeView({ stacked: !view.stacked });
viewChanges.addEventListener("change", () => keepingFocus(drawCharts));
window.addEventListener("resize", () => {
  if (document.body.clientWidth !== drawnWidth) keepingFocus(drawCharts);
});

drawOverview();
if (report.columns.some((column) => column.end > 0)) drawCharts();
else for (const unused of ["#charts", "#contents"]) part(unused).hidden = true;
