// The controls, and the drawing of the whole page.

import { drawAccounts } from "./accounts.js";
import { columnDot } from "./colours.js";
import { report } from "./data.js";
import { element, nameTag, part } from "./dom.js";
import { asTime } from "./format.js";
import { drawGpuChart } from "./gpu_chart.js";
import { drawOverTime } from "./over_time.js";
import { drawOverview } from "./overview.js";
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
  part("#tooltip").hidden = true;
  columnButtons.forEach((button, at) => {
    button.setAttribute("aria-pressed", String(view.columns.includes(report.columns[at])));
  });
  part("#range").textContent = shownTime()
    .map((time) => asTime(time, 3))
    .join(" to ");
  part("#reset").toggleAttribute("disabled", !view.time && !view.gpus);
  for (const button of ["#earlier", "#later", "#farther"])
    part(button).toggleAttribute("disabled", !view.time);
  drawGpuChart();
  drawAccounts();
  drawWaits();
  drawOverTime();
}

if (columnButtons.length > 1) part("#picker").append("Charts of", ...columnButtons);
part("#earlier").onclick = () => moveTime(-0.5, 1);
part("#later").onclick = () => moveTime(0.5, 1);
part("#closer").onclick = () => moveTime(0, 0.5);
part("#farther").onclick = () => moveTime(0, 2);
part("#reset").onclick = resetZoom;
part("#stacked").onchange = () => changeView({ stacked: !view.stacked });
part("#all-accounts").onclick = () => changeView({ allAccounts: true });
viewChanges.addEventListener("change", drawCharts);
window.addEventListener("resize", () => {
  if (document.body.clientWidth !== drawnWidth) drawCharts();
});

drawOverview();
if (report.columns.some((column) => column.end > 0)) drawCharts();
else part("#charts").hidden = true;
