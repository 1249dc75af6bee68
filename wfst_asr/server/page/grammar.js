// The grammar's panel: opening and saving, whether it compiles, and what is in use with it.

import {button, byId, download, element, offerUndo, onFilesChosen, removeButton} from "./dom.js";
import {change, draft, hasServerMoved, isEdited, judged, on, order, replace} from "./draft.js";
import {goToFault, showCaret, showText} from "./editor.js";
import {check} from "./server.js";
import {showWord} from "./words.js";

const MOST_BYTES = 400_000, PAUSE_MILLISECONDS = 300;
const area = byId("grammar"), verdictBox = byId("verdict");
let timer;
const DECLARED_ENCODING = /^(\s*(?:#JSGF\s*V?\s*1\.0[ \t]+|#ABNF 1\.0 |<\?xml[^>]*encoding\s*=\s*["']))(?![a-z]{2}(?:[-_][a-z]{2})?(?![\w.:-]))([\w.:-]+)/i;

const fileName = () => draft.verdict?.suffix ? draft.work.file.replace(/\.\w+$|$/, draft.verdict.suffix) : draft.work.file;

/** As the server would take it: UTF-16 by its mark, or else what its header declares, or else UTF-8. */
function encodingOf(bytes) {
  const head = new TextDecoder("latin1").decode(bytes.slice(0, 200));
  return {"ÿþ": "UTF-16LE", "þÿ": "UTF-16BE"}[head.slice(0, 2)] ?? head.match(DECLARED_ENCODING)?.[2] ?? "UTF-8";
}

export async function openGrammar(file) {
  const refuse = why => { byId("notice").textContent = `${file.name} ${why}`; };
  if (file.size > MOST_BYTES) return refuse("is too large to edit here. Serve it instead.");
  const bytes = await file.arrayBuffer(), encoding = encodingOf(bytes);
  try {
    replace({text: new TextDecoder(encoding, {fatal: true}).decode(bytes).replace(/\r\n?/g, "\n"), file: file.name});
  } catch {
    refuse(`cannot be read as ${encoding} text. Save it as UTF-8.`);
  }
}

export async function compile() {
  const wanted = order(), verdict = await check(wanted);
  if (wanted.key === draft.key) judged(verdict);
}

function showName() {
  byId("file-name").textContent = isEdited() ? `${fileName()}, your draft` : draft.served.file;
}

function showDraft() {
  const {served, work} = draft;
  showText(work.text, draft.verdict ?? {});
  area.placeholder = served.text === null
    ? `While this is empty, the server's ${served.file} is in use. It cannot be edited here.`
    : "Write JSGF, SRGS, or one phrase a line.";
  showName();
  byId("save").hidden = !work.text;
  byId("revert").hidden = !isEdited();
  byId("aside-box").hidden = !work.aside.length;
  byId("aside").replaceChildren(...work.aside.map(one => element("li", "bar",
    button(`${one.file}, set aside ${new Date(one.time).toLocaleString()}`, "link", () => swapIn(one)),
    element("span", "actions", removeButton("Discard", () => discard(one))))));
  byId("notice").textContent = draft.storageFault
    || (served.fault && `The server cannot compile its files as they now stand, and keeps the old grammar: ${served.fault}`)
    || (hasServerMoved() ? `${served.file === work.file ? `The server's ${served.file} has changed` : `The server now has ${served.file}`}. This page shows and uses your draft.` : "");
  if (draft.verdict) return;
  verdictBox.replaceChildren(element("p", "quiet", "Compiling…"));
  clearTimeout(timer);
  timer = setTimeout(compile, PAUSE_MILLISECONDS);
}

function showVerdict(verdict) {
  showText(draft.work.text, verdict);
  showName();
  const placed = text => text.replace(/^grammar:(\d+):(\d+)/, "Line $1, column $2").replace(/^grammar:(\d+)/, "Line $1").replace(/^grammar: /, "");
  if (verdict.error) {
    const message = placed(verdict.error);
    return verdictBox.replaceChildren(element("p", "bad", verdict.line ? button(message, "link", goToFault) : message));
  }
  const guesses = Object.entries(verdict.guessed).map(([word, [way]]) => element("li", "", button(`${word}: ${way}`, "", () => showWord(word))));
  const {model, sensitivity, wake, rules, lists, lexicons, imports} = draft.served;
  const missing = rules.filter(rule => !verdict.intents.includes(rule));
  const refusals = [...missing.map(rule => `<${rule}>, which --rule names`), ...verdict.unheard.map(rule => `<${rule}>, which --slot fills`)];
  verdictBox.replaceChildren(
    element("p", refusals.length ? "bad" : "good",
      refusals.length ? `The server would refuse this file: there is no ${refusals.join(", and no ")}.` : "The grammar compiles.",
      isEdited() && fileName() !== draft.work.file && ` Its format has changed, so it will be saved as ${fileName()}.`),
    ...verdict.notes.map(note => element("p", "notice", placed(note))),
    element("ul", "chips", guesses.length && [element("span", {className: "quiet", role: "listitem"}, "Guessed:"), ...guesses]));
  byId("in-use").replaceChildren(...[
    `model ${model}`,
    `language ${verdict.language}`,
    `sensitivity ${sensitivity}`,
    wake && `wake phrase “${wake}”`,
    rules.length > missing.length && `only these rules: ${verdict.intents.join(", ")}`,
    ...Object.entries(lists).map(([rule, file]) => verdict.lists.includes(rule) ? `<${rule}> is replaced by ${file}` : `${file} is unused: there is no <${rule}>`),
    ...imports.map(file => `may import ${file}`),
    ...lexicons.map(file => `lexicon ${file}`),
    Object.keys(draft.work.lexicon).length && "your corrections",
  ].filter(Boolean).map(fact => element("li", "", fact)));
}

/** It is written as UTF-8, so its header must say so. */
const save = () => download(fileName(), draft.work.text.replace(DECLARED_ENCODING, "$1UTF-8"));

function swapIn(other) {
  replace(other);
  area.focus({preventScroll: true});  // the button that was pressed may be gone
}

function discard(one) {
  const name = draft.name;
  offerUndo(`the earlier draft of ${one.file}`, () => {
    if (name !== draft.name) Object.assign(byId("served"), {value: name}).onchange();
    change({aside: [one, ...draft.work.aside]});
  });
  change({aside: draft.work.aside.filter(other => other !== one)});
  area.focus({preventScroll: true});
}

on("changed", showDraft);
on("checked", showVerdict);
area.oninput = () => {
  change({text: area.value});
  showCaret();
};
byId("save").onclick = save;
byId("revert").onclick = () => swapIn({text: draft.served.text ?? ""});
onFilesChosen(byId("open"), byId("grammar-file"), ([file]) => file && openGrammar(file));
addEventListener("keydown", event => {
  if (event.key !== "s" || !(event.ctrlKey || event.metaKey)) return;
  event.preventDefault();
  save();
});
