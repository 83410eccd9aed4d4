"use strict";
// Draws the grids and opens episodes. Users' text only ever becomes text nodes.
// The address names what is open, as #run-G, #run-G-T for a task or #run-G-T-E for an episode.

const MOST_CLIPS = 12;
const grids = JSON.parse(document.getElementById("grid-data").textContent);
const dialog = document.getElementById("episode");
const content = document.getElementById("episode-content");
let openedFrom = null;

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

function nameOf(task, position) {
  return `${task.name}, episode ${task.episodes[position].episode ?? position}`;
}

function clip(cell, properties) {
  const src = `data:video/mp4;base64,${cell.video}`;
  return element("video", { src, loop: true, muted: true, playsInline: true, ...properties });
}

function openEpisode(grid, task, position) {
  const cell = task.episodes[position];
  const effort = "steps" in cell ? `, after ${cell.steps} steps and ${cell.calls} calls` : "";
  const absent = cell.recorded
    ? "Its recording is left out, to keep this file small. It is in the run folder."
    : "It was not recorded. The command `manipaudit replay` films any episode of a run.";
  const parts = [
    element("h2", {}, nameOf(task, position)),
    element("p", { className: "faint" }, grid.name),
    (cell.instruction ?? task.instruction) && element("q", {}, cell.instruction ?? task.instruction),
    element("p", {}, `Outcome: ${describe(cell, grid.top)}${effort}.`),
    cell.error && element("pre", {}, cell.error),
    cell.video && clip(cell, { controls: true, autoplay: true }),
    cell.turns && element("ol", { className: "turns" }, ...cell.turns.map(showTurn)),
    !cell.video && !cell.turns && element("p", { className: "faint" }, absent),
  ];
  content.replaceChildren(...parts.filter(Boolean));
  dialog.showModal();
}

function drawTask(grid, task, id) {
  const cells = element("div", { className: "cells" });
  task.episodes.forEach((cell, position) => {
    const recorded = cell.video || cell.turns ? " recorded" : "";
    cells.append(
      element("button", {
        className: `cell ${kindOf(cell, grid.top)}${recorded}`,
        title: `${nameOf(task, position)}: ${describe(cell, grid.top)}`,
        tabIndex: -1,
        onclick: () => visit(`${id}-${position}`),
      }),
    );
  });
  const solved = task.episodes.filter((cell) => cell.score === grid.top).length;
  const count = element("b", {}, ` ${solved}/${task.episodes.length}`);
  const label = element("div", { title: task.instruction ?? "" }, task.name, count);
  return element("div", { className: "task", id }, label, cells);
}

// A grid is drawn when it is first opened, so that a large report opens at once.
function drawGrid(index) {
  const details = document.getElementById(`run-${index}`);
  if (details.querySelector(".task")) return;
  const grid = grids[index];
  grid.tasks.forEach((task, number) => details.append(drawTask(grid, task, `run-${index}-${number}`)));
  details.querySelector("button").tabIndex = 0;
}

// A grid is one tab stop, which follows the focus.
function takeTabStop(event) {
  if (!event.target.matches("button")) return;
  event.currentTarget.querySelector('button[tabindex="0"]').tabIndex = -1;
  event.target.tabIndex = 0;
}

function moveFocus(event) {
  const cell = event.target;
  if (!cell.matches("button") || event.altKey) return;
  const cells = cell.parentElement.children;
  const beside = (task) => {
    const others = task?.querySelectorAll("button") ?? [];
    return others[Math.min([...cells].indexOf(cell), others.length - 1)];
  };
  const next = {
    ArrowLeft: () => cell.previousElementSibling,
    ArrowRight: () => cell.nextElementSibling,
    ArrowUp: () => beside(cell.closest(".task").previousElementSibling),
    ArrowDown: () => beside(cell.closest(".task").nextElementSibling),
    Home: () => cells[0],
    End: () => cells[cells.length - 1],
  }[event.key];
  if (!next) return;
  event.preventDefault();
  next()?.focus();
}

// The first of each list, then the second of each, and so on.
function inTurns(lists) {
  const ranked = lists.flatMap((list) => list.map((item, turn) => ({ item, turn })));
  return ranked.sort((a, b) => a.turn - b.turn).map(({ item }) => item);
}

function drawFailures() {
  const byGrid = grids.map((grid, g) => {
    const byTask = grid.tasks.map((task, t) =>
      task.episodes.flatMap((cell, e) => (cell.video && cell.score < grid.top ? [[g, t, e]] : [])),
    );
    const first = g % byTask.length; // So that the runs do not all show the same task.
    return inTurns([...byTask.slice(first), ...byTask.slice(0, first)]);
  });
  const autoplay = !matchMedia("(prefers-reduced-motion)").matches;
  const links = inTurns(byGrid)
    .slice(0, MOST_CLIPS)
    .map(([g, t, e]) => {
      const [task, id] = [grids[g].tasks[t], `run-${g}-${t}-${e}`];
      const onclick = (event) => (event.preventDefault(), visit(id));
      const name = `${grids[g].name}: ${nameOf(task, e)}`;
      return element("a", { href: `#${id}`, onclick }, clip(task.episodes[e], { autoplay }), name);
    });
  if (!links.length) return;
  const clips = element("div", { className: "clips" }, ...links);
  document.getElementById("failures").append(element("h3", {}, "Failures to watch"), clips);
}

// An open episode is an entry in the history, so that Back closes it.
function visit(id) {
  openedFrom = document.activeElement;
  history.pushState("episode", "", `#${id}`);
  showEpisode();
}

// The numbers of the grid, the task and the episode, as far as the address names them.
function placeOf(address) {
  return address.match(/#run-(\d+)(?:-(\d+)(?:-(\d+))?)?$/)?.slice(1) ?? [];
}

function showEpisode() {
  const [g, t, e] = placeOf(location.hash);
  const task = grids[g]?.tasks[t];
  if (task?.episodes[e]) openEpisode(grids[g], task, Number(e));
  else dialog.close();
}

function showGrid() {
  const [g, t, e] = placeOf(location.hash);
  if (!grids[g] || e) return;
  const details = document.getElementById(`run-${Number(g)}`);
  details.open = true;
  drawGrid(Number(g));
  const target = details.querySelectorAll(".task")[t] ?? details;
  target.scrollIntoView();
  target.querySelector("summary, button").focus();
}

grids.forEach((grid, index) => {
  const properties = { className: "grid", id: `run-${index}`, onkeydown: moveFocus };
  const details = element("details", properties, element("summary", {}, grid.name));
  details.addEventListener("toggle", () => drawGrid(index));
  details.addEventListener("focusin", takeTabStop);
  details.open = index === 0;
  document.getElementById("grids").append(details);
});

dialog.addEventListener("close", () => {
  if (dialog.open) return;
  content.replaceChildren();
  if (history.state === "episode") history.back();
  else if (placeOf(location.hash)[2]) history.replaceState(null, "", "#episodes");
});
addEventListener("popstate", showEpisode);
// The browser moves the focus to the address's target, also when it goes back from an episode.
addEventListener("hashchange", (event) => (placeOf(event.oldURL)[2] ? openedFrom?.focus() : showGrid()));
// A link to the address that is already shown changes no hash.
addEventListener("click", (event) => event.target.hash === location.hash && setTimeout(showGrid));
drawFailures();
showEpisode();
showGrid();
