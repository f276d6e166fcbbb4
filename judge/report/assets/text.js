// A model's text and conversation. Markdown becomes elements that are built here, so HTML in it
// stays text. Links and images stay text too: the reader sees where they lead, and nothing loads.

const LONGEST_SHOWN = 20000;
const DEEPEST_NESTING = 6;
const FENCE = /^\s*(`{3,}|~{3,})[^`]*$/;
const HEADING = /^#{1,6} +(\S.*)$/;
const RULE = /^ {0,3}(-{3,}|\*{3,}|_{3,}) *$/;
const QUOTE = /^ {0,3}> ?/;
const LIST_ITEM = /^( *)([-*+]|\d{1,9}[.)]) +(?=\S)/;
const INDENTED = /^( {4}|\t)/;
const TABLE_RULE = /^(?=.*\|)(?=.*-)[ |:-]+$/;
const INLINE = /`([^`\n]{1,500})`|(?<![\w*])\*\*(?=\S)([^\n]{1,500}?)(?<=\S)\*\*(?!\w)|(?<![\w*])\*(?=[^\s*])([^*\n]{1,500})(?<=\S)\*(?![\w*])/g;

let showsRawText = false;
/** For each text on the page: its source, and how to draw it again. */
const drawnTexts = new WeakMap();

function inline(text) {
  const parts = [];
  let end = 0;
  for (const { 0: whole, 1: code, 2: strong, 3: stressed, index } of text.matchAll(INLINE)) {
    const node = code ? element("code", "", code) : element(strong ? "strong" : "em", "", inline(strong || stressed));
    parts.push(text.slice(end, index), node);
    end = index + whole.length;
  }
  return [...parts, text.slice(end)];
}

function markdown(lines, depth = 0) {
  if (depth > DEEPEST_NESTING) return [element("p", "", lines.join("\n"))];
  const blocks = [];
  let at = 0;
  const takeWhile = (test) => {
    const start = at;
    while (at < lines.length && test(lines[at], at)) at++;
    return lines.slice(start, at);
  };
  const startsTable = (n) => lines[n].includes("|") && TABLE_RULE.test(lines[n + 1] ?? "");
  const startsBlock = (line, n) => [FENCE, HEADING, RULE, QUOTE, LIST_ITEM].some((form) => form.test(line)) || startsTable(n);

  function list() {
    const isNumbered = (line) => /\d/.test(line.match(LIST_ITEM)[2]);
    const numbered = isNumbered(lines[at]);
    const node = element(numbered ? "ol" : "ul");
    while (at < lines.length && LIST_ITEM.test(lines[at]) && isNumbered(lines[at]) === numbered) {
      const [marker, indent, sign] = lines[at].match(LIST_ITEM);
      const first = lines[at++].slice(marker.length);
      const rest = takeWhile((line) => !line.trim() || line.search(/\S/) > indent.length + 1);
      const inner = rest.map((line) => line.slice(Math.min(marker.length, Math.max(0, line.search(/\S/)))));
      const item = element("li", "", markdown([first, ...inner], depth + 1));
      if (numbered) item.value = parseInt(sign);
      node.append(item);
    }
    return node;
  }

  function table() {
    const cells = (line, tag) =>
      line.trim().replace(/^\||\|$/g, "").split(/(?<!\\)\|/).map((cell) => element(tag, "", inline(cell.trim())));
    const head = element("tr", "", cells(lines[at], "th"));
    at += 2;
    const body = takeWhile((line) => line.includes("|")).map((line) => element("tr", "", cells(line, "td")));
    return element("div", "scroll", element("table", "", head, body));
  }

  while (at < lines.length) {
    const line = lines[at];
    if (!line.trim()) at++;
    else if (FENCE.test(line)) {
      const fence = lines[at++].match(FENCE)[1];
      const closes = (other) => other.trim().startsWith(fence) && /^[`~]+$/.test(other.trim());
      blocks.push(element("pre", "", takeWhile((other) => !closes(other)).join("\n")));
      at++;
    } else if (HEADING.test(line)) blocks.push(element("p", "heading", inline(lines[at++].match(HEADING)[1])));
    else if (RULE.test(line)) blocks.push(element("hr")), at++;
    else if (QUOTE.test(line)) {
      const quoted = takeWhile((other) => QUOTE.test(other)).map((other) => other.replace(QUOTE, ""));
      blocks.push(element("blockquote", "", markdown(quoted, depth + 1)));
    } else if (LIST_ITEM.test(line)) blocks.push(list());
    else if (startsTable(at)) blocks.push(table());
    else if (INDENTED.test(line)) {
      blocks.push(element("pre", "", takeWhile((other) => !other.trim() || INDENTED.test(other)).join("\n").trimEnd()));
    } else blocks.push(element("p", "", inline(takeWhile((other, n) => other.trim() && !startsBlock(other, n)).join("\n"))));
  }
  return blocks;
}

/** A titled text. Laying out megabytes would freeze the page, so the rest comes on request. */
function field(title, text, { code = false, images = [] } = {}) {
  const body = element("div", `text${code ? " code" : ""}`);
  const more = text.length > LONGEST_SHOWN && button(`Show all ${thousands(text.length)} characters`, () => draw(true));
  function draw(whole = Boolean(more) && !more.isConnected && body.isConnected) {
    const part = whole ? text : text.slice(0, LONGEST_SHOWN);
    const raw = whole || code || showsRawText;
    body.classList.toggle("markdown", !raw);
    body.replaceChildren(...(raw ? [part] : markdown(part.split(/\r?\n/))));
    if (whole && more) more.remove();
  }
  draw(false);
  drawnTexts.set(body, { text, draw });
  const pictures = images.filter(([marker]) => text.includes(marker)).map(([alt, src]) => Object.assign(element("img", "picture"), { alt, src }));
  return element("div", "field", title && element("h4", "", title), body, pictures, more);
}

function toggleRawText() {
  showsRawText = !showsRawText;
  $("raw").setAttribute("aria-pressed", showsRawText);
  for (const body of document.querySelectorAll(".text")) drawnTexts.get(body)?.draw();
}

const ROLE_NAMES = { system: "System", user: "User", assistant: "Assistant", tool: "A result of no call" };

/** A conversation with tools. `faults` are pairs of a step and the check that failed there. */
function trajectory(steps, { faults = [], images = [] } = {}) {
  function blame(node, step) {
    const checks = faults.filter(([at]) => at === step).map(([, check]) => check);
    if (checks.length) {
      node.classList.add("at-fault");
      node.dataset.step = step;
      node.prepend(element("p", "pill bad", `At fault: ${checks.join(", ")}`));
    }
    return node;
  }
  function callWithResult(call) {
    const title = `Step ${call.result_step} · ${call.is_error ? "error" : "result"}`;
    const result = call.result === null ? element("p", "soft", "No result was logged.") : field(title, call.result, { code: true, images });
    result.classList.toggle("error", call.is_error);
    return element("div", "columns call", field(["Call ", element("code", "", call.name)], call.arguments, { code: true }), blame(result, call.result_step));
  }
  const items = steps.map(({ step, role, content, thinking, calls }) => {
    const title = `Step ${step} · ${ROLE_NAMES[role]}`;
    const said = (content || !calls.length) && field("", content, { images });
    const parts = role === "system" ? fold(title, said) : [element("h4", "", title), thinking && fold("Thinking", field("", thinking)), said];
    return blame(element("li", `field ${role}`, parts, calls.map(callWithResult)), step);
  });
  return element("ol", "steps stack", items);
}

