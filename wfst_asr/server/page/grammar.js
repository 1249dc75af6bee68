// The grammar's panel: opening and saving, whether it compiles, and what is in use with it.

import {button, byId, download, element, onFilesChosen} from "./dom.js";
import {change, draft, hasServerMoved, isEdited, judged, on, order, replace} from "./draft.js";
import {goToFault, showText} from "./editor.js";
import {check} from "./server.js";
import {showWord} from "./words.js";

const MOST_BYTES = 400_000, PAUSE_MILLISECONDS = 300;
const area = byId("grammar"), verdictBox = byId("verdict");
let timer;

const fileName = () => draft.work.file || (draft.served.text === null ? "grammar.jsgf" : draft.served.file);

export async function openGrammar(file) {
  try {
    if (file.size > MOST_BYTES) throw new RangeError();
    replace(new TextDecoder("utf-8", {fatal: true}).decode(await file.arrayBuffer()).replace(/\r\n?/g, "\n"), file.name);
  } catch (error) {
    byId("notice").textContent = error instanceof RangeError
      ? `${file.name} is too large to edit here. Serve it instead.`
      : `${file.name} is not UTF-8 text. Save it as UTF-8.`;
  }
}

export async function compile() {
  const wanted = order(), verdict = await check(wanted);
  if (wanted.key === draft.key) judged(verdict);
}

function showDraft() {
  const {served, work} = draft;
  showText(work.text, draft.verdict ?? {});
  area.placeholder = served.text === null
    ? `While this is empty, the server's ${served.file} is in use. It cannot be edited here.`
    : "Write JSGF, SRGS, or one phrase a line.";
  byId("file-name").textContent = isEdited() ? `${fileName()}, your draft` : served.file;
  byId("revert").hidden = !isEdited();
  byId("restore").hidden = !work.replaced;
  byId("notice").textContent = draft.storageFault
    || (served.fault && `The server cannot compile its files as they now stand, and keeps the old grammar: ${served.fault}`)
    || (hasServerMoved() ? `The server's ${served.file} has changed. This page shows and uses your draft.` : "");
  if (draft.verdict) return;
  verdictBox.replaceChildren(element("p", "quiet", "Compiling…"));
  clearTimeout(timer);
  timer = setTimeout(compile, PAUSE_MILLISECONDS);
}

function showVerdict(verdict) {
  showText(draft.work.text, verdict);
  const placed = text => text.replace(/^grammar:(\d+):(\d+)/, "Line $1, column $2").replace(/^grammar:(\d+)/, "Line $1").replace(/^grammar: /, "");
  if (verdict.error) {
    const message = placed(verdict.error);
    return verdictBox.replaceChildren(element("p", "bad", verdict.line ? button(message, "link", goToFault) : message));
  }
  const guesses = Object.entries(verdict.guessed).map(([word, [way]]) => element("li", "", button(`${word}: ${way}`, "", () => showWord(word))));
  verdictBox.replaceChildren(
    element("p", "good", "The grammar compiles."),
    ...verdict.notes.map(note => element("p", "notice", placed(note))),
    element("ul", "chips", guesses.length && [element("span", {className: "quiet", role: "listitem"}, "Guessed:"), ...guesses]));
  const {model, sensitivity, wake, rules, lists, lexicons, imports} = draft.served;
  byId("in-use").replaceChildren(...[
    `model ${model}`,
    `sensitivity ${sensitivity}`,
    wake && `wake phrase “${wake}”`,
    rules.length && `only these rules: ${verdict.intents.join(", ")}`,
    ...Object.entries(lists).map(([rule, file]) => verdict.lists.includes(rule) ? `<${rule}> is replaced by ${file}` : `${file} is unused: there is no <${rule}>`),
    ...imports.map(file => `may import ${file}`),
    ...lexicons.map(file => `lexicon ${file}`),
    Object.keys(draft.work.lexicon).length && "your corrections",
  ].filter(Boolean).map(fact => element("li", "", fact)));
}

const save = () => download(fileName(), draft.work.text);

function swapIn(text, file) {
  replace(text, file);
  area.focus({preventScroll: true});  // the button that was pressed may be gone
}

on("changed", showDraft);
on("checked", showVerdict);
area.oninput = () => change({text: area.value});
byId("save").onclick = save;
byId("revert").onclick = () => swapIn(draft.served.text ?? "");
byId("restore").onclick = () => swapIn(draft.work.replaced.text, draft.work.replaced.file);
onFilesChosen(byId("open"), byId("grammar-file"), ([file]) => file && openGrammar(file));
addEventListener("keydown", event => {
  if (event.key !== "s" || !(event.ctrlKey || event.metaKey)) return;
  event.preventDefault();
  save();
});
