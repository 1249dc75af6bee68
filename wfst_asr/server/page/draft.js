// What the author is working on. It is written to the browser's storage at every change.

const listeners = {changed: [], checked: []};
export const on = (event, listener) => listeners[event].push(listener);

export const draft = {
  name: sessionStorage.getItem("wfst-asr grammar") ?? "default",
  served: null,     // the server's description of that grammar
  work: null,       // text; base, the served text that it began from; its file's name; lexicon; aside, earlier drafts
  verdict: null,    // the server's on the order as it stands, or null until that has come
  storageFault: "",
};

const PREFIX = "wfst-asr draft ";
const storageKey = () => PREFIX + draft.name;
const storedDrafts = () => Object.entries(localStorage).filter(([key]) => key.startsWith(PREFIX)).map(([key, work]) => [key, JSON.parse(work)]);
const servedText = () => draft.served.text ?? "";
export const isEdited = () => draft.work.text !== servedText();
export const hasServerMoved = () => isEdited() && draft.work.base !== servedText();

/** All that decides a result. With no text, it means a served grammar that cannot be shown. */
export function order() {
  const {name, served, work: {text, file, lexicon}} = draft, suffix = file.match(/\.\w+$|$/)[0];
  const wanted = {name, text: served.text === null && !text.trim() ? null : text, suffix, lexicon, version: served.version};
  return {...wanted, key: JSON.stringify(wanted)};
}

function take(work) {
  const before = draft.key;
  draft.work = work;
  draft.key = order().key;
  if (draft.key !== before) draft.verdict = null;
  for (const listener of listeners.changed) listener();
}

export function change(changes) {
  const work = {...draft.work, ...changes};
  if (work.text === servedText()) Object.assign(work, {base: work.text, file: draft.served.text === null ? "grammar.jsgf" : draft.served.file});
  try {
    // The server has one lexicon for all its grammars, so every draft has the same corrections.
    for (const [key, other] of changes.lexicon ? storedDrafts() : []) {
      if (key !== storageKey()) localStorage.setItem(key, JSON.stringify({...other, lexicon: work.lexicon}));
    }
    localStorage.setItem(storageKey(), JSON.stringify(work));
    draft.storageFault = "";
  } catch {
    draft.storageFault = "This browser will not keep the draft. Save it before you leave.";
  }
  take(work);
}

/** Other text takes the editor's place. An edited draft is set aside, and can be brought back. */
export function replace({text, file}) {
  const now = isEdited() && draft.work.text.trim() ? [{text: draft.work.text, file: draft.work.file, time: Date.now()}] : [];
  const aside = [...now, ...draft.work.aside.filter(one => one.text !== draft.work.text)].filter(one => one.text !== text);
  change({text, file, base: servedText(), aside});
}

/** Takes up a served grammar, with the draft of it if there is one. An unedited draft follows the server's file. */
export function follow(name, served) {
  const isSame = name === draft.name && draft.work;
  Object.assign(draft, {name, served});
  sessionStorage.setItem("wfst-asr grammar", name);
  const work = isSame ? draft.work : JSON.parse(localStorage.getItem(storageKey()));
  const lexicon = Object.fromEntries([...storedDrafts(), [name, work]].flatMap(([, one]) => Object.entries(one?.lexicon ?? {})));
  change({text: "", base: "", file: "", aside: [], ...work, lexicon, ...(work?.text === work?.base && {text: servedText()})});
}

export function judged(verdict) {
  draft.verdict = verdict;
  for (const listener of listeners.checked) listener(verdict);
}

// Two tabs show one draft, so neither writes over the other's work.
addEventListener("storage", ({key, newValue}) => {
  if (draft.work && key === storageKey() && newValue) take(JSON.parse(newValue));
});
