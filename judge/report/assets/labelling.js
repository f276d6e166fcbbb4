// Labelling, one row and one check at a time. `ask(route, query, body)` reaches the run's routes.

/** How long a key that may begin a longer one, such as the 1 of 10, waits for the next. */
const SECOND_KEY_MS = 1500;

function describeLabelItem({ system, context, input, answers, references, steps, images, criteria, review }) {
  const parts = [!steps && system && field("System prompt", system), context.map((text) => field("Context", text))];
  const turns = steps ? 0 : Math.max(input.length, answers[0].length);
  for (let turn = 0; turn < turns; turn++) {
    const last = turn === turns - 1;
    const sides = answers.map((answer, side) => {
      const name = `${last ? "Answer" : "Earlier answer"} ${answers.length > 1 ? "AB"[side] : ""}`;
      const shown = field(name.trim(), answer[turn] ?? "", { images });
      shown.classList.toggle("answer", last);
      return shown;
    });
    parts.push(field(last ? "Request" : "Earlier request", input[turn] ?? "", { images }), element("div", "columns", sides));
  }
  parts.push(steps && trajectory(steps, { images }), references.length > 0 && field("Reference", references.join("\n")));
  parts.push(criteria.length > 0 && field("Checklist", criteria.map((text) => `- ${text}`).join("\n")));
  if (review) {
    const people = element("div", "stack", element("h3", "", `People said: ${review.people}`), review.note && field("Their note", review.note));
    const judge = element("div", "stack", element("h3", "", `The judge said: ${review.judge}`), review.reasons.map(([about, text]) => field(about, text)));
    parts.push(element("div", "card columns", people, judge));
  }
  return parts.flat().filter(Boolean);
}

async function label(ask) {
  const chosenCheck = address().get("check");
  const screen = withId("labelling", element("div"));
  $("main").replaceChildren(screen);
  const task = await ask("task", chosenCheck ? { check: chosenCheck } : {});
  if (!screen.isConnected) return;
  const query = { check: task.check };
  const total = task.made.length;
  let place = 0;
  let item = null;
  let busy = false;
  let typed = "";
  let typedTimer;
  let waitedOut = "";

  const named = (node, name) => (node.setAttribute("aria-label", name), node);
  const checkMenu = named(element("select", "", task.checks.map((name) => new Option(name, name, false, name === task.check))), "Check");
  const note = named(Object.assign(withId("note", element("input")), { maxLength: 10000, placeholder: "A note: why? (optional; before the label)" }), "Note");
  const choices = task.choices.map((name, choice) => {
    const key = task.keys[choice];
    const node = button([element("span", "", name), key !== name && element("kbd", "", key)], (event) => event.detail < 2 && choose(choice));
    return named(node, name);
  });
  const disagreements = (task.disagreements || []).map(({ id, people, judge }, at) =>
    button([element("b", "", id), ` people: ${people} · judge: ${judge}`], () => step(() => show(at))));
  const fault = Object.assign(withId("fault", alertOf("")), { hidden: true });
  screen.append(
    element(
      "div", "tools",
      withId("place", element("h2")),
      named(withId("progress", element("progress")), "Labelled so far"),
      withId("count", element("span", "soft")),
      task.checks.length > 1 && checkMenu,
      withId("raw", button("Raw text", () => (toggleRawText(), $("item").focus({ preventScroll: true })))),
      button("Download labels", () => step(download)),
    ),
    withId("disagreements", Object.assign(element("div", "", disagreements), { hidden: !disagreements.length })),
    Object.assign(withId("item", element("div", "stack")), { tabIndex: -1 }),
    element(
      "footer", "card stack", fault,
      withId("asking", element("div", "stack",
        element("div", "", withId("question", element("h2", "", task.words)), withId("hint", element("p", "", task.hint))),
        note,
        withId("choices", element("div", "", choices)))),
      element(
        "div", "moves",
        withId("back", button([element("kbd", "", "←"), " Back"], () => step(() => show(place - 1)))),
        withId("saved", element("span", "soft", "Each label is saved at once.")),
        withId("next", button(["Next ", element("kbd", "", "→")], () => step(() => show(place + 1)))),
      ),
    ),
  );
  $("saved").setAttribute("role", "status");
  $("raw").setAttribute("aria-pressed", showsRawText);

  /** One step at a time, so that a key pressed twice cannot label a row that was never seen. */
  async function step(work) {
    if (busy || !screen.isConnected) return;
    busy = true;
    forgetTyped();
    try {
      await work();
      fault.hidden = true;
    } catch (error) {
      fault.textContent = `Stopped here: ${error.message}.`;
      fault.hidden = false;
    }
    busy = false;
  }

  function forgetTyped() {
    clearTimeout(typedTimer);
    typed = waitedOut = "";
  }

  const unlabelled = (from) => (task.made.includes(null, from) ? task.made.indexOf(null, from) : total);

  function ending(left) {
    const nextCheck = task.checks[task.checks.indexOf(task.check) + 1];
    let words = ["All done", `Your labels are in ${task.file}.`];
    if (left) words = [`${left} passed over`, "Leaving out the hard ones biases the result. Press Enter to go to the first of them."];
    else if (task.disagreements && !total) {
      words = task.labelled ? ["Nothing to review", `The judge agrees with all ${thousands(task.labelled)} labels.`] : ["Nothing to review", "Label some rows first."];
    }
    const onward = nextCheck && button(`Next check: ${nextCheck}`, () => switchTo(nextCheck));
    return [element("div", "card stack finished", element("h2", "", words[0]), element("p", "", words[1]), onward)];
  }

  async function save(choice) {
    await ask(`item/${place}/${choice}`, query, { note: note.value, texts: item.texts });
    item.note = note.value;
    task.made[place] = choice;
    $("saved").textContent = `Saved for item ${place + 1}: ${task.choices[choice]}`;
  }

  /** A note on a row that has its label already is saved as soon as the person leaves it. */
  async function saveNote() {
    if (item && task.made[place] !== null && note.value !== item.note) await save(task.made[place]);
  }

  async function show(wanted) {
    await saveNote();
    const to = Math.max(0, Math.min(wanted, total));
    item = to < total ? await ask(`item/${to}`, query) : null;
    if (!screen.isConnected) return;
    place = to;
    const left = task.made.filter((choice) => choice === null).length;
    $("item").replaceChildren(...(item ? describeLabelItem(item) : ending(left)));
    note.value = item?.note ?? "";
    $("place").textContent = item ? `${place + 1} of ${total}` : "The end";
    $("count").textContent = `${total - left} labelled`;
    Object.assign($("progress"), { max: total || 1, value: total - left });
    choices.forEach((node, choice) => node.setAttribute("aria-pressed", task.made[place] === choice));
    disagreements.forEach((node, at) => {
      node.setAttribute("aria-pressed", at === place);
      node.classList.toggle("done", task.made[at] !== null);
    });
    $("asking").hidden = $("next").disabled = !item;
    $("back").disabled = place === 0;
    // A button that kept the focus would take the Space that is meant to scroll the new row.
    $("item").focus({ preventScroll: true });
    scrollTo(0, 0);
  }

  const choose = (choice) =>
    step(async () => {
      if (!item) return;
      await save(choice);
      await show(unlabelled(place));
    });

  async function switchTo(check) {
    await step(saveNote);
    const next = address();
    next.set("check", check);
    location.hash = next;
  }

  async function download() {
    const { text } = await ask("file", query);
    const href = URL.createObjectURL(new Blob([text]));
    Object.assign(element("a"), { href, download: task.file }).click();
    $("item").focus({ preventScroll: true });
  }

  /** Whether the key is part of a choice's. */
  function type(key) {
    if (waitedOut && task.keys.includes(waitedOut + key)) {
      $("saved").textContent = `The last item got ${waitedOut}: the ${key} came too late. Go back to change it.`;
      waitedOut = "";
      return true;
    }
    const whole = !typed && key === "0" && !task.keys.includes("0") ? "10" : typed + key;
    const fitting = task.keys.filter((each) => each.startsWith(whole));
    const choice = task.keys.indexOf(whole);
    if (fitting.length === 1 && choice >= 0) choose(choice);
    else if (fitting.length) {
      clearTimeout(typedTimer);
      typed = whole;
      $("saved").textContent = `Typed ${typed}… Finish the number, or press Enter.`;
      if (choice >= 0) typedTimer = setTimeout(() => choose(choice).then(() => (waitedOut = whole)), SECOND_KEY_MS);
    } else if (typed) {
      forgetTyped();
      $("saved").textContent = `${whole} is not one of the choices. Nothing was saved.`;
    } else return false;
    return true;
  }

  document.onkeydown = (event) => {
    const { key, target } = event;
    if (event.ctrlKey || event.metaKey || event.altKey || event.repeat || event.isComposing || target === checkMenu) return;
    if (target === note) {
      if (key !== "Enter" && key !== "Escape") return;
      $("item").focus({ preventScroll: true });
    } else if (key === "Enter" && task.keys.includes(typed)) choose(task.keys.indexOf(typed));
    else if (key === "Enter" && !item && !target.matches("button:enabled, a")) step(() => show(unlabelled(0)));
    else if (key === "Escape" && typed) {
      forgetTyped();
      $("saved").textContent = "Nothing was saved.";
    } else if (key === "ArrowLeft") $("back").click();
    else if (key === "ArrowRight") $("next").click();
    else if (key === "n") note.focus();
    else if (key === "r") $("raw").click();
    else if (busy || !item || !/^[\d-]$/.test(key) || !type(key)) return;
    event.preventDefault();
  };
  // A click on a button saves the note by itself, and must not find a save in the way.
  note.onblur = (event) => event.relatedTarget?.matches("button, select") || step(saveNote);
  checkMenu.onchange = () => switchTo(checkMenu.value);
  await step(() => show(unlabelled(0)));
}

