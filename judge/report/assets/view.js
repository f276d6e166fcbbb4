// The page of `judge view` and `judge serve`. The address says which screen is shown: the list of
// runs, #run=A&run=B for a report, or #label=A and #review=A.

const POLL_MS = { busy: 1000, idle: 4000 };

let latestScreen = 0;

/** The server's own templates, in which every value is escaped. */
function fragment(html) {
  const template = element("template");
  template.innerHTML = html;
  return template.content;
}

const link = (words, query) => Object.assign(element("a", "", words), { href: `#${new URLSearchParams(query)}` });
const runsQuery = (ids) => ids.map((id) => ["run", id]);

function setLinks(...links) {
  const isService = $("main").dataset.api !== "";
  const signOut = button("Sign out", () => {
    sessionStorage.removeItem(TOKEN_KEY);
    location.hash = "";
    showScreen();
  });
  const docs = Object.assign(element("a", "", "API"), { href: "docs" });
  $("nav").replaceChildren(...[...links, isService && docs, sessionStorage.getItem(TOKEN_KEY) && signOut].filter(Boolean));
}

function askForToken() {
  const refused = sessionStorage.getItem(TOKEN_KEY) !== null;
  sessionStorage.removeItem(TOKEN_KEY);
  const input = Object.assign(element("input"), { type: "password", autocomplete: "off" });
  const signIn = () => {
    // A header cannot hold other characters, and no token has any.
    sessionStorage.setItem(TOKEN_KEY, input.value.trim().replace(/[^\x21-\x7e]/g, "?"));
    showScreen();
  };
  input.onkeydown = (event) => event.key === "Enter" && signIn();
  setTitle("Sign in");
  setLinks();
  $("main").replaceChildren(element(
    "div", "card stack sign-in",
    element("p", "", "This service shows each token its own runs. The token is kept until you close this tab."),
    refused && alertOf("That is not one of this service's tokens."),
    element("label", "field", "Token", input),
    button("Sign in", signIn),
  ));
  input.focus();
}

function describeUnfinished({ name, state, rows, done, failed, cost_usd: cost, error }) {
  const facts = [state, rows && `${thousands(done)} of ${thousands(rows)} rows`, failed && `${thousands(failed)} failed`, cost && `$${cost.toFixed(4)}`];
  const bar = state === "running" && Object.assign(element("progress"), { max: rows, value: done, ariaLabel: name });
  return element("li", "card tools", element("b", "", name), bar, element("span", "soft", facts.filter(Boolean).join(" · ")), error && element("p", "alert", error));
}

async function showRuns(isCurrent) {
  const search = Object.assign(element("input"), { type: "search", ariaLabel: "Search runs", placeholder: "Search names, tags, commits and judges", value: address().get("search") ?? "" });
  const [unfinished, listing, trouble] = [withId("unfinished", element("ol", "stack")), element("div", "sections"), alertOf("")];
  const boxes = () => [...listing.querySelectorAll("[type=checkbox]")];
  const ticked = new Set();
  const compare = button("", () => {
    // The newest comes first, so that a comparison says how it differs from the older.
    const listed = boxes().map((box) => box.value).filter((id) => ticked.has(id));
    location.hash = new URLSearchParams(runsQuery([...new Set([...listed, ...ticked])]));
  });
  let version = "";
  let latestRequest = 0;
  let timer;

  function countTicked() {
    compare.textContent = ticked.size > 1 ? `Compare ${ticked.size} runs` : "Tick runs to compare";
    compare.disabled = ticked.size < 2;
  }

  async function refresh() {
    const request = ++latestRequest;
    const terms = termsOf(search.value).map((term) => ["term", term]);
    const reply = await call("runs", [...terms, ["series", address().get("series") ?? ""], ["version", version]]);
    if (!isCurrent() || request !== latestRequest) return;
    setTitle(reply.title);
    version = reply.version;
    unfinished.replaceChildren(...reply.unfinished.map(describeUnfinished));
    if (reply.html !== undefined) {
      const hadFocus = document.activeElement === $("series");
      listing.replaceChildren(fragment(reply.html));
      if (hadFocus) $("series")?.focus();
      for (const box of boxes()) box.checked = ticked.has(box.value);
      const format = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
      for (const time of listing.querySelectorAll("time")) if (Date.parse(time.dateTime)) time.textContent = format.format(new Date(time.dateTime));
    }
    trouble.hidden = true;
    later(reply.unfinished.some(({ state }) => state === "running" || state === "queued") ? POLL_MS.busy : POLL_MS.idle);
  }

  function later(delay) {
    clearTimeout(timer);
    timer = setTimeout(async () => {
      if (!isCurrent()) return;
      if (document.hidden) return later(POLL_MS.busy);
      await refresh().catch((error) => {
        if (error instanceof TokenNeeded) return isCurrent() && askForToken();
        Object.assign(trouble, { hidden: false, textContent: `The list may be out of date: ${error.message}.` });
        later(POLL_MS.idle);
      });
    }, delay);
  }

  search.oninput = () => (keepInAddress({ search: search.value }), later(150));
  listing.onchange = ({ target }) => {
    if (target.id === "series") return keepInAddress({ series: target.value }), later(0);
    target.checked ? ticked.add(target.value) : ticked.delete(target.value);
    countTicked();
  };
  countTicked();
  await refresh();
  if (!isCurrent()) return;
  setLinks();
  $("main").replaceChildren(element("div", "tools pinned", search, compare), trouble, unfinished, listing);
  document.onkeydown = (event) => {
    if (event.key === "/" && !event.target.matches("input[type=search], select")) search.select(), event.preventDefault();
  };
}

async function showReport(ids, isCurrent) {
  const runs = runsQuery(ids);
  const ask = (route, ...query) => call(route, [...runs, ...query]);
  const index = ask("index");
  index.catch(() => {}); // the report's own request fails in the same way, and is the one to tell
  const { title, html } = await ask("report");
  if (!isCurrent()) return;
  setTitle(title);
  const own = ids.length === 1 ? [link("Label", { label: ids[0] }), link("Review", { review: ids[0] })] : [];
  setLinks(link("All runs", {}), ...sectionButtons(), ...own, ids.length === 2 && link("Swap", runsQuery(ids.toReversed())));
  $("main").replaceChildren(fragment(html));
  $("detail").append(element("p", "soft", "Reading the rows…"));
  if (ids.length === 2) $("verdict").append(element("div", "card verdict", element("h2", "", "Comparing…"), element("p", "", "The rows are being paired.")));
  await explore({
    searchDelay: 250,
    index: () => index,
    excerpts: async (rows) => (await ask("excerpts", ["rows", rows])).excerpts,
    details: async (row) => (await ask("details", ["rows", row])).details,
    calls: async (row) => (await ask("calls", ["rows", row])).calls,
    search: async (terms) => (await ask("search", ...terms.map((term) => ["term", term]))).rows,
  });
  if (!isCurrent()) return;
  const findings = await ask("charts").then(({ html }) => fragment(html), (error) => error);
  if (!isCurrent()) return;
  if (findings instanceof Error) return $("verdict").replaceChildren(alertOf(`No charts: ${findings.message}.`));
  // The charts come in above the rows, and must not push away a reader who is already there.
  const before = $("rows").getBoundingClientRect().top;
  for (const part of ["verdict", "charts"]) $(part).replaceChildren(...findings.getElementById(part).childNodes);
  if (scrollY) scrollBy(0, $("rows").getBoundingClientRect().top - before);
}

async function showLabelling(id, isReview) {
  setTitle(`${isReview ? "Review" : "Label"} ${id}`);
  setLinks(link("All runs", {}), link("The run", { run: id }), isReview ? link("Label", { label: id }) : link("Review", { review: id }));
  await label((route, query, body) => call(`label/${route}`, { ...query, run: id, review: isReview ? "1" : "" }, body));
}

async function showScreen() {
  const screen = ++latestScreen;
  const isCurrent = () => screen === latestScreen;
  const asked = address();
  document.onkeydown = null;
  $("main").replaceChildren(element("p", "soft", "Loading…"));
  scrollTo(0, 0);
  try {
    if (asked.has("label") || asked.has("review")) await showLabelling(asked.get("label") ?? asked.get("review"), asked.has("review"));
    else if (asked.has("run")) await showReport([...new Set(asked.getAll("run"))], isCurrent);
    else await showRuns(isCurrent);
  } catch (error) {
    if (!isCurrent()) return;
    if (error instanceof TokenNeeded) return askForToken();
    setLinks(link("All runs", {}));
    $("main").replaceChildren(alertOf(`This cannot be shown: ${error.message}.`));
  }
}

window.onhashchange = showScreen;
showScreen();
