// Starts the page, and keeps it in step with the server's files.

import {byId, element} from "./dom.js";
import {draft, follow} from "./draft.js";
import {compile, openGrammar} from "./grammar.js";
import "./microphone.js";
import {addFiles, TEXT_FILE} from "./recordings.js";
import "./sentences.js";
import {servedGrammars} from "./server.js";

const WATCH_MILLISECONDS = 1500;
const GRAMMAR_FILE = /\.(jsgf|gram|abnf|gbnf|grxml|xml|fsg|ya?ml)$/i;
const REFUSALS = {
  401: "The server does not take this token. Put its new one in the address, after ?token=.",
  403: "The server refuses this host name; see --allow-origin.",
};
const picker = byId("served");
let grammars = {};

async function watch() {
  const {described, status} = await servedGrammars().catch(() => ({})), wasLost = byId("connection").textContent;
  byId("connection").textContent = described ? "" : `${REFUSALS[status] ?? "The server does not answer."} Your work is kept in this browser.`;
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
  const files = [...event.dataTransfer.files];
  if (!files.length) return;
  event.preventDefault();
  // Text by itself is a list of phrases. With audio, it is a transcript.
  const grammar = files.find(file => GRAMMAR_FILE.test(file.name) || files.length === 1 && TEXT_FILE.test(file.name));
  if (grammar) openGrammar(grammar);
  addFiles(files.filter(file => file !== grammar));
};
watch();
