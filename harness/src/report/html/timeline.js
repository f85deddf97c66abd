// The timeline's state, and the mouse and keys that change it. Only rows in sight are drawn.
const margin = Math.max((data.end - data.start) * 0.015, 10);
const whole = { from: data.start - margin, to: data.end + margin * (data.moment ? 4 : 1) };
const view = { ...whole, width: 0 };
const chosen = { row: null, piece: null, finding: null };
const [scroller, axis] = [$("lanes"), $("axis").querySelector(".track")];
const everyLane = data.groups.flatMap((group) => group.lanes);
let rows = [];

function draw() {
  $("axis").style.width = `${scroller.clientWidth}px`;
  view.width = axis.clientWidth;
  drawAxis(axis, view);
  const first = Math.max(Math.floor(scroller.scrollTop / ROW) - 4, 0);
  const drawn = rows.slice(first, first + Math.ceil(scroller.clientHeight / ROW) + 8).map((item, index) => {
    const row = Object.assign(element("div", "row", ""), { id: `row-${first + index}`, role: "option", item });
    row.style.top = `${(first + index) * ROW}px`;
    row.setAttribute("aria-selected", item === chosen.row);
    item.lanes ? drawGroup(item, row) : drawLane(item, row, view, chosen);
    return row;
  });
  $("rows").replaceChildren(...drawn);
  scroller.setAttribute("aria-activedescendant", drawn.find((row) => row.item === chosen.row)?.id ?? "");
}

function list() {
  const words = $("filter").value.toLowerCase().split(/\s+/);
  const wanted = (lane) => (lane.trouble || !$("trouble").checked) && words.every((word) => lane.words.includes(word));
  let [shown, all] = [0, 0];
  rows = data.groups.flatMap((group) => {
    const lanes = group.lanes.filter(wanted);
    [shown, all] = [shown + lanes.length, all + group.lanes.length];
    if (!lanes.length || group.folded) return lanes.length ? [group] : [];
    // A search finds idle lanes too.
    if (words.some(Boolean) || !lanes.some((lane) => lane.fold)) return [group, ...lanes];
    return [group, ...lanes.filter((lane) => !lane.fold), group.idle, ...(group.idle.folded ? [] : group.idle.lanes)];
  });
  $("count").textContent = shown === all ? `${all} lanes` : `${shown} of ${all} lanes`;
  $("rows").style.height = `${Math.max(rows.length, 1) * ROW}px`;
  draw();
}

function show(from, to) {
  const length = Math.min(Math.max(to - from, 50), whole.to - whole.from);
  view.from = Math.min(Math.max((from + to - length) / 2, whole.from), whole.to - length);
  view.to = view.from + length;
  draw();
}

function zoom(factor, around) {
  const fixed = chosen.piece?.from ?? chosen.finding?.since;
  around ??= fixed > view.from && fixed < view.to ? fixed : (view.from + view.to) / 2;
  show(around - (around - view.from) * factor, around + (view.to - around) * factor);
}

function pan(share) {
  const shift = (view.to - view.from) * share;
  show(view.from + shift, view.to + shift);
}

function choose(row, piece) {
  if (!row) return;
  Object.assign(chosen, { row, piece });
  const top = rows.indexOf(row) * ROW;
  scroller.scrollTop = Math.min(Math.max(scroller.scrollTop, top + ROW - scroller.clientHeight), top);
  if (piece) {
    chosen.finding = null;
    $("panel").replaceChildren(element("h3", "", row.id ?? `${row.group.name}: ${row.sort} ${row.name}`));
    for (const spell of piece.spells.filter((one, index) => one.label || index === 0)) {
      const line = element("p", "", "", $("panel"));
      const end = spell.to === null ? "the end" : clock(spell.to, true);
      element("strong", "", spell.label, line);
      element("span", "dim", ` from ${clock(spell.from, true)} to ${end} (${lasted(Math.max((spell.to ?? data.end) - spell.from, 0))}) `, line);
      line.append(spell.says ?? "");
    }
    if (piece.to < view.from || piece.from > view.to) pan((piece.from - view.from) / (view.to - view.from) - 0.3);
  }
  draw();
}

// Brings a lane to the middle, whatever hides it.
function reveal(lane) {
  if (!rows.includes(lane)) {
    [$("filter").value, $("trouble").checked, lane.group.folded] = ["", false, false];
    if (lane.fold) lane.fold.folded = false;
    list();
  }
  scroller.scrollTop = (rows.indexOf(lane) + 0.5) * ROW - scroller.clientHeight / 2;
}

function jump(index) {
  const finding = data.findings[index];
  if (!finding) return;
  const lane = everyLane.find((one) => one.blamed.includes(index)) ?? everyLane.findLast((one) => one.findings.includes(index));
  chosen.finding = finding;
  if (lane) reveal(lane);
  const details = $(`finding-${index}`);
  const heading = element("h3", "", "");
  heading.append(...details.previousElementSibling.cloneNode(true).childNodes);
  $("panel").replaceChildren(heading, ...details.cloneNode(true).childNodes);
  const room = Math.max((finding.at - finding.since) * 0.15, (whole.to - whole.from) * 0.05);
  show(finding.since - room, finding.at + room);
  choose(lane, null);
  scroller.focus({ preventScroll: true });
  $("timeline").scrollIntoView();
}

function fold(group) {
  group.folded = !group.folded;
  list();
}

function stepAlong(direction) {
  const all = chosen.row?.pieces ?? [];
  const next = chosen.piece ? all[all.indexOf(chosen.piece) + direction] : all.find((piece) => piece.to >= view.from);
  if (next) choose(chosen.row, next);
}

const move = (count) => choose(rows[Math.min(Math.max(rows.indexOf(chosen.row) + count, 0), rows.length - 1)], null);
const nextFinding = (direction) => jump(Math.max(data.findings.indexOf(chosen.finding) + direction, 0) % data.findings.length);
const KEYS = {
  ArrowDown: () => move(1),
  ArrowUp: () => move(-1),
  PageDown: () => move(15),
  PageUp: () => move(-15),
  Home: () => move(-Infinity),
  End: () => move(Infinity),
  ArrowRight: (event) => (event.shiftKey ? pan(0.2) : stepAlong(1)),
  ArrowLeft: (event) => (event.shiftKey ? pan(-0.2) : stepAlong(-1)),
  Enter: () => (chosen.row?.lanes ? fold(chosen.row) : jump(chosen.row?.findings[0])),
  "+": () => zoom(0.5),
  "=": () => zoom(0.5),
  "-": () => zoom(2),
  0: () => show(whole.from, whole.to),
  n: () => nextFinding(1),
  p: () => nextFinding(-1),
  "/": () => $("filter").focus(),
};
scroller.onkeydown = (event) => {
  const action = KEYS[event.key] ?? KEYS[event.key.toLowerCase()];
  if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  action(event);
};

const timeAt = (x) => view.from + ((x - axis.getBoundingClientRect().left) / view.width) * (view.to - view.from);
$("chart").onpointerdown = (down) => {
  if (down.button !== 0 || !down.target.closest(".row")) return;
  const dragged = (event) => Math.abs(event.clientX - down.clientX) > 6 && down.target.closest(".track");
  onpointermove = (event) => {
    $("brush").hidden = !dragged(event);
    $("brush").style.left = `${Math.min(event.clientX, down.clientX) - $("chart").getBoundingClientRect().left}px`;
    $("brush").style.width = `${Math.abs(event.clientX - down.clientX)}px`;
  };
  onpointerup = onpointercancel = (event) => {
    [onpointermove, onpointerup, onpointercancel, $("brush").hidden] = [null, null, null, true];
    const item = down.target.closest(".row").item;
    if (event.type === "pointercancel") return;
    if (dragged(event)) show(...[down, event].map((end) => timeAt(end.clientX)).sort((a, b) => a - b));
    else if (down.target.dataset.finding) jump(+down.target.dataset.finding);
    else if (item?.lanes) fold(item);
    else choose(item, down.target.closest(".bar")?.piece);
  };
};
$("chart").addEventListener("wheel", (event) => {
  if (event.ctrlKey || event.metaKey) zoom(Math.exp(event.deltaY / 300), timeAt(event.clientX));
  else if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) pan(event.deltaX / view.width);
  else return;
  event.preventDefault();
}, { passive: false });

for (const link of document.querySelectorAll("a[data-finding]")) {
  link.onclick = (event) => {
    event.preventDefault();
    jump(+link.dataset.finding);
  };
}
// An object on a chain leads to its lane. The panel shows copies, so the page itself listens.
const laneOf = new Map(everyLane.map((lane) => [lane.id, lane]));
for (const name of document.querySelectorAll("[data-lane]")) {
  if (!laneOf.has(name.dataset.lane)) continue;
  const link = Object.assign(document.createElement("a"), { href: "#timeline", title: "Show it on the timeline" });
  name.replaceWith(link);
  link.append(name);
}
document.addEventListener("click", (event) => {
  const lane = laneOf.get(event.target.closest("a")?.querySelector("[data-lane]")?.dataset.lane ?? null);
  if (!lane) return;
  event.preventDefault();
  reveal(lane);
  choose(lane, lane.pieces.findLast((piece) => piece.tone in MARKS) ?? lane.pieces.at(-1));
  scroller.focus({ preventScroll: true });
  $("timeline").scrollIntoView();
});
$("filter").oninput = $("trouble").onchange = list;
$("zoom-in").onclick = KEYS["+"];
$("zoom-out").onclick = KEYS["-"];
$("reset").onclick = KEYS[0];
scroller.onscroll = onresize = draw;
$("timeline").hidden = !data.groups.length;
list();
