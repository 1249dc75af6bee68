// Starts the page, and keeps it in step with the server's files.

import {byId, element} from "./dom.js";
import {draft, follow} from "./draft.js";
import {compile, openGrammar} from "./grammar.js";
import "./microphone.js";
import {addFiles} from "./recordings.js";
import "./sentences.js";
import {servedGrammars} from "./server.js";

const WATCH_MILLISECONDS = 1500;
const GRAMMAR_FILE = /\.(jsgf|gram|abnf|grxml|xml|fsg|ya?ml|txt)$/i;
const picker = byId("served");
let grammars = {};

async function watch() {
  const described = await servedGrammars().catch(() => null), wasLost = byId("connection").textContent;
  byId("connection").textContent = described ? "" : "The server does not answer. Your work is kept in this browser.";
  setTimeout(watch, WATCH_MILLISECONDS);
  if (!described) return;
  if (JSON.stringify(described) !== JSON.stringify(grammars)) {
    grammars = described;
    const names = Object.keys(grammars), name = names.includes(draft.name) ? draft.name : "default";
    picker.replaceChildren(...names.map(one => element("option", {selected: one === name}, one)));
    picker.hidden = names.length < 2;
    follow(name, grammars[name]);
  }
  if (!draft.verdict || draft.verdict.lost || wasLost) compile();
}

picker.onchange = () => follow(picker.value, grammars[picker.value]);
document.addEventListener("dragover", event => event.dataTransfer.types.includes("Files") && event.preventDefault());
document.ondrop = event => {
  const files = [...event.dataTransfer.files], grammar = files.find(file => GRAMMAR_FILE.test(file.name));
  if (!files.length) return;
  event.preventDefault();
  if (grammar) openGrammar(grammar);
  addFiles(files.filter(file => file !== grammar));
};
watch();
