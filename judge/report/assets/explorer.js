// The list of rows, with its search, filters and links. A `source` gives it the rows: from this
// file in a report, and from the server in `judge view`.

const LINE_HEIGHT = 22;
const ITEM_PADDING = 14;
const DISAGREEMENT = 0.2; // of the scale's length
const MOST_WIDE_CHECKS = 5;

function sectionButtons() {
  return ["Summary", "Rows", "Protocol"].map((name) => button(name, () => $(name.toLowerCase()).scrollIntoView()));
}

/** Rows are numbers here. `cell(row, run)` is what the list shows of one, if the run has it. */
function tableOf(index) {
  const runs = index.runs.map((run, at) => ({ ...run, at }));
  const cell = (row, run) => run.cells[run.cell_of[row]];
  const any = (test) => (row) => runs.some((run) => cell(row, run) && test(cell(row, run)));
  const has = (test) => runs.some((run) => run.cells.some(test));
  const stateOf = (own, name) => own?.checks?.find(([other]) => other === name)?.[1];
  const checks = [...new Set(runs.flatMap((run) => run.checks))];
  const comparable = runs.length === 2 && runs[0].scale === runs[1].scale;

  /** How many checks went from one state in the second run to another in the first. */
  const turned = (row, from, to) =>
    checks.filter((name) => stateOf(cell(row, runs[1]), name) === from && stateOf(cell(row, runs[0]), name) === to).length;
  const change = (row) => cell(row, runs[0])?.value - cell(row, runs[1])?.value;
  const gain = (row) => (runs[0].lower_is_better ? -change(row) : change(row));
  const netGain = (row) => {
    const inChecks = turned(row, "failed", "passed") - turned(row, "passed", "failed");
    return inChecks ? inChecks + (gain(row) || 0) : gain(row);
  };
  const gap = (row) => {
    const gaps = runs.flatMap((a) => runs.filter((b) => b !== a && b.scale === a.scale).map((b) => cell(row, a)?.share - cell(row, b)?.share));
    return Math.max(...gaps.filter(Number.isFinite));
  };

  const filters = [
    ["", "All rows", () => true],
    comparable && ["worse", "Got worse", (row) => gain(row) < 0 || turned(row, "passed", "failed") > 0],
    comparable && ["better", "Got better", (row) => gain(row) > 0 || turned(row, "failed", "passed") > 0],
    ...checks
      .filter((name) => has((own) => ["passed", "failed"].includes(stateOf(own, name))))
      .map((name) => [`check:${name}`, `Did not pass ${name}`, any((own) => stateOf(own, name) === "failed")]),
    ["failed", "Failed", any((own) => own.failed)],
    ["split", "Judge disagrees with itself", any((own) => own.split)],
    has((own) => "disputed" in own) && ["disputed", "People disagree with the judge", any((own) => own.disputed)],
    runs.length > 1 && ["apart", "Runs disagree", (row) => gap(row) >= DISAGREEMENT - 1e-9],
  ];
  const sorts = [
    ["", "Input order", null],
    comparable && ["worse", "Largest drop first", netGain],
    comparable && ["better", "Largest gain first", (row) => -netGain(row)],
    runs.length > 1 && ["gap", "Largest gap between runs", (row) => -gap(row)],
    ...runs.filter((run) => run.metric).flatMap((run) => {
      const what = runs.length > 1 ? `in ${run.name}` : run.metric;
      return [
        [`low:${run.at}`, `Lowest ${what}`, (row) => cell(row, run)?.value],
        [`high:${run.at}`, `Highest ${what}`, (row) => -cell(row, run)?.value],
      ];
    }),
  ];
  const byKey = (entries) => new Map(entries.filter(Boolean).map(([key, name, rule]) => [key, { name, rule }]));
  return { runs, cell, checks, comparable, gain, filters: byKey(filters), sorts: byKey(sorts) };
}

/** Fills the report's section of rows, and gives a function that applies the address again. */
async function explore(source) {
  const detailPane = $("detail");
  const index = await source.index();
  const isOpen = () => detailPane.isConnected;
  if (!isOpen()) return null;
  const { runs, cell, checks, comparable, gain, filters, sorts } = tableOf(index);
  const rows = Array.from(index.ids.keys());
  const several = runs.length > 1;
  const itemHeight = ITEM_PADDING + LINE_HEIGHT * (2 + (several ? runs.length : 0));
  const excerpts = new Map(index.excerpts?.entries());
  const groupName = ([column, label]) => `${column}: ${label}`;
  const firstHolder = (row) => runs.findIndex((run) => cell(row, run));
  let shown = [];
  let chosen;
  let latestQuery = 0;
  let lastSearch = {};
  let excerptTimer;
  let callsPending = Promise.resolve();

  const showFault = (error) => isOpen() && detailPane.replaceChildren(alertOf(`The rows cannot be read: ${error.message}`));

  async function filter() {
    const query = ++latestQuery;
    const terms = termsOf($("search").value);
    if (terms.length && lastSearch.words !== $("search").value) {
      const words = $("search").value;
      $("count").textContent = "Searching…";
      lastSearch = { words, rows: await source.search(terms) };
    }
    if (query !== latestQuery || !isOpen()) return false;
    const group = $("group").value;
    const inGroup = index.groups.map((pairs) => !group || pairs.some((pair) => groupName(pair) === group));
    const keep = filters.get($("only").value).rule;
    shown = (terms.length ? lastSearch.rows : rows).filter((row) => inGroup[index.groups_of[row]] && keep(row));
    const key = sorts.get($("sort").value).rule;
    if (key) {
      // A row without a value is neither best nor worst, so it always goes last.
      const ranks = new Float64Array(rows.length);
      for (const row of shown) ranks[row] = Number.isFinite(key(row)) ? key(row) : Number.MAX_VALUE;
      shown.sort((a, b) => ranks[a] - ranks[b] || a - b);
    }
    $("count").textContent = `${thousands(shown.length)} of ${thousands(rows.length)} rows`;
    $("items").style.height = `${shown.length * itemHeight}px`;
    $("list").scrollTop = 0;
    for (const name of $("check-names").children) name.setAttribute("aria-pressed", name.value === $("only").value);
    return true;
  }

  async function applyControls() {
    keepInAddress({ search: $("search").value, group: $("group").value, only: $("only").value, sort: $("sort").value, row: "", in: "" });
    try {
      if (await filter()) await pick(shown[0]);
    } catch (error) {
      showFault(error);
    }
  }

  function describeItem(row) {
    const marks = (run) => checks.map((name) => checkMark(cell(row, run)?.checks?.find(([other]) => other === name) || [name, "skipped"]));
    const results = (run) => [element("span", "score", scorePill(cell(row, run), run)), marks(run)];
    const split = runs.some((run) => cell(row, run)?.split) && element("span", "pill", "split");
    const moved = comparable && !checks.length && gain(row) && element("span", `pill ${gain(row) < 0 ? "bad" : "good"}`, gain(row) < 0 ? "▼ worse" : "▲ better");
    const name = Object.assign(element("b", "", index.ids[row]), { title: index.ids[row] });
    return [
      element("div", "", name, split, moved, !several && results(runs[0])),
      element("p", "soft", excerpts.get(row) ?? ""),
      several && runs.map((run) => element("div", "", swatch(run.at), Object.assign(element("span", "run-name", run.name), { title: run.name }), results(run))),
    ];
  }

  /** Only the items in view exist, so the list is as quick at 100,000 rows as at ten. */
  function drawList() {
    if (!isOpen()) return;
    const first = Math.max(0, Math.floor($("list").scrollTop / itemHeight) - 5);
    const inView = shown.slice(first, first + Math.ceil(innerHeight / itemHeight) + 12);
    const items = inView.map((row, offset) => {
      const item = withId(`item-${row}`, element("div", "item", describeItem(row)));
      Object.assign(item.style, { top: `${(first + offset) * itemHeight}px`, height: `${itemHeight}px` });
      item.setAttribute("role", "option");
      item.setAttribute("aria-selected", row === chosen);
      item.setAttribute("aria-posinset", first + offset + 1);
      item.setAttribute("aria-setsize", shown.length);
      item.onclick = () => pick(row);
      return item;
    });
    $("items").replaceChildren(...items);
    const lacking = inView.filter((row) => !excerpts.has(row));
    clearTimeout(excerptTimer);
    if (lacking.length) excerptTimer = setTimeout(() => fetchExcerpts(lacking).catch(showFault), 50);
  }

  async function fetchExcerpts(wanted) {
    (await source.excerpts(wanted)).forEach((text, n) => {
      excerpts.set(wanted[n], text);
      if (isOpen()) $(`item-${wanted[n]}`)?.querySelector("p").replaceChildren(text);
    });
  }

  async function choose(row, otherwise = "No row matches.") {
    chosen = row;
    const list = $("list");
    const top = Math.max(0, shown.indexOf(row)) * itemHeight;
    list.scrollTop = Math.min(top, Math.max(list.scrollTop, top + itemHeight - list.clientHeight));
    list.setAttribute("aria-activedescendant", row === undefined ? "" : `item-${row}`);
    drawList();
    if (row === undefined) return detailPane.replaceChildren(element("p", "soft", otherwise));
    const details = await source.details(row);
    if (row !== chosen || !isOpen()) return;
    const parts = runs.filter((run) => details[run.at]).map((run) => ({ run, cell: cell(row, run), detail: details[run.at] }));
    if (parts[0]?.detail.id !== index.ids[row]) throw new Error("the run was written again. Reload the page");
    detailPane.replaceChildren(...describeRow(index.ids[row], index.groups[index.groups_of[row]], parts, several));
    detailPane.scrollTop = 0;
    revealMatches(termsOf($("search").value));
    const heading = detailPane.firstChild;
    if (parts.some(({ detail }) => detail.judgments.length)) {
      // One request at a time: while a long run's calls are being opened, more would block the rest.
      callsPending = callsPending
        .then(async () => {
          const calls = heading.isConnected && (await source.calls(row));
          if (heading.isConnected) addCalls(calls);
        })
        .catch((error) => heading.isConnected && detailPane.append(alertOf(error.message)));
    }
  }

  /** Two benchmarks may use one id, so a link also names the first run that holds the row. */
  function pick(row) {
    $("unlinked").hidden = true;
    keepInAddress({ row: index.ids[row], in: row !== undefined && firstHolder(row) });
    return choose(row).catch(showFault);
  }

  async function followAddress() {
    const asked = address();
    $("search").value = asked.get("search") ?? "";
    for (const name of ["group", "only", "sort"]) {
      $(name).value = asked.get(name) ?? "";
      if ($(name).selectedIndex < 0) $(name).value = "";
    }
    const isAboutChange = comparable && ["worse", "better"].includes($("only").value);
    if (isAboutChange) putRowsUnderVerdict();
    if (!(await filter())) return;
    const id = asked.get("row");
    const named = rows.filter((row) => index.ids[row] === id);
    const row = named.find((each) => firstHolder(each) === Number(asked.get("in"))) ?? (asked.has("in") ? undefined : named[0]);
    $("unlinked").hidden = id === null || row !== undefined;
    $("unlinked").textContent = `There is no row with the id "${id}" here.`;
    await (id === null ? choose(shown[0]) : choose(row, "Choose a row from the list."));
    if (id !== null && !isAboutChange && isOpen()) $("rows").scrollIntoView();
  }

  function show(only, sort) {
    Object.entries({ search: "", group: "", only, sort }).forEach(([name, value]) => ($(name).value = value));
    putRowsUnderVerdict();
    $("list").focus({ preventScroll: true });
    applyControls();
  }

  function putRowsUnderVerdict() {
    if ($("changes").nextElementSibling !== $("rows")) $("changes").after($("rows"));
    scrollTo(0, 0);
  }

  function fillControls() {
    const counts = new Map([...filters].map(([key, { rule }]) => [key, thousands(rows.filter(rule).length)]));
    filters.forEach(({ name }, key) => $("only").add(new Option(`${name} (${counts.get(key)})`, key)));
    sorts.forEach(({ name }, key) => $("sort").add(new Option(name, key)));
    const groups = [...new Set(index.groups.flat().map(groupName))].sort(new Intl.Collator("en", { numeric: true }).compare);
    groups.forEach((name) => $("group").add(new Option(name, name)));
    $("group").hidden = !groups.length;
    if (comparable) {
      const buttons = ["worse", "better"].map((way) => button(`What got ${way} (${counts.get(way)})`, () => show(way, way)));
      $("changes").append(...buttons, element("span", "soft", `Rows of ${runs[0].name}, against ${runs[1].name}`));
      $("changes").hidden = false;
    }
    $("check-names").hidden = !checks.length;
    $("explorer").classList.toggle("grid", checks.length > 0);
    $("explorer").classList.toggle("narrow", checks.length > MOST_WIDE_CHECKS);
    $("explorer").style.setProperty("--checks", checks.length);
    for (const name of checks) {
      const value = `check:${name}`;
      const header = button(name, () => {
        $("only").value = $("only").value === value ? "" : value;
        applyControls();
      });
      $("check-names").append(Object.assign(header, { value, title: filters.get(value)?.name ?? name, disabled: !filters.has(value) }));
    }
  }

  function onKey(event) {
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const { key, target } = event;
    const typing = target.matches("input, select");
    const page = Math.floor($("list").clientHeight / itemHeight);
    const inList = { ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page, End: Infinity, Home: -Infinity };
    const step = !typing && ({ j: 1, k: -1 }[key] || (target === $("list") && inList[key]));
    if (step) {
      pick(shown[Math.max(0, Math.min(shown.length - 1, shown.indexOf(chosen) + step))]);
      $("list").focus();
    } else if (key === "Escape" || (target === $("search") && (key === "Enter" || key === "ArrowDown"))) $("list").focus();
    else if (typing) return;
    else if (key === "/") $("search").select();
    else if (key === "f") $("full").click();
    else if (key === "r") $("raw").click();
    else if (key === "w" && comparable) show("worse", "worse");
    else if (key === "p") {
      promptsOpen = !promptsOpen;
      for (const prompt of document.querySelectorAll(".prompt")) prompt.open = promptsOpen;
    } else return;
    event.preventDefault();
  }

  fillControls();
  let typingTimer;
  $("search").oninput = () => {
    clearTimeout(typingTimer);
    typingTimer = setTimeout(() => isOpen() && applyControls(), source.searchDelay);
  };
  for (const name of ["group", "only", "sort"]) $(name).oninput = applyControls;
  $("full").onclick = () => $("full").setAttribute("aria-pressed", detailPane.classList.toggle("full"));
  $("raw").setAttribute("aria-pressed", showsRawText);
  $("raw").onclick = () => {
    toggleRawText();
    revealMatches(termsOf($("search").value));
  };
  $("list").onscroll = window.onresize = drawList;
  document.onkeydown = onKey;
  await followAddress().catch(showFault);
  return () => followAddress().catch(showFault);
}

