// Filters and draws the data that page.py embeds. Text enters the page only as text nodes, never as markup.
"use strict";

const { sets, texts, opening } = JSON.parse(document.getElementById("data").textContent);
const lowerTexts = texts.map((text) => text.toLowerCase());
const PAGE_SIZE = 25;
const WHOLE = 1000; // shares and probabilities are stored in thousandths
const FILTERS = { search: "", word: "", pos: "", confusion: "" };
const DEFAULTS = { set: sets[0].name, ...opening, ...FILTERS, order: "", tab: "instances", page: "0" };

// The reader's choices. `wrong` and `right` are "is:" and a system's name, "any", "every", or "" for no condition.
let state;

// Building elements

const byId = (id) => document.getElementById(id);

function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter((child) => child !== null));
  return node;
}

function svgElement(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

const note = (text) => element("p", { className: "note" }, text);
const link = (text, changes) => element("button", { className: "link", onclick: () => update(changes) }, text);
const count = (value) => value.toLocaleString("en-US", { maximumFractionDigits: 1 });
// Formats a column of counts, with one decimal throughout if any is a fraction.
function countsLike(values) {
  const digits = values.every(Number.isInteger) ? 0 : 1;
  return (value) => value.toLocaleString("en-US", { minimumFractionDigits: digits, maximumFractionDigits: digits });
}
const plural = (value, noun) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;
const senseText = (key, gloss) => element("div", {}, gloss, " ", element("code", {}, key));

// A link to the list of instances, with no filters but those in `changes`.
const listLink = (text, changes) => link(text, { ...FILTERS, right: "", tab: "instances", ...changes });

// The first `textColumns` are aligned left, and the row numbered `chosen` is bold.
function table(header, rows, { textColumns = 1, chosen = -1, className = "" } = {}) {
  const cells = (tag, row) => row.map((cell, at) => element(tag, { className: at < textColumns ? "text" : "" }, cell));
  const head = element("thead", {}, element("tr", {}, ...cells("th", header)));
  const body = rows.map((row, at) => element("tr", { className: at === chosen ? "chosen" : "" }, ...cells("td", row)));
  return element("div", { className: "scroll" }, element("table", { className }, head, element("tbody", {}, ...body)));
}

// Sets a menu's options, which are [value, label] pairs. A choice that the menu lacks gives way to its first option.
function fillMenu(name, options) {
  if (!options.some(([value]) => value === state[name])) state[name] = options[0][0];
  byId(name).replaceChildren(...options.map(([value, label]) => new Option(label, value)));
  byId(name).value = state[name];
}

// Choosing instances

const choiceOf = (name) => `is:${name}`;
const systemOf = (set, choice) => set.systems.find((system) => choiceOf(system.name) === choice);
const confusionOf = (gold, sense) => `${gold.join(" ")} → ${sense}`;

// The rows of the set's senses that belong to one instance.
function senseRows(set, instance) {
  const first = set.offsets[instance];
  return Array.from({ length: set.offsets[instance + 1] - first }, (_, at) => first + at);
}

const goldRows = (set, instance) => senseRows(set, instance).filter((row) => set.isGold[row]);
const answeredRows = (set, system, instance) => senseRows(set, instance).filter((row) => system.shares[row]);
const verdictCount = (set, instance, verdict) =>
  set.systems.filter((system) => system.verdicts[instance] === verdict).length;

function verdictTest(set, choice, verdict, opposite) {
  if (choice === "") return () => true;
  if (choice === "any") return (instance) => verdictCount(set, instance, verdict) > 0;
  if (choice === "every") return (instance) => verdictCount(set, instance, opposite) === 0;
  const { verdicts } = systemOf(set, choice);
  return (instance) => verdicts[instance] === verdict;
}

function searchTest(set, query) {
  const holds = lowerTexts.map((text) => text.includes(query));
  return (instance) =>
    [set.sentence, set.id, set.word].some((column) => holds[column[instance]]) ||
    senseRows(set, instance).some((row) => holds[set.key[row]] || holds[set.gloss[row]]);
}

function confusionTest(set, system) {
  return (instance) => {
    const gold = goldRows(set, instance).map((row) => texts[set.key[row]]);
    const answers = answeredRows(set, system, instance).map((row) => texts[set.key[row]]);
    return answers.some((key) => confusionOf(gold, key) === state.confusion);
  };
}

// The highest probability that a system gives to a wrong sense that it answered.
function wrongConfidence(set, system, instance) {
  const rows = answeredRows(set, system, instance).filter((row) => !set.isGold[row]);
  return Math.max(0, ...rows.map((row) => system.probabilities[row]));
}

function chosenInstances(set, focus) {
  const tests = [verdictTest(set, state.wrong, "w", "r"), verdictTest(set, state.right, "r", "w")];
  const word = state.word.trim().toLowerCase().replaceAll(/\s+/g, "_");
  const query = state.search.trim().toLowerCase();
  if (word) tests.push((instance) => [set.word, set.lemma].some((column) => lowerTexts[column[instance]] === word));
  if (state.pos) tests.push((instance) => texts[set.pos[instance]] === state.pos);
  if (query) tests.push(searchTest(set, query));
  if (state.confusion) tests.push(confusionTest(set, focus));
  const instances = [...set.id.keys()].filter((instance) => tests.every((test) => test(instance)));
  if (!state.order) return instances;
  const weight = (instance) =>
    state.order === "confident" ? wrongConfidence(set, focus, instance) : verdictCount(set, instance, "w");
  const weights = new Map(instances.map((instance) => [instance, weight(instance)]));
  return instances.sort((a, b) => weights.get(b) - weights.get(a));
}

// The list of instances

function answerLine(className, label, sense, figures) {
  return element("div", { className }, label, element("div", { className: "figures" }, figures), sense);
}

function answerLines(set, system, instance) {
  const probability = (rows) => (rows.reduce((sum, row) => sum + system.probabilities[row], 0) / WHOLE).toFixed(2);
  const shareText = (share) =>
    system.runs > 1
      ? `${Math.round((share / WHOLE) * system.runs)} of ${system.runs} runs`
      : `weight ${(share / WHOLE).toFixed(2)}`;
  const line = (right, sense, share, figures) => {
    const mark = element("b", { className: right ? "right" : "wrong" }, right ? "✓ " : "✗ ");
    const part = share < WHOLE ? element("span", { className: "note" }, ` (${shareText(share)})`) : null;
    return answerLine("answer", element("div", { className: "system" }, mark, system.name, part), sense, figures);
  };
  const rows = answeredRows(set, system, instance).sort((a, b) => system.shares[b] - system.shares[a]);
  const lines = rows.map((row) => {
    let figures = system.probabilities ? `p ${probability([row])}` : "";
    if (figures && !set.isGold[row]) figures += `, gold ${probability(goldRows(set, instance))}`;
    return line(set.isGold[row], senseText(texts[set.key[row]], texts[set.gloss[row]]), system.shares[row], figures);
  });
  // Each share was rounded, so a shortfall within their number is no sign of a missing answer.
  const unanswered = WHOLE - rows.reduce((sum, row) => sum + system.shares[row], 0);
  if (unanswered > rows.length) lines.push(line(false, element("i", {}, "no answer"), unanswered, ""));
  return lines;
}

function card(set, instance, shown) {
  const letters = Array.from(texts[set.sentence[instance]]); // offsets count code points, as Python does
  const part = (from, to) => letters.slice(from, to).join("");
  const [start, end] = [set.start[instance], set.end[instance]];
  const [word, test] = [texts[set.word[instance]], texts[set.test[instance]]];
  const counted = set.systems.filter((system) => system.verdicts[instance] !== "-");
  const others = counted.filter((system) => !shown.includes(system));
  const lines = (systems) => systems.flatMap((system) => answerLines(set, system, instance));
  const target = element("mark", {}, part(start, end));
  const article = element(
    "article",
    {},
    element(
      "header",
      {},
      link(word, { word }),
      element("code", { className: "id" }, texts[set.id[instance]]),
      test === set.name ? null : element("span", { className: "note" }, test),
    ),
    element("p", { className: "sentence", dir: "auto" }, part(0, start), target, part(end)),
    ...goldRows(set, instance).map((row) =>
      answerLine("answer gold", element("b", {}, "gold"), senseText(texts[set.key[row]], texts[set.gloss[row]]), ""),
    ),
    ...lines(shown.filter((system) => counted.includes(system))),
  );
  if (others.length) {
    const right = others.filter((system) => system.verdicts[instance] === "r").length;
    const label = `${plural(others.length, "other system")}: ${right} right, ${others.length - right} wrong`;
    article.append(element("details", {}, element("summary", {}, label), ...lines(others)));
  }
  return article;
}

function pager(page, pages) {
  const turn = (label, to) => {
    const onclick = () => {
      update({ page: String(to) });
      byId("count").scrollIntoView({ block: "nearest" });
    };
    return element("button", { disabled: to < 0 || to >= pages, onclick }, label);
  };
  return pages > 1 ? [turn("Previous", page - 1), `${page + 1} of ${count(pages)}`, turn("Next", page + 1)] : [];
}

function drawInstances(set, focus) {
  const tags = [...new Set(set.pos)].map((number) => texts[number]).filter(Boolean);
  fillMenu("pos", [["", "all"], ...tags.sort().map((tag) => [tag, tag])]);
  const orders = [["", "as in the corpus"]];
  if (focus.probabilities) orders.push(["confident", "confident errors first"]);
  if (set.systems.length > 1) orders.push(["hard", "hardest first"]);
  fillMenu("order", orders);
  for (const name of ["search", "word"]) if (byId(name).value !== state[name]) byId(name).value = state[name];

  const instances = chosenInstances(set, focus);
  const pages = Math.ceil(instances.length / PAGE_SIZE);
  const page = Math.max(0, Math.min(Number.parseInt(state.page) || 0, pages - 1));
  const shown = [...new Set([focus, systemOf(set, state.right)])].filter(Boolean);
  const onPage = instances.slice(page * PAGE_SIZE, (page + 1) * PAGE_SIZE);
  byId("list").className = set.systems.some((system) => system.probabilities) ? "probabilities" : "";
  byId("list").replaceChildren(...onPage.map((instance) => card(set, instance, shown)));
  byId("count").replaceChildren(element("b", {}, count(instances.length)), ` of ${plural(set.id.length, "instance")}`);
  if (state.confusion) byId("count").append(", with ", element("code", {}, state.confusion));
  if (Object.keys(FILTERS).some((name) => state[name])) byId("count").append(". ", link("Clear the filters", FILTERS));
  for (const id of ["pages-above", "pages-below"]) byId(id).replaceChildren(...pager(page, pages));
}

// The summaries

function section(title, explanation, ...content) {
  return element("div", {}, element("h2", {}, title), note(explanation), ...content);
}

function systemsSection(summary, focus) {
  const errors = countsLike(summary.systems.map((each) => each.errors));
  const rows = summary.systems.map((each) => [
    link(each.system, { wrong: choiceOf(each.system), confusion: "" }),
    each.f1.toFixed(1),
    count(each.n),
    errors(each.errors),
    count(each.unanswered),
    count(each.runs),
    each.calibration ? each.calibration.ece.toFixed(1) : "–",
  ]);
  const header = ["system", "F1", "n", "errors", "unanswered", "runs", "ECE"];
  return section(
    "Systems",
    "Errors are a mean over a system's runs, and include unanswered instances. Choose a system to see its summaries.",
    table(header, rows, { chosen: summary.systems.indexOf(focus), className: "names" }),
  );
}

function wordsSection(focus) {
  const errors = countsLike(focus.words.map((each) => each.errors));
  const rows = focus.words.map((each) => [
    listLink(each.word, { wrong: choiceOf(focus.system), word: each.word }),
    count(each.n),
    errors(each.errors),
    each.points.toFixed(2),
  ]);
  const explanation = "Points are what each costs in recall.";
  return section("Words that cost most", explanation, table(["word", "n", "errors", "points"], rows));
}

function confusionsSection(focus) {
  const errors = countsLike(focus.confusions.map((each) => each.errors));
  const rows = focus.confusions.map((each) => [
    listLink(each.word, {
      wrong: choiceOf(focus.system),
      word: each.word,
      confusion: confusionOf(each.gold, each.sense),
    }),
    element("div", {}, ...each.gold.map((key, at) => senseText(key, each.gold_glosses[at]))),
    senseText(each.sense, each.gloss),
    errors(each.errors),
  ]);
  const header = ["word", "gold", "answer", "errors"];
  const content = table(header, rows, { textColumns: 3, className: "confusions" });
  return section("Commonest confusions", "Choose a word to see the instances.", content);
}

function agreementSection(summary, focus) {
  const pairs = summary.pairs.filter((pair) => pair.a === focus.system || pair.b === focus.system);
  if (!pairs.length) return null;
  const rows = pairs.map((pair) => {
    const [other, onlyThis, onlyOther] =
      pair.a === focus.system ? [pair.b, pair.only_a, pair.only_b] : [pair.a, pair.only_b, pair.only_a];
    return [
      other,
      pair.agreement.toFixed(1),
      pair.oracle.toFixed(1),
      listLink(count(onlyThis), { right: choiceOf(focus.system), wrong: choiceOf(other) }),
      listLink(count(onlyOther), { right: choiceOf(other), wrong: choiceOf(focus.system) }),
      count(pair.both_right),
      count(pair.both_wrong),
    ];
  });
  const outcomes = ["only this right", "only other right", "both right", "both wrong"];
  const header = ["other system", "% same answer", "oracle", ...outcomes];
  let explanation =
    "The oracle is the accuracy of following the better system on each instance, as a mean over its runs. " +
    "It bounds an ensemble that chooses between them.";
  if (summary.systems.length > 2 && summary.oracle) {
    const { accuracy, n } = summary.oracle;
    explanation += ` For all ${summary.systems.length} it is ${accuracy.toFixed(1)}, on ${plural(n, "instance")}.`;
  }
  return section("Agreement with other systems", explanation, table(header, rows, { className: "names" }));
}

function reliabilityDiagram(bins) {
  const x = (percent) => 46 + 2.4 * percent;
  const y = (percent) => 250 - 2.4 * percent;
  const label = (text, attributes) => svgElement("text", { "text-anchor": "middle", ...attributes }, text);
  const frame = { x: x(0), y: y(100), width: x(100) - x(0), height: y(0) - y(100) };
  const points = bins.map((bin) => [x(bin.confidence), y(bin.accuracy)]);
  return svgElement(
    "svg",
    { viewBox: "0 0 304 290", role: "img", "aria-label": "Accuracy against probability" },
    svgElement("rect", { ...frame, fill: "none", stroke: "#888" }),
    svgElement("line", { x1: x(0), y1: y(0), x2: x(100), y2: y(100), stroke: "#888", "stroke-dasharray": "4" }),
    svgElement("polyline", { points: points.join(" "), fill: "none", stroke: "#005a8c", "stroke-width": 2 }),
    ...points.map(([cx, cy]) => svgElement("circle", { cx, cy, r: 3.5, fill: "#005a8c" })),
    ...[0, 50, 100].map((tick) => label(String(tick), { x: x(tick), y: y(0) + 16 })),
    ...[0, 50, 100].map((tick) => label(String(tick), { x: x(0) - 6, y: y(tick) + 4, "text-anchor": "end" })),
    label("probability of the answer, %", { x: x(50), y: y(0) + 34 }),
    label("accuracy, %", { transform: `translate(12 ${y(50)}) rotate(-90)` }),
  );
}

function calibrationSection({ calibration }) {
  if (!calibration) return section("Calibration", "This system gives no probabilities over several senses.");
  const rows = calibration.bins.map((bin) => [
    `${bin.low}–${bin.high}`,
    count(bin.answers),
    bin.confidence.toFixed(1),
    bin.accuracy.toFixed(1),
  ]);
  return section(
    "Calibration",
    `The expected calibration error (ECE) is ${calibration.ece.toFixed(1)} points. It is taken over the answers ` +
      "of all runs, without instances that have one candidate. Below the diagonal, the system is overconfident.",
    element(
      "div",
      { className: "calibration" },
      reliabilityDiagram(calibration.bins),
      table(["probability, %", "answers", "mean probability", "accuracy"], rows),
    ),
  );
}

function drawSummaries(summary, focus) {
  const sections = [
    systemsSection(summary, focus),
    element("div", { className: "columns" }, wordsSection(focus), confusionsSection(focus)),
    agreementSection(summary, focus),
    calibrationSection(focus),
  ];
  byId("summaries").replaceChildren(...sections.filter(Boolean));
}

// The page

function drawHeadline(set, totals) {
  let text = ` on ${set.name}: F1 ${totals.f1.toFixed(1)}, with ${plural(totals.errors, "error")}`;
  text += ` in ${plural(totals.n, "instance")}`;
  text += totals.runs > 1 ? `, as a mean of ${totals.runs} runs.` : ".";
  const notes = [...set.notes];
  if (totals.wrong !== totals.errors) {
    notes.unshift(`It is listed as wrong on ${count(totals.wrong)}, where at most half its answers are right.`);
  }
  byId("headline").replaceChildren(element("b", {}, totals.system), text);
  byId("notes").replaceChildren(...notes.map((each) => element("li", {}, each)));
}

function draw() {
  fillMenu("set", sets.map((each) => [each.name, each.name]));
  const set = sets.find((each) => each.name === state.set);
  const systems = set.systems.map(({ name }) => [choiceOf(name), name]);
  const groups = systems.length > 1 ? [["any", "at least one system"], ["every", "every system"]] : [];
  fillMenu("wrong", [...systems, ...groups, ["", "(no condition)"]]);
  fillMenu("right", [["", "(no condition)"], ...systems, ...groups]);
  // The system that the headline and the summaries are about.
  const focus = systemOf(set, state.wrong) ?? systemOf(set, state.right) ?? set.systems[0];
  const totals = set.summary.systems[set.systems.indexOf(focus)];
  drawHeadline(set, totals);
  const tab = state.tab === "summaries" ? "summaries" : "instances";
  for (const name of ["instances", "summaries"]) {
    byId(name).hidden = name !== tab;
    byId(`tab-${name}`).setAttribute("aria-expanded", name === tab);
  }
  if (tab === "summaries") drawSummaries(set.summary, totals);
  else drawInstances(set, focus);
}

// Applies the reader's choices, and keeps them in the address, so that a view can be bookmarked and Back works.
function update(changes) {
  const changesTab = "tab" in changes && changes.tab !== state.tab;
  state = { ...state, page: "0", ...changes };
  draw();
  if (changesTab) byId("headline").scrollIntoView({ block: "nearest" });
  const address = `#${new URLSearchParams(Object.entries(state).filter(([name, value]) => value !== DEFAULTS[name]))}`;
  try {
    if (changesTab) history.pushState(null, "", address);
    else history.replaceState(null, "", address);
  } catch {
    // A sandboxed frame, such as MLflow's, may not change its address.
  }
}

function drawFromAddress() {
  state = { ...DEFAULTS, ...Object.fromEntries(new URLSearchParams(location.hash.slice(1))) };
  draw();
}

for (const name of ["set", "wrong", "right", "search", "word", "pos", "order"]) {
  // A confusion belongs to one word of one system.
  const cleared = ["set", "wrong", "word"].includes(name) ? { confusion: "" } : {};
  byId(name).addEventListener("input", () => update({ [name]: byId(name).value, ...cleared }));
}
for (const tab of ["instances", "summaries"]) byId(`tab-${tab}`).addEventListener("click", () => update({ tab }));
window.addEventListener("popstate", drawFromAddress);
drawFromAddress();
