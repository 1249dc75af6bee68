// What the author is working on. It is written to the browser's storage at every change.

const listeners = {changed: [], checked: []};
export const on = (event, listener) => listeners[event].push(listener);

export const draft = {
  name: sessionStorage.getItem("wfst-asr grammar") ?? "default",
  served: null,     // the server's description of that grammar
  work: null,       // text; base, the served text that it began from; file; lexicon; replaced, the text set aside
  verdict: null,    // the server's on the order as it stands, or null until that has come
  storageFault: "",
};

const storageKey = () => `wfst-asr draft ${draft.name}`;
const servedText = () => draft.served.text ?? "";
export const isEdited = () => draft.work.text !== servedText();
export const hasServerMoved = () => isEdited() && draft.work.base !== servedText();

/** All that decides a result. With no text, it means a served grammar that cannot be shown. */
export function order() {
  const {name, served, work: {text, lexicon}} = draft;
  const wanted = {name, text: served.text === null && !text.trim() ? null : text, lexicon, version: served.version};
  return {...wanted, key: JSON.stringify(wanted)};
}

export function change(changes) {
  const before = draft.work && draft.key;
  draft.work = {...draft.work, ...changes};
  if (!isEdited()) Object.assign(draft.work, {base: servedText(), file: ""});
  try {
    localStorage.setItem(storageKey(), JSON.stringify(draft.work));
    draft.storageFault = "";
  } catch {
    draft.storageFault = "This browser will not keep the draft. Save it before you leave.";
  }
  draft.key = order().key;
  if (draft.key !== before) draft.verdict = null;
  for (const listener of listeners.changed) listener();
}

/** Other text takes the editor's place. An edited draft is set aside, and can be brought back. */
export function replace(text, file = "") {
  const aside = isEdited() && text !== draft.work.text ? {text: draft.work.text, file: draft.work.file} : draft.work.replaced;
  change({text, file, base: servedText(), replaced: aside?.text === text ? null : aside});
}

/** Takes up a served grammar, with the draft of it if there is one. An unedited draft follows the server's file. */
export function follow(name, served) {
  const isSame = name === draft.name && draft.work;
  Object.assign(draft, {name, served});
  sessionStorage.setItem("wfst-asr grammar", name);
  const work = isSame ? draft.work : JSON.parse(localStorage.getItem(storageKey()));
  const blank = {text: "", base: "", file: "", lexicon: {}, replaced: null};
  change({...blank, ...work, ...(work?.text === work?.base && {text: servedText()})});
}

export function judged(verdict) {
  draft.verdict = verdict;
  for (const listener of listeners.checked) listener(verdict);
}

// Two tabs show one draft, so neither writes over the other's work.
addEventListener("storage", ({key, newValue}) => {
  if (draft.work && key === storageKey() && newValue) change(JSON.parse(newValue));
});
