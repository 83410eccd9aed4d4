"use strict";
// Draws the grids and opens episodes. Users' text only ever becomes text nodes.

const dialog = document.getElementById("episode");
const content = document.getElementById("episode-content");

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

function kindOf(cell, top) {
  if (cell.status === "pending") return "pending";
  if (cell.status !== "ok") return "errored";
  return cell.score === top ? "solved" : cell.score ? "partly" : "failed";
}

function describe(cell, top) {
  const score = `score ${cell.score} of ${top}`;
  const kind = kindOf(cell, top);
  if (kind === "errored") return `${cell.status}, ${score}`;
  return kind === "pending" || top === 1 ? kind : score;
}

function showTurn(turn) {
  const frames = Object.entries(turn.images).map(([camera, jpeg]) =>
    element("img", { src: `data:image/jpeg;base64,${jpeg}`, alt: camera, title: camera }),
  );
  const lines = [
    element("p", {}, element("b", {}, `Step ${turn.step}. `), turn.instruction),
    turn.note && element("p", { className: "said" }, turn.note),
    turn.usage && element("p", { className: "faint" }, JSON.stringify(turn.usage)),
    element(
      "details",
      {},
      element("summary", {}, `Proprioception, and ${turn.actions.length} actions`),
      element("pre", {}, `${turn.proprioception}\n\n${turn.actions.join("\n")}`),
    ),
  ];
  return element("li", {}, ...frames, element("div", {}, ...lines));
}

function openEpisode(grid, task, cell, name) {
  const effort = "steps" in cell ? `, after ${cell.steps} steps and ${cell.calls} calls` : "";
  const source = cell.video && `data:video/mp4;base64,${cell.video}`;
  const absent = cell.recorded
    ? "Its recording is left out, to keep this file small. It is in the run folder."
    : "It was not recorded. The command `manipaudit replay` films any episode of a run.";
  const parts = [
    element("h3", {}, name),
    element("p", { className: "faint" }, grid.name),
    (cell.instruction ?? task.instruction) && element("q", {}, cell.instruction ?? task.instruction),
    element("p", {}, `Outcome: ${describe(cell, grid.top)}${effort}.`),
    cell.error && element("pre", {}, cell.error),
    source && element("video", { src: source, controls: true, autoplay: true, muted: true }),
    cell.turns && element("ol", { className: "turns" }, ...cell.turns.map(showTurn)),
    !source && !cell.turns && element("p", { className: "faint" }, absent),
  ];
  content.replaceChildren(...parts.filter(Boolean));
  dialog.showModal();
}

function drawTask(grid, task) {
  const cells = element("div", { className: "cells" });
  task.episodes.forEach((cell, position) => {
    const name = `${task.name}, episode ${cell.episode ?? position}`;
    const recorded = cell.video || cell.turns ? " recorded" : "";
    cells.append(
      element("button", {
        className: `cell ${kindOf(cell, grid.top)}${recorded}`,
        title: `${name}: ${describe(cell, grid.top)}`,
        onclick: () => openEpisode(grid, task, cell, name),
      }),
    );
  });
  const label = element("div", { title: task.instruction ?? "" }, task.name);
  return element("div", { className: "task" }, label, cells);
}

JSON.parse(document.getElementById("episodes").textContent).forEach((grid, index) => {
  const details = element("details", { className: "grid" }, element("summary", {}, grid.name));
  // A grid is drawn when it is first opened, so that a large report opens at once.
  const draw = () => grid.tasks.forEach((task) => details.append(drawTask(grid, task)));
  details.addEventListener("toggle", draw, { once: true });
  details.open = index === 0;
  document.getElementById("grids").append(details);
});

dialog.addEventListener("close", () => dialog.open || content.replaceChildren());
