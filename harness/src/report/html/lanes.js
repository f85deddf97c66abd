// Turns the report's data into rows, and one row into elements. Text only ever goes in as text.
"use strict";
const $ = (id) => document.getElementById(id);
const data = JSON.parse($("data").textContent);
const ROW = 22;
const TONES = ["plain", "busy", "warning", "bad"];
const MARKS = { warning: "! ", bad: "✕ " };

function element(tag, className, text, parent) {
  const made = Object.assign(document.createElement(tag), { className, textContent: text });
  parent?.append(made);
  return made;
}

// Spells overlap. A piece is a stretch in which the same ones hold, the worst first.
function pieces(spells) {
  const edges = [...new Set(spells.flatMap((spell) => [spell.from, spell.to ?? Infinity]))].sort((a, b) => a - b);
  const stretches = edges.slice(1).map((to, index) => {
    const from = edges[index];
    return { from, to, spells: spells.filter((spell) => spell.from <= from && (spell.to ?? Infinity) >= to) };
  });
  const instants = spells.filter((spell) => spell.from === spell.to).map((spell) => ({ from: spell.from, to: spell.to, spells: [spell] }));
  const all = [...stretches, ...instants].filter((piece) => piece.spells.length);
  for (const piece of all) {
    piece.spells.sort((a, b) => TONES.indexOf(b.tone) - TONES.indexOf(a.tone));
    piece.tone = piece.spells[0].tone;
    piece.label = (MARKS[piece.tone] ?? "") + piece.spells.map((spell) => spell.label).filter(Boolean).join(" · ");
    piece.open = piece.to === Infinity;
    piece.to = Math.min(piece.to, Math.max(data.end, piece.from));
  }
  return all.sort((a, b) => a.from - b.from || a.to - b.to);
}

const byName = new Intl.Collator("en", { numeric: true }).compare;
for (const group of data.groups) {
  const section = (lane) => ("chained" in lane ? "chain" : lane.sort);
  const sections = [...new Set(group.lanes.map(section))];
  const within = (a, b) => ("chained" in a ? a.chained - b.chained : a.sort === "step" ? 0 : byName(a.name, b.name));
  group.lanes.sort((a, b) => sections.indexOf(section(a)) - sections.indexOf(section(b)) || within(a, b));
  group.gaps = group.lanes.filter((lane) => lane.sort === "gaps").flatMap((lane) => lane.spells);
  // The row that stands for the group's idle lanes. One alone would take as much room folded.
  const idle = group.lanes.filter((lane) => lane.idle);
  group.idle = { lanes: idle.length > 1 ? idle : [], folded: true };
  for (const lane of group.idle.lanes) lane.fold = group.idle;
  for (const lane of group.lanes) {
    lane.group = group;
    lane.pieces = pieces(lane.spells);
    lane.trouble = lane.findings.length > 0 || lane.spells.some((spell) => spell.tone in MARKS);
    lane.words = [group.name, lane.sort, section(lane), lane.name, lane.id ?? "", ...new Set(lane.spells.map((spell) => spell.label))].join(" ").toLowerCase();
  }
}

function clock(time, precise) {
  const text = new Date(time).toISOString();
  const day = data.end - time > 43_200_000 ? text.slice(0, 10) + " " : "";
  return day + text.slice(11, precise ? 23 : 19);
}

function lasted(ms) {
  const units = [[86_400_000, "d"], [3_600_000, "h"], [60_000, "min"], [1000, "s"]];
  const [size, unit] = units.find(([size]) => ms >= 2 * size) ?? [1, "ms"];
  return `${+(ms / size).toFixed(1)} ${unit}`;
}

// Where a stretch of time goes in a track; nothing, if it is out of view.
function place(className, from, to, view, track) {
  if (to < view.from || from > view.to) return null;
  const share = (time) => (100 * (Math.min(Math.max(time, view.from), view.to) - view.from)) / (view.to - view.from);
  const made = element("div", className, "", track);
  made.style.left = `${share(from)}%`;
  made.style.width = `${share(to) - share(from)}%`;
  return made;
}

function idleName(lanes) {
  const counts = new Map();
  for (const lane of lanes) counts.set(lane.sort, (counts.get(lane.sort) ?? 0) + 1);
  return `${lanes.length} idle lanes: ${[...counts].map(([sort, count]) => `${count} ${sort}${count > 1 && !sort.endsWith("s") ? "s" : ""}`).join(", ")}`;
}

function drawGroup(group, row) {
  const name = group.name ?? idleName(group.lanes);
  row.classList.add("group", group.name === undefined ? "fold" : "cluster");
  element("div", "name", `${group.folded ? "▸" : "▾"} ${name}`, row);
  row.setAttribute("aria-label", `${name}, ${group.folded ? "folded" : "unfolded"}`);
}

function drawLane(lane, row, view, chosen) {
  const name = element("div", "name", "", row);
  element("span", "sort", lane.sort === "chain" ? "object" : lane.sort, name);
  element("span", lane.blamed.length ? "blamed" : "", lane.name, name);
  name.title = lane.id ?? lane.name;
  const track = element("div", "track", "", row);
  const pixels = view.width / (view.to - view.from);
  for (const piece of lane.pieces) {
    const bar = place(`bar ${piece.tone}`, piece.from, piece.to, view, track);
    if (!bar) continue;
    bar.classList.toggle("chosen", piece === chosen.piece);
    bar.title = [piece.label, ...piece.spells.map((spell) => spell.says)].filter(Boolean).join("\n");
    bar.piece = piece;
    const width = (Math.min(piece.to, view.to) - Math.max(piece.from, view.from)) * pixels;
    if (piece.label && width > 44) element("span", "", piece.label, bar);
    else if (piece.tone in MARKS && width > 14) element("span", "", MARKS[piece.tone], bar);
  }
  if (lane.sort !== "gaps" && lane.sort !== "probe") {
    for (const gap of lane.group.gaps) place("unseen", gap.from, gap.to ?? data.end, view, track);
  }
  for (const index of lane.findings) {
    const finding = data.findings[index];
    if (lane.sort === "findings") place(`lead ${finding.grade}`, finding.since, finding.at, view, track);
    const mark = place(`mark ${finding.grade}`, finding.at, finding.at, view, track);
    if (!mark) continue;
    mark.textContent = finding.grade === "error" ? "◆" : "◇";
    mark.title = `${finding.grade}: ${finding.rule}`;
    mark.dataset.finding = index;
  }
  if (chosen.finding) place("moment", chosen.finding.since, chosen.finding.at, view, track);
  const last = lane.pieces.findLast((piece) => piece.open);
  const missing = !["chain", "suite"].includes(lane.sort) ? "" : lane.pieces.length ? "gone" : "not seen";
  const cell = element("div", `last ${last?.tone ?? ""}`, last?.label ?? missing, row);
  cell.title = cell.textContent;
  row.setAttribute("aria-label", `${lane.group.name}, ${lane.sort} ${lane.name} ${cell.textContent}`);
}

function drawAxis(track, view) {
  const [s, m, h, d] = [1000, 60_000, 3_600_000, 86_400_000];
  const steps = [10, 50, 100, 200, 500, s, 2 * s, 5 * s, 10 * s, 30 * s, m, 2 * m, 5 * m, 10 * m, 30 * m, h, 2 * h, 6 * h, d, 2 * d, 7 * d, 30 * d];
  const least = ((view.to - view.from) * 100) / Math.max(view.width, 100);
  const step = steps.find((size) => size >= least) ?? Math.ceil(least / d) * d;
  const [first, last] = step >= d ? [0, 10] : step >= h ? [5, 16] : [11, step >= m ? 16 : step >= s ? 19 : 23];
  track.replaceChildren();
  for (let time = Math.ceil(view.from / step) * step; time <= view.to; time += step) {
    place("tick", time, time, view, track).textContent = new Date(time).toISOString().slice(first, last).replace("T", " ");
  }
}
