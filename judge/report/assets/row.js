// One row in full: each run's texts, checks and judgments.

const CHECK_MARKS = { passed: ["✓", "good"], failed: ["✗", "bad"], "no verdict": ["?", "failed"], skipped: ["–", ""] };
const MOST_VERDICTS_ON_TOP = 6;

let promptsOpen = false;

function scorePill(cell, run) {
  let pill = element("span", "pill", "–");
  if (cell?.failed) pill = element("span", "pill failed", "no score");
  else if (cell?.text) {
    const merit = run.lower_is_better ? 1 - cell.share : cell.share;
    const tone = merit >= 0.65 ? "good" : merit > 0.35 ? "fair" : merit >= 0 ? "bad" : "";
    pill = element("span", `pill ${tone}`, run.metric === "passed" ? (cell.value ? "pass" : "fail") : cell.text);
  }
  pill.title = `${run.name}: ${cell?.failed || run.metric}`;
  return pill;
}

function checkMark([name, state, value]) {
  const [mark, tone] = CHECK_MARKS[state] || [value, ""];
  const node = element("span", `pill check ${tone}`, mark);
  node.title = `${name}: ${state}`;
  node.setAttribute("aria-label", node.title);
  return node;
}

/** `parts` has, for each run that holds the row, its `run`, `cell` and `detail`. */
function describeRow(id, groups, parts, several) {
  const titled = (title, sharers) => [title, sharers.map(({ run }) => element("span", "owner", swatch(run.at), run.name))];

  /** Once if every run has the same, else each run's own under its name. */
  function ownOrShared(read, draw) {
    const byValue = Map.groupBy(parts.filter(read), (part) => JSON.stringify(read(part)));
    const versions = [...byValue.values()].map((sharers) => {
      const title = (words) => (sharers.length === parts.length ? words : titled(words, sharers));
      return element("div", "stack", draw(read(sharers[0]), title, sharers[0]));
    });
    return versions.length > 0 && element("div", "columns", versions);
  }

  const { input, images } = parts[0].detail;
  const turns = Math.max(input.length, ...parts.map(({ detail }) => detail.output.length));
  const withSteps = parts.some(({ detail }) => detail.steps);

  function answer(title, side, turn, { run, detail }) {
    const text = detail[side][turn];
    const code = run.writes_code && !text.includes("```");
    const node = field(title, text, { code, images: detail.images });
    const thinking = detail.thinking?.[side]?.[turn];
    if (thinking) node.firstChild.after(fold("Thinking", field("", thinking)));
    node.classList.add("answer");
    return node;
  }

  function describeTurn(turn) {
    const suffix = turns > 1 ? ` · turn ${turn + 1}` : "";
    const outputs = parts.filter(({ detail }) => !detail.steps && turn < detail.output.length);
    const baselines = Map.groupBy(parts.filter(({ detail }) => turn < detail.baseline?.length), ({ detail }) => detail.baseline[turn]);
    const answers = [
      ...outputs.map((part) => answer(titled(`Output${suffix}`, several ? [part] : []), "output", turn, part)),
      ...[...baselines.values()].map((sharers) => {
        const name = new Map(sharers[0].detail.metadata).get("baseline_model") ?? sharers[0].run.baseline;
        const title = titled([`Baseline${suffix}`, name && element("span", "owner", name)], baselines.size > 1 ? sharers : []);
        return answer(title, "baseline", turn, sharers[0]);
      }),
    ];
    const code = parts[0].run.writes_code && !input[turn]?.includes("```");
    return answers.length > 0 && [turn < input.length && field(`Input${suffix}`, input[turn], { code, images }), element("div", "columns", answers)];
  }

  const earlier = Array.from({ length: turns - 1 }, (_, turn) => describeTurn(turn)).filter(Boolean);
  const trajectories = parts.filter(({ detail }) => detail.steps).map(({ run, detail }) =>
    element("div", "field", several && element("h4", "", titled("Steps", [{ run }])), withId(`steps-${run.at}`, trajectory(detail.steps, detail))));
  const tags = groups.map(([column, label]) => element("span", "pill", `${column}: ${label}`));
  const outcomes = element("div", "columns", parts.map((part) => describeOutcome(part, several)));
  return [
    element("div", "field top", element("div", "pills", element("h3", "", id), tags), parts.map((part) => outcomeInShort(part, several))),
    ownOrShared(({ detail }) => !detail.steps && detail.system, (text, title) => field(title("System prompt"), text)),
    ownOrShared(({ detail }) => detail.context, (texts, title) => texts.map((text, n) => field(title(texts.length > 1 ? `Context ${n + 1}` : "Context"), text))),
    earlier.length > 0 && fold(earlier.length > 1 ? `The ${earlier.length} earlier turns` : "The earlier turn", earlier),
    withSteps && element("div", "columns", trajectories),
    describeTurn(turns - 1),
    ownOrShared(({ detail }) => detail.references, (texts, title) => field(title("Reference"), texts.join("\n"))),
    outcomes,
    ownOrShared(({ detail }) => detail.metadata.length > 0 && detail.metadata, (pairs, title) => fold(title("Other columns"), pairs.map(([name, text]) => field(name, text)))),
  ].flat().filter(Boolean);
}

/** It stays at the top, so that the verdict is in view however long the texts are. */
function outcomeInShort({ run, cell, detail }, several) {
  const headline = scorePill(cell, run);
  if (cell.text && run.metric !== "passed") headline.prepend(`${run.metric} `);
  const others = detail.scores.filter(([name]) => name !== run.metric).map(([name, text]) => element("span", "pill", `${name} ${text}`));
  const checks = (cell.checks || []).filter(([, state]) => state !== "skipped").map((check) => {
    const mark = checkMark(check);
    mark.classList.remove("check");
    mark.prepend(`${check[0]} `);
    return mark;
  });
  const named = cell.checks ? [] : detail.judgments.filter(({ about }) => about);
  const verdicts = named.length > MOST_VERDICTS_ON_TOP ? [] : named.map(({ about, verdict }) => element("span", "pill", `${about}: ${verdict ?? "no verdict"}`));
  const toFault = [...new Set((detail.faults || []).map(([step]) => step))].sort((a, b) => a - b).map((step) =>
    button(`Step ${step} is at fault`, () => $(`steps-${run.at}`).querySelector(`[data-step="${step}"]`)?.scrollIntoView({ block: "center" })));
  return element("div", "pills", several && element("b", "owner", swatch(run.at), run.name), headline, others, checks, verdicts, toFault);
}

function describeOutcome({ run, cell, detail }, several) {
  const findings = (pairs) => pairs.map(([name, text]) => field(name, text, { code: true }));
  const judgments = (kept) => kept.length > 0 && element("div", "columns", kept.map(describeJudgment));
  const weight = ([, state]) => ["failed", "no verdict"].includes(state);
  const checks = (cell.checks || []).toSorted((a, b) => weight(b) - weight(a)).map((check) => {
    const [name, state, value] = check;
    const found = new Map(detail.findings).get(name);
    const asked = detail.judgments.filter(({ scorer }) => (scorer ?? name) === name);
    if (!weight(check) && !found.length && !asked.length) return null;
    const title = element("div", "pills", checkMark(check), element("b", "", name), element("span", "soft", state === "measured" ? "" : `${state}${/^(|0%?|1|100%)$/.test(value) ? "" : ` (${value})`}`));
    return element("div", "field", title, findings(found), judgments(asked));
  });
  return element(
    "div", `stack s${run.at % 8}`,
    element("h4", "", "Result", several && element("span", "owner", swatch(run.at), run.name)),
    detail.failure && element("p", "alert", `No score. ${detail.failure}`),
    cell.split && element("p", "note", "The judge's verdicts on this row disagree."),
    cell.checks ? checks : [findings(detail.detail), judgments(detail.judgments)],
  );
}

function describeJudgment(judgment) {
  const facts = [
    judgment.judge,
    judgment.prefers && `prefers ${judgment.prefers}`,
    judgment.order && `${judgment.order.split("_")[0]} shown first`,
    judgment.repeat && `repeat ${judgment.repeat + 1}`,
  ];
  const about = judgment.about ? ` on ${judgment.about}` : "";
  const verdict = judgment.verdict === undefined ? `No verdict${about}` : `Verdict${about && `${about}:`} ${judgment.verdict}`;
  const node = element(
    "div", "judgment stack",
    element("p", "", element("b", "", verdict), element("span", "soft", facts.filter(Boolean).map((fact) => ` · ${fact}`))),
    judgment.reasoning && field("", judgment.reasoning),
  );
  node.dataset.key = judgment.key;
  return node;
}

/** The prompts come after the rest, since a long run's take a while to open. */
function addCalls(calls) {
  for (const node of $("detail").querySelectorAll(".judgment")) {
    const call = calls[node.dataset.key];
    if (!call) continue;
    const prompt = fold(`The exact prompt to ${call.model}`, call.sent.map(([role, text]) => field(role, text, { code: true })));
    Object.assign(prompt, { className: "prompt", open: promptsOpen });
    if (call.odds.length) node.append(odds(call.odds));
    if (call.thinking) node.append(fold("Its thinking", field("", call.thinking)));
    node.append(prompt);
  }
}

/** A judge that writes nothing gives a probability for each verdict instead. */
function odds(options) {
  const most = Math.max(...options.map(([, chance]) => chance));
  const bars = options.map(([verdict, chance]) => {
    const bar = element("i");
    bar.style.height = `${(40 * chance) / most}px`;
    return element("div", "", `${Math.round(100 * chance)}%`, bar, element("b", "", verdict));
  });
  return element("div", "field", element("p", "soft", "The judge's probability for each verdict"), element("div", "odds", bars));
}

/** Marks a search's matches, and unfolds and scrolls whatever would hide them. */
function revealMatches(terms) {
  const ranges = [];
  const pattern = new RegExp(terms.map((term) => term.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")).join("|"), "gi");
  const matchesIn = (body) => {
    const found = [];
    const walker = document.createTreeWalker(body, NodeFilter.SHOW_TEXT);
    for (let node; (node = walker.nextNode()); ) {
      for (const { index, 0: match } of node.data.matchAll(pattern)) {
        if (found.length === 500) return found;
        const range = new Range();
        range.setStart(node, index);
        range.setEnd(node, index + match.length);
        found.push(range);
      }
    }
    return found;
  };
  const scrollTo = (box, range, share) => {
    const [outer, inner] = [box.getBoundingClientRect(), range.getBoundingClientRect()];
    if (inner.bottom > outer.bottom) box.scrollTop += inner.top - outer.top - outer.height * share;
  };
  for (const body of terms.length ? $("detail").querySelectorAll(".text:not(.prompt .text)") : []) {
    const { text, draw } = drawnTexts.get(body);
    const held = terms.filter((term) => text.toLowerCase().includes(term));
    if (!held.length) continue;
    const marked = matchesIn(body).map((range) => String(range).toLowerCase());
    if (!held.every((term) => marked.includes(term))) draw(true);
    for (let closed; (closed = body.closest("details:not([open])")); ) closed.open = true;
    const found = matchesIn(body);
    if (found.length) scrollTo(body, found[0], 0.3);
    ranges.push(...found);
  }
  if (ranges.length) scrollTo($("detail"), ranges[0], 0.5);
  CSS.highlights?.set("found", new Highlight(...ranges));
}

